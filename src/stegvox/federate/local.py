"""What a site holds for one run: its clips, divided, and the work on them that several steps share."""

import json
from dataclasses import asdict
from functools import cached_property

import numpy as np
import torch

from stegvox.core.files import write_bytes
from stegvox.data.clips import Clips
from stegvox.data.splits import split
from stegvox.detect.calibration import Doubles
from stegvox.detect.detector import Detector
from stegvox.detect.learner import BATCH_CLIPS
from stegvox.detect.metrics import measure
from stegvox.federate.comparison import clip_seconds, compare_models
from stegvox.federate.ledger import COMPARISON, DECLINED, MODEL, Ledger
from stegvox.federate.messages import Request, Vector
from stegvox.federate.plan import Plan
from stegvox.federate.roster import Group, Party
from stegvox.federate.voting import LogOdds
from stegvox.federate.weights import empty_tally, to_network

_MAX_EVIDENCE = 1e4  # so that a ruined model's figures can still be sent, with a vote against it


class LocalRun:
    """`own_model` is the one that the site scans with, if it has named one."""

    def __init__(
        self, party: Party, ledger: Ledger, plan: Plan, clips: Clips, own_model: Detector | None
    ) -> None:
        self.party, self._ledger, self._plan, self._own_model = party, ledger, plan, own_model
        self.group = str(party.group_of(party.name))
        self.training, self.validation = split(clips, [1 - plan.held_back, plan.held_back], seed=plan.seed)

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

    def decide(self, run: str, federated: Detector, start: Detector | None, first: LogOdds | None) -> bool:
        """Adopt the model unless it is worse than the one that the site has. Only that yes or no leaves."""
        if federated.calibration is None:
            federated = federated.calibrated_on(self.validation)
        own = self._own_model
        before = own if own is not None and own.shape.codec == federated.shape.codec else start
        comparison = compare_models(before, federated, self.validation, self._plan, self._seconds)
        log_odds = np.nan_to_num(federated.log_odds(self.validation.inputs))
        if first is None:
            first = np.zeros_like(log_odds) if start is None else start.log_odds(self.validation.inputs)
        for name, odds in (("start", first), ("federated", log_odds)):
            comparison[name] = asdict(measure(odds, self.validation))
        folder, adopted = self._ledger.run_folder(run), not comparison["worse"]
        write_bytes(folder / COMPARISON, json.dumps(comparison, indent=2).encode(), force=True)
        if before is not None and not adopted:
            federated.save(folder / DECLINED, force=True)
            before.save(folder / MODEL, force=True)
        else:
            federated.save(folder / MODEL, force=True)
        return adopted

    @cached_property
    def _seconds(self) -> float:
        return clip_seconds(self.validation, self._plan.model)
