"""The study's cache: data sets, checkpoints and finished cells, each named by all that it depends on."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.data.build import pair_recordings
from stegvox.data.clips import Clips, load_dataset, save_dataset
from stegvox.study.fedspy.grid import Cell, Hiding
from stegvox.study.fedspy.speech import Speech

CELL = Format("study cell", 1)


@dataclass(frozen=True)
class Store:
    folder: Path
    speech: Speech

    def dataset(self, hiding: Hiding, pairs: int, *, test: bool) -> Clips:
        """At most `pairs` pairs. For one number of pairs, every way of hiding gets the same covers."""
        path = self._path("data", asdict(hiding), pairs, test)
        if not path.exists():
            clips = pair_recordings(
                self.speech.test if test else self.speech.training,
                methods=[hiding.method],
                rates=[hiding.rate],
                most_pairs=pairs,
                key=hiding.key,
            )
            save_dataset(clips, path)
        return load_dataset(path)

    def checkpoints(self, cell: Cell) -> Path:
        return self._path("checkpoints", asdict(cell))

    def has(self, cell: Cell) -> bool:
        return self._path("cells", asdict(cell)).exists()

    def save(self, cell: Cell, result: dict[str, Any], networks: list[Arrays]) -> None:
        arrays: Arrays = {}
        for place, weights in enumerate(networks):
            arrays |= prefixed(str(place), weights)
        CELL.write(self._path("cells", asdict(cell)), arrays, asdict(cell) | result, force=True)

    def load(self, cell: Cell) -> tuple[dict[str, Any], Arrays]:
        """The cell's settings and result, and the weights of its first network."""
        with CELL.read(self._path("cells", asdict(cell))) as (arrays, facts):
            return facts, below("0", arrays)

    def _path(self, kind: str, *terms: Any) -> Path:
        name = hashlib.sha256(json.dumps([self.speech.fingerprint, *terms]).encode()).hexdigest()
        return self.folder / kind / name[:20]
