"""The two files in the coordinator's kit through which `run`, `stop` and `finish` talk to `serve`.

Files outlive a crash of either side, and need no administration port.
"""

import json
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from stegvox.core.errors import StegvoxError
from stegvox.core.files import write_bytes
from stegvox.federate.kit import Kit

POLL_S = 0.2
IDLE, TRAINING, STOPPED, FAILED, FINISHED = "idle", "training", "stopped", "failed", "finished"


@dataclass(frozen=True)
class _ControlFile:
    """Its format has the kit's version."""

    file_name: ClassVar[str]

    @classmethod
    def read(cls, kit: Kit) -> Self | None:
        path = kit.folder / cls.file_name
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise StegvoxError(f"{path}: is damaged; delete it") from None

    def write(self, kit: Kit) -> None:
        write_bytes(kit.folder / self.file_name, json.dumps(asdict(self), indent=2).encode(), force=True)


@dataclass(frozen=True)
class Command(_ControlFile):
    """Train `run`, `stop` it, or `finish` it now. It waits `wait_s` for a site that it cannot do without."""

    file_name = "order.json"

    run: str
    wait_s: float
    stop: bool = False
    finish: bool = False
    token: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Progress(_ControlFile):
    """How the command with `token` is going. `absent` says why each site had no part in the last step."""

    file_name = "report.json"

    token: str = ""
    run: str = ""
    state: str = IDLE
    error: str | None = None
    round: int = 0
    step: str = ""
    losses: list[float] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)
    objectors: list[list[str]] = field(default_factory=list)
    connected: list[str] = field(default_factory=list)
    waiting_for: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    adopted_by: list[str] = field(default_factory=list)
    declined_by: list[str] = field(default_factory=list)


def checkpoint_path(kit: Kit, run: str) -> Path:
    return kit.runs / run / "checkpoint.safetensors"
