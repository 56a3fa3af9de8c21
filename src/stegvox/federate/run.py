"""All that the coordinator knows of a run, and its checkpoint."""

import secrets
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.data.pairing import check_clip_seconds
from stegvox.detect.calibration import Doubles
from stegvox.detect.detector import Detector, load_detector
from stegvox.detect.models.network import build_network, find_network
from stegvox.detect.schedule import Schedule
from stegvox.federate.ledger import sync_folder
from stegvox.federate.messages import CENSUS, FINISH, UPDATE, Vector
from stegvox.federate.migration import upgrade_checkpoint
from stegvox.federate.plan import Plan
from stegvox.federate.site_data import methods_for
from stegvox.federate.thresholds import anchored
from stegvox.federate.weights import length_of_a_second, pack, to_detector, to_vector, unpack

CHECKPOINT = Format("federation checkpoint", 3)
DONE = "done"

_ARRAYS = ("weights", "kept", "velocity", "best", "tally", "start_tally")
_TUNING_RATE = 0.25  # of a network's learning rate: at its own, a few clips undo a long training
_TUNING_HELD_BACK = 0.25  # there is less to learn, and more to test


@dataclass(eq=False)
class Run:
    """Every figure is a sum over a group, or made from such sums. Groups are keyed by their place, as text.

    Attributes:
        weights: the model under way. `kept` is the last that the sites accepted, and `best` the best such.
        tally: the counts from which `best` is calibrated. `start_tally` has them for the starting model.
        start: the starting model, if any, as `unpack` takes it.
        totals: each group's number of samples, and the proof of it.
        best_figures: each group's validation loss and accuracy under `best`.
        kept_at, kept_figures: the `sequence` at which `kept` was validated, and its loss and accuracy.
        objectors: for each round, the sites whose votes undid it, if they did.
        adopted: each site's last word, once the run is done.
        facts: for the model file.
    """

    id: str
    plan: Plan
    schedule: Schedule
    weights: Vector
    kept: Vector
    velocity: Vector
    best: Vector
    tally: Doubles
    start_tally: Doubles
    start: Arrays = field(default_factory=dict)
    step: str = CENSUS
    round: int = 0
    sequence: int = 1
    excluded: list[str] = field(default_factory=list)
    totals: dict[str, list[int]] = field(default_factory=dict)
    best_figures: dict[str, list[float]] = field(default_factory=dict)
    kept_at: int = 0
    kept_figures: list[float] = field(default_factory=list)
    objectors: list[list[str]] = field(default_factory=list)
    adopted: dict[str, bool | None] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def begin(cls, plan: Plan, start: PathLike | None = None) -> Self:
        """A new run, from the weights of the model file `start` or else from the plan's seed."""
        origin = None if start is None else load_detector(start, model=plan.model)
        if origin is not None:
            plan = replace(
                plan, model=origin.shape.network, lessons=origin.lessons, held_back=_TUNING_HELD_BACK
            )
        plan = replace(plan, methods=tuple(dict.fromkeys([*plan.lessons, *methods_for(plan.model)])))
        network = build_network(plan.model, plan.clip_length, seed=plan.seed)
        if origin is not None:
            network.load_weights(origin.weights)
        weights = to_vector(network)
        return cls(
            id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
            plan=plan,
            schedule=Schedule(network.learning_rate * (1 if origin is None else _TUNING_RATE), plan.rounds),
            weights=weights,
            kept=weights,
            velocity=np.zeros_like(weights),
            best=weights,
            tally=np.zeros(0),
            start_tally=np.zeros(0),
            start={} if origin is None else pack(origin) | {"weights": weights},
            facts={"start": start and Path(start).name},
        )

    def agrees_with(
        self, model: str | None, start: PathLike | None, seconds: float | None, settings: dict[str, Any]
    ) -> bool:
        """Whether it is the run that these options ask for. Those that are left out agree."""
        if seconds is not None:
            settings = settings | {"clip_length": _clip_length(self.plan.model, seconds)}
        names = self.plan.model, find_network(self.plan.model).family
        if (model is not None and model.lower() not in names) or replace(self.plan, **settings) != self.plan:
            return False
        if start is None or Path(start).name != self.facts["start"]:
            return start is None
        return not self.start or _has_weights(load_detector(start), self.start["weights"])

    @property
    def has_learned(self) -> bool:
        return not all(self.objectors)

    def detector(self) -> Detector:
        """The best round's model. It has no calibration if no tally was ever summed."""
        facts = {
            "how": "federated",
            "undone_rounds": [number for number, sites in enumerate(self.objectors, 1) if sites],
            **self.facts,
            **self.plan.to_json(),
            **asdict(self.schedule),
            "stegvox": metadata.version("stegvox"),
        }
        detector = to_detector(self.plan, self.best, facts)
        if not len(self.tally):
            return detector
        after = detector.calibrated(self.tally, self.plan.methods).require_calibration()
        if self.start and (start := unpack(self.plan, self.start).calibration) is not None:
            before = detector.calibrated(self.start_tally, self.plan.methods).require_calibration()
            after = anchored(start, before, after)
        return replace(detector, calibration=after)

    def next_round(self) -> None:
        if self.schedule.finished:
            self.end()
        else:
            self.step, self.round = UPDATE, self.schedule.epochs + 1

    def end(self) -> None:
        self.step, self.weights = FINISH, self.best

    def save(self, path: Path) -> None:
        facts = {name: value for name, value in vars(self).items() if name not in (*_ARRAYS, "start")}
        facts |= {"plan": self.plan.to_json(), "schedule": asdict(self.schedule)}
        arrays = {name: getattr(self, name) for name in _ARRAYS} | prefixed("start", self.start)
        CHECKPOINT.write(path, arrays, facts, force=True)
        sync_folder(path.parent)  # the sites refuse a step that they have left behind

    @classmethod
    def load(cls, path: Path) -> Self:
        with CHECKPOINT.read(path) as stored:
            arrays, facts = upgrade_checkpoint(*stored)
            facts |= {"plan": Plan.from_json(facts["plan"]), "schedule": Schedule(**facts["schedule"])}
            facts |= {name: arrays[name] for name in _ARRAYS}
            return cls(**facts, start=below("start", arrays))


def make_plan(
    model: str | None,
    start: PathLike | None,
    seconds: float | None,
    settings: dict[str, Any],
    clip_length: int | None = None,
) -> Plan:
    """Clips last `seconds`, or else as long as a starting model needs, or `clip_length`, or a second."""
    if start is not None:
        shape = load_detector(start, model=model).shape
        model, settings = shape.network, {"momentum": 0.0} | settings
        clip_length = clip_length if shape.per_frame else shape.clip_length
    if model is None:
        raise StegvoxError("pass --model to train from nothing, or --start to begin from a model")
    if seconds is not None or clip_length is None:
        clip_length = _clip_length(model.lower(), 1 if seconds is None else seconds)
    return Plan(model.lower(), clip_length, **settings)


def _clip_length(model: str, seconds: float) -> int:
    check_clip_seconds(seconds)
    return round(seconds * length_of_a_second(model))


def _has_weights(detector: Detector, vector: Vector) -> bool:
    """A model file does not keep its weights' order."""
    own = np.concatenate([weight.ravel() for weight in detector.weights.values()])
    return np.array_equal(np.sort(own), np.sort(vector))
