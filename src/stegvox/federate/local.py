"""What a site holds for one run: its clips, divided, and the work on them that several steps share."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np
import torch

from stegvox.core.files import write_bytes
from stegvox.data.clips import Clips, join
from stegvox.data.splits import split
from stegvox.detect.calibration import Doubles
from stegvox.detect.detector import Detector
from stegvox.detect.learner import BATCH_CLIPS
from stegvox.detect.metrics import measure
from stegvox.detect.rehearsal import rehearsed
from stegvox.federate.comparison import clip_seconds, compare_models
from stegvox.federate.errors import RefusalError
from stegvox.federate.ledger import COMPARISON, DECLINED, MODEL, Ledger
from stegvox.federate.messages import Request, Vector
from stegvox.federate.plan import Plan
from stegvox.federate.roster import Group, Party
from stegvox.federate.voting import LogOdds
from stegvox.federate.weights import empty_tally, to_network

_TEST_SECONDS, _MAX_REHEARSALS = 120, 2  # of stego for each lesson
_MAX_EVIDENCE = 1e4  # so that a ruined model's figures can still be sent, with a vote against it


class LocalRun:
    """It makes stego of its covers for `lessons`. `own_model` is what it scans with, if it named one."""

    def __init__(
        self,
        party: Party,
        ledger: Ledger,
        plan: Plan,
        clips: Clips,
        lessons: Sequence[str],
        own_model: Detector | None,
    ) -> None:
        self.party, self._ledger, self._plan, self._own_model = party, ledger, plan, own_model
        self.group, self._lessons = str(party.group_of(party.name)), lessons
        covers = clips[~clips.is_stego]
        made = rehearsed(covers, plan.model, lessons, seed=plan.seed)[len(covers) :]
        whole = join([clips, made]) if len(made) else clips
        if not whole.is_stego.any():
            raise RefusalError(f"it has only clean calls, and cannot make stego for {plan.model} from them")
        self.training, self.validation = split(whole, [1 - plan.held_back, plan.held_back], seed=plan.seed)
        self._held_back = clips[np.isin(clips.sources.astype(str), self.validation.sources.astype(str))]

    def members(self, request: Request) -> Group:
        """The sites in this one's sum."""
        return self.party.members(request.excluded)[int(self.group)]

    def validate(self, weights: Vector) -> tuple[Doubles, LogOdds]:
        """Its summed loss, correct answers, clips and calibration tally; and each clip's log-odds."""
        clips, network = self.validation, to_network(self._plan, weights).eval()
        with torch.no_grad():  # in full precision, as the model file runs: thresholds come from this
            batches = (
                network.prepare(clips.inputs[at : at + BATCH_CLIPS])
                for at in range(0, len(clips), BATCH_CLIPS)
            )
            evidence = torch.cat([network(*batch).mean(dim=1) for batch in batches]).numpy()
        evidence = np.nan_to_num(evidence).clip(-_MAX_EVIDENCE, _MAX_EVIDENCE)
        log_odds, tally = np.logaddexp.reduce(evidence, axis=1), empty_tally(self._plan)
        tally.add_clips(clips, evidence, self._seconds)
        loss = np.logaddexp(0, np.where(clips.is_stego, -log_odds, log_odds), dtype=float).sum()
        correct = np.count_nonzero((log_odds > 0) == clips.is_stego)
        return np.concatenate([[loss, correct, len(clips)], tally.vector]), log_odds

    def decide(
        self, run: str, federated: Detector, start: Detector | None, first: LogOdds | None
    ) -> bool | None:
        """Adopt the model if it is no worse than the site's. Only that yes, no or "cannot tell" leaves."""
        if federated.calibration is None:
            federated = federated.calibrated_on(self.validation)
        own, clips = self._own_model, self.validation
        is_fit = own and own.shape.codec == clips.codec and {*own.shape.fields} <= {*clips.known_fields}
        before = own if is_fit else start
        comparison = compare_models(before, federated, self._test_clips(), self._seconds)
        log_odds = np.nan_to_num(federated.log_odds(self.validation.inputs))
        if first is None:
            first = np.zeros_like(log_odds) if start is None else start.log_odds(self.validation.inputs)
        for name, odds in (("start", first), ("federated", log_odds)):
            comparison[name] = asdict(measure(odds, self.validation))
        folder, adopted = self._ledger.run_folder(run), comparison["adopted"]
        write_bytes(folder / COMPARISON, json.dumps(comparison, indent=2).encode(), force=True)
        if before is not None and not adopted:
            federated.save(folder / DECLINED, force=True)
            before.save(folder / MODEL, force=True)
        else:
            federated.save(folder / MODEL, force=True)
        return None if adopted is None else bool(adopted)

    def _test_clips(self) -> Clips:
        """Its own held-back clips, and enough stego of their covers for each lesson to be measured."""
        covers, made = self._held_back[~self._held_back.is_stego], [self.validation]
        for attempt in range(1, _MAX_REHEARSALS + 1):
            counts = Counter(method for clips in made for method in clips.methods)
            if not (short := [one for one in self._lessons if counts[one] * self._seconds < _TEST_SECONDS]):
                break
            made.append(rehearsed(covers, self._plan.model, short, seed=self._plan.seed + attempt))
        stego = [clips[clips.is_stego] for clips in made]
        return join([covers, *stego])

    @cached_property
    def _seconds(self) -> float:
        return clip_seconds(self.validation, self._plan.model)
