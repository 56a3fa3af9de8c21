"""The two files in the coordinator's kit through which `run` and `stop` give orders and `serve` reports.

Files outlive a crash of either side, and need no administration port.
"""

import json
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from stegvox.core.errors import StegvoxError
from stegvox.core.files import write_bytes
from stegvox.federate.kit import Kit

POLL_S = 0.2
IDLE, TRAINING, STOPPED, FAILED, FINISHED = "idle", "training", "stopped", "failed", "finished"


@dataclass(frozen=True)
class _Note:
    """Its format has the kit's version."""

    @classmethod
    def read(cls, kit: Kit) -> Self | None:
        path = cls._path(kit)
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise StegvoxError(f"{path}: is damaged; delete it") from None

    def write(self, kit: Kit) -> None:
        write_bytes(self._path(kit), json.dumps(asdict(self), indent=2).encode(), force=True)

    @classmethod
    def _path(cls, kit: Kit) -> Path:
        return kit.folder / f"{cls.__name__.lower()}.json"


@dataclass(frozen=True)
class Order(_Note):
    """Train `run`, or `stop` it. A site that stays away for `wait_s` fails the run."""

    run: str
    wait_s: float
    stop: bool = False
    token: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Report(_Note):
    """How the order with `token` is going."""

    token: str = ""
    run: str = ""
    state: str = IDLE
    error: str | None = None
    round: int = 0
    step: str = ""
    losses: list[float] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)
    connected: list[str] = field(default_factory=list)
    waiting_for: list[str] = field(default_factory=list)


def checkpoint_path(kit: Kit, run: str) -> Path:
    return kit.runs / run / "checkpoint.safetensors"
