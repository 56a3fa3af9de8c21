"""The study's cache: data sets, checkpoints and finished cells, each named by all that it depends on."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.data.build import pair_recordings
from stegvox.data.clips import Clips, load_dataset, save_dataset
from stegvox.study.fedspy.grid import Hiding
from stegvox.study.fedspy.speech import Speech

CELL = Format("study cell", 1)


class Settings(Protocol):
    """A dataclass that says all that a result depends on: a `Cell`, or a `Trial` of poisoning."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


@dataclass(frozen=True)
class Store:
    folder: Path
    speech: Speech

    def dataset(self, hiding: Hiding, pairs: int, *, test: bool) -> Clips:
        """At most `pairs` pairs. For one number of pairs, every way of hiding gets the same covers."""
        path = self.path("data", asdict(hiding), pairs, test)
        return self._made(
            path, test, methods=[hiding.method], rates=[hiding.rate], most_pairs=pairs, key=hiding.key
        )

    def mixed_dataset(self, methods: Sequence[str], rate: float, pairs: int, *, test: bool) -> Clips:
        """With the methods in turn, under many keys."""
        path = self.path("data", methods, rate, pairs, test)
        return self._made(path, test, methods=methods, rates=[rate], most_pairs=pairs)

    def _made(self, path: Path, test: bool, **recipe: Any) -> Clips:
        if not path.exists():
            save_dataset(pair_recordings(self.speech.test if test else self.speech.training, **recipe), path)
        return load_dataset(path)

    def checkpoints(self, cell: Settings) -> Path:
        return self.path("checkpoints", asdict(cell))

    def has(self, cell: Settings) -> bool:
        return self.path("cells", asdict(cell)).exists()

    def save(self, cell: Settings, result: dict[str, Any], networks: list[Arrays]) -> None:
        arrays: Arrays = {}
        for place, weights in enumerate(networks):
            arrays |= prefixed(str(place), weights)
        CELL.write(self.path("cells", asdict(cell)), arrays, asdict(cell) | result, force=True)

    def load(self, cell: Settings) -> tuple[dict[str, Any], Arrays]:
        """The cell's settings and result, and the weights of its first network."""
        with CELL.read(self.path("cells", asdict(cell))) as (arrays, facts):
            return facts, below("0", arrays)

    def path(self, kind: str, *settings: Any) -> Path:
        name = hashlib.sha256(json.dumps([self.speech.fingerprint, *settings]).encode()).hexdigest()
        return self.folder / kind / name[:20]
