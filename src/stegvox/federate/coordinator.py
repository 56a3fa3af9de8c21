"""The coordinator: it is handed ciphertexts only, and turns their sums into the next global model."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.archive import Format
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.detect.calibration import Tally
from stegvox.detect.centring import SHIFTS, best_shifts
from stegvox.detect.detector import Detector, load_detector
from stegvox.detect.learner import Validation
from stegvox.detect.models.network import build_network, find_network
from stegvox.detect.schedule import Schedule
from stegvox.federate import census
from stegvox.federate.ledger import sync_folder
from stegvox.federate.messages import CALIBRATE, CENSUS, CENTRE, FINISH, UPDATE, VALIDATE, Request, Vector
from stegvox.federate.plan import Plan, round_line
from stegvox.federate.roster import Party
from stegvox.federate.secure.scheme import aggregate, decrypt
from stegvox.federate.weights import to_detector, to_network, to_vector

CHECKPOINT = Format("federation checkpoint", 2)
DONE = "done"

_ARRAYS = ("weights", "velocity", "best", "tally")
_MOMENTUM_ROUNDS = (2, 5)  # over which it rises from nothing to the plan's


@dataclass(eq=False)
class Run:
    """All that the coordinator knows of a run, and its checkpoint. Every figure is a sum over the sites."""

    id: str
    plan: Plan
    schedule: Schedule
    weights: Vector
    velocity: Vector
    best: Vector
    tally: NDArray[np.float64]
    step: str = CENSUS
    round: int = 0
    samples: int = 0
    proof: int = 0
    facts: dict[str, Any] = field(default_factory=dict)  # for the model file

    @classmethod
    def begin(cls, plan: Plan, start: PathLike | None = None) -> Self:
        """A new run, from the weights of the model file `start` or else from the plan's seed."""
        network = build_network(plan.model, plan.clip_length, seed=plan.seed)
        if start is not None:
            network.load_weights(load_detector(start, model=plan.model).weights)
        weights = to_vector(network)
        return cls(
            id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
            plan=plan,
            schedule=Schedule(network.learning_rate, plan.rounds),
            weights=weights,
            velocity=np.zeros_like(weights),
            best=weights,
            tally=Tally.empty(len(find_network(plan.model).methods) + 1).vector,
            facts={"start": start and Path(start).name},
        )

    def save(self, path: Path) -> None:
        facts = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        facts |= {"plan": asdict(self.plan), "schedule": asdict(self.schedule)}
        CHECKPOINT.write(path, {name: getattr(self, name) for name in _ARRAYS}, facts, force=True)
        sync_folder(path.parent)  # the sites refuse a step that they have left behind

    @classmethod
    def load(cls, path: Path) -> Self:
        with CHECKPOINT.read(path) as (arrays, facts):
            facts |= {"plan": Plan(**facts["plan"]), "schedule": Schedule(**facts["schedule"]), **arrays}
            return cls(**facts)


class Coordinator:
    """Send `request()` to every site and pass their shares to `receive`, until the run's step is DONE."""

    def __init__(self, party: Party, checkpoint: Path) -> None:
        self.party, self._checkpoint = party, checkpoint
        self.run = Run.load(checkpoint)

    def request(self) -> Request:
        run = self.run
        return Request(
            run=run.id,
            roster=self.party.roster,
            plan=run.plan,
            step=run.step,
            round=run.round,
            weights=run.weights,
            learning_rate=run.schedule.learning_rate,
            samples=run.samples,
            proof=run.proof,
            result={"tally": run.tally.tolist(), "facts": self._facts()} if run.step == FINISH else {},
        )

    def receive(self, shares: Mapping[str, bytes]) -> None:
        """Finish the step and save the checkpoint. After an error, nothing has changed."""
        if missing := [site for site in self.party.roster if site not in shares]:
            raise StegvoxError(f"site {missing[0]}: its share is missing, so no sum was formed")
        run, request = self.run, self.request()

        def total(length: int) -> NDArray[np.float64]:
            key, encoding = self.party.key, request.encoding
            own = {site: shares[site] for site in self.party.roster}
            summed = aggregate(key, own, length=length, bits=encoding.bits)
            return encoding.decode(decrypt(key, request.tag, summed, length=length, bits=encoding.bits))

        if run.step == CENSUS:
            samples, proof, _, correct, clips = total(census.LENGTH + len(Validation._fields))
            run.samples, run.proof = int(samples), int(proof)
            run.facts |= {"validation_clips": int(clips), "start_accuracy": correct / clips}
            run.step, run.round = UPDATE, 1
        elif run.step == UPDATE:
            self._move(total(len(run.weights)) + (request.origin - run.weights))
            run.step = CENTRE if run.plan.centring and find_network(run.plan.model).centred else VALIDATE
        elif run.step == CENTRE:
            network = to_network(run.plan, run.weights)
            network.shift(best_shifts(total((len(network.methods) + 1) * len(SHIFTS))))
            run.weights, run.step = to_vector(network), VALIDATE
        elif run.step == VALIDATE:
            self._judge(Validation(*total(len(Validation._fields)).tolist()))
        elif run.step == CALIBRATE:
            run.tally, run.step = total(len(run.tally)), FINISH
        else:
            run.step = DONE
        run.save(self._checkpoint)

    def detector(self) -> Detector:
        """The model of the best round, once the run has come to its finish."""
        return to_detector(self.run.plan, self.run.weights, self._facts(), self.run.tally)

    def _move(self, mean_change: NDArray[np.float64]) -> None:
        """Line 5 of Algorithm 1, with Nesterov momentum.

        A round of plain averaging moves only as far as one site's epoch. The momentum is phased in, because
        the first rounds' steps are large and it would overshoot them.
        """
        run = self.run
        momentum = run.plan.momentum * np.interp(run.round, _MOMENTUM_ROUNDS, (0, 1))
        run.velocity = (momentum * (run.velocity + mean_change)).astype(np.float32)
        run.weights = run.weights + mean_change.astype(np.float32) + run.velocity

    def _judge(self, summed: Validation) -> None:
        run, loss, accuracy = self.run, summed.loss / summed.clips, summed.correct / summed.clips
        log.info(round_line(run.round, loss, accuracy))
        if run.schedule.record(loss, accuracy):
            run.best = run.weights
        if run.schedule.finished:
            run.step, run.weights = CALIBRATE, run.best
        else:
            run.step, run.round = UPDATE, run.round + 1

    def _facts(self) -> dict[str, Any]:
        run = self.run
        return {
            "how": "federated",
            "sites": list(self.party.roster),
            "scheme": self.party.key.scheme,
            "training_clips": run.samples,
            **run.facts,
            **asdict(run.plan),
            **asdict(run.schedule),
        }
