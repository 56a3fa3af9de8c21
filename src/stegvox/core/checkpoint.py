"""What a long run keeps on disk, so that the same command goes on where it was interrupted."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from stegvox.core.archive import Arrays, Format
from stegvox.core.errors import StegvoxError

State = TypeVar("State")


@dataclass(frozen=True)
class Checkpoint:
    """With no `path`, nothing is kept. `run` is JSON, such as a fingerprint, that tells runs apart."""

    format: Format
    path: Path | None
    run: Any

    def resume(self, restore: Callable[[Arrays, dict[str, Any]], State]) -> State | None:
        """What `restore` makes of the saved arrays and facts, or None if the run is new."""
        if self.path is None or not self.path.exists():
            return None
        with self.format.read(self.path) as (arrays, facts):
            if facts.pop("run") != self.run:
                raise StegvoxError(
                    f"{self.path}: is from a run with other data or options; "
                    "repeat that run, or delete the file"
                )
            return restore(arrays, facts)

    def save(self, arrays: Arrays, facts: Mapping[str, Any]) -> None:
        if self.path is not None:
            self.format.write(self.path, arrays, {"run": self.run, **facts}, force=True)

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)


def fingerprint(arrays: Iterable[Any], *settings: Any) -> str:
    """A digest of arrays and JSON settings."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
