"""What a run trains, and how. It is fixed when the run starts."""

from dataclasses import asdict, dataclass, fields
from typing import Any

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
}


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

    def __post_init__(self) -> None:
        if self.momentum is _BY_MODEL:
            object.__setattr__(self, "momentum", default_momentum(self.model))
        for field in fields(self):
            kind = int | float if field.type is float else field.type
            if not isinstance(getattr(self, field.name), kind):  # type: ignore[arg-type]
                raise StegvoxError(f"{field.name} is of the wrong type")
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise StegvoxError(f"{name} must be from {low} to {high}")
        if self.precision not in PRECISIONS:
            raise StegvoxError(f"precision must be one of {', '.join(PRECISIONS)}")

    def to_json(self) -> dict[str, Any]:
        """Without the default `centring`: checkpoints of version 1 hold hashes of a plan that lacks it."""
        return {name: value for name, value in asdict(self).items() if (name, value) != ("centring", True)}


def round_line(number: int, loss: float, accuracy: float) -> str:
    return f"Round {number}: validation loss {loss:.4f}, accuracy {accuracy:.2%}"
