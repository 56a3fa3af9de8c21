"""What a run trains, and how. It is fixed when the run starts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from stegvox.core.errors import StegvoxError
from stegvox.detect.schedule import DEFAULT_EPOCHS

DEFAULT_ROUNDS = DEFAULT_EPOCHS
MOMENTUM = 0.7
DEFAULT_WAIT_S = 600.0  # for a party that has gone away
PRECISIONS = ("full", "paper")

_BY_MODEL: Any = None
_RANGES = {
    "clip_length": (1, 10**7),
    "rounds": (1, 10**4),
    "local_epochs": (1, 100),
    "momentum": (0, 0.99),
    "seed": (0, 2**32 - 1),
    "held_back": (0.1, 0.5),
}
_NAME_LISTS, _MAX_NAMES = ("lessons", "methods"), 256


def default_momentum(model: str) -> float:
    """The published models stop short of central training without it. codecnet overshoots with it."""
    return 0.0 if model == "codecnet" else MOMENTUM


@dataclass(frozen=True)
class Plan:
    """The settings of a run.

    Attributes:
        model: the network's name.
        clip_length: in frames, or in samples for a network that reads PCM.
        rounds: the most rounds; the run stops sooner when the summed validation loss stops falling.
        local_epochs: the passes that a site makes over its clips in a round.
        momentum: the share of its last step that the coordinator repeats; 0 is the paper's plain average.
            By default, `default_momentum`.
        precision: "full", or "paper": the weights times 1000, truncated.
        centring: for a network that has it, whether each site trains only its own methods' channels, and the
            coordinator centres them after each average.
        defences: whether votes can undo a round, and three or more groups are combined robustly.
        lessons: what the starting model finds, which each site rehearses on its own covers.
        methods: those that the model's calibration names.
        held_back: the share of its speakers that a site validates and tests on.
    """

    model: str
    clip_length: int
    rounds: int = DEFAULT_ROUNDS
    local_epochs: int = 1
    momentum: float = _BY_MODEL
    seed: int = 0
    frame_labels: bool = True
    precision: str = "full"
    centring: bool = True
    defences: bool = True
    # These follow from the network and the starting model.
    lessons: tuple[str, ...] = field(default=(), compare=False)
    methods: tuple[str, ...] = field(default=(), compare=False)
    held_back: float = field(default=0.1, compare=False)

    def __post_init__(self) -> None:
        if self.momentum is _BY_MODEL:
            object.__setattr__(self, "momentum", default_momentum(self.model))
        for item in fields(self):
            value, kind = getattr(self, item.name), int | float if item.type is float else item.type
            if item.name in _NAME_LISTS:
                fits = len(value) <= _MAX_NAMES and all(isinstance(name, str) for name in value)
            else:
                fits = isinstance(value, kind)  # type: ignore[arg-type]
            if not fits:
                raise StegvoxError(f"{item.name} is of the wrong type")
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise StegvoxError(f"{name} must be from {low} to {high}")
        if self.precision not in PRECISIONS:
            raise StegvoxError(f"precision must be one of {', '.join(PRECISIONS)}")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        names: dict[str, Any] = {name: tuple(stored.get(name, ())) for name in _NAME_LISTS}
        return cls(**stored | names)


def round_line(number: int, loss: float, accuracy: float, objectors: Sequence[str] = ()) -> str:
    if objectors:
        return f"Round {number}: undone, on the votes of {', '.join(objectors)}"
    return f"Round {number}: validation loss {loss:.4f}, accuracy {accuracy:.2%}"
