"""`overwrite` in AMR, where a field's name stands for that field in every subframe.

"overwrite:lag" takes the lowest bit of each lag, "overwrite:pulse" that of every pulse field, and
"overwrite:pulse5.0.1:lsf4" bits 0 and 1 of pulse5 and bit 0 of lsf4.
"""

from collections.abc import Iterator
from typing import Self

from stegvox.amr.frames import MODES
from stegvox.amr.subframes import family
from stegvox.core.frames import Fields, FrameStream
from stegvox.core.keys import Key
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.coders import Bits
from stegvox.embedding.overwrite import Place, Places

_STEMS = {field.partition(".")[0] for mode in MODES.values() for field in mode.schema.field_names}
_FAMILIES = sorted(set(map(family, _STEMS)))


class AmrOverwrite(AmrMethod):
    def __init__(self, places: list[Place]) -> None:
        self.name = ":".join(["overwrite", *(f"{stem}.{bit}" for stem, bit in places)])
        self.families, self._places = tuple(family(stem) for stem, _ in places), places

    @classmethod
    def parse(cls, choice: str) -> Self | None:
        """None if any part names no field of any mode."""
        places = set()
        for part in choice.lower().split(":"):
            stem, *bits = part.split(".")
            if stem not in (*_STEMS, *_FAMILIES) or not all(bit in map(str, range(16)) for bit in bits):
                return None
            places |= {(stem, int(bit)) for bit in bits or ["0"]}
        return cls(sorted(places))

    @classmethod
    def usual(cls) -> Iterator[Self]:
        return (cls([(stem, 0)]) for stem in _FAMILIES)

    def refusal(self, stream: FrameStream) -> str | None:
        widths = dict(zip(stream.schema.field_names, stream.schema.field_bits, strict=True))
        for stem, bit in self._places:
            if not (fields := _fields(stream.codec, stem)):
                stems = dict.fromkeys(field.partition(".")[0] for field in widths)
                return f"{stream.codec} has no field {stem}; it has {', '.join(stems)}"
            if bit >= (least := min(map(widths.__getitem__, fields))):
                return f"{stem} has no bit {bit} in {stream.codec}; choose from 0 to {least - 1}"
        return None

    def read(self, fields: Fields, codec: str, key: Key) -> Bits:
        return self._in_mode(codec).read(fields, key)

    def write(self, fields: Fields, bits: Bits, codec: str, key: Key) -> None:
        self._in_mode(codec).write(fields, bits, key)

    def _in_mode(self, codec: str) -> Places:
        places = {(field, bit) for stem, bit in self._places for field in _fields(codec, stem)}
        return Places(MODES[codec].schema, sorted(places), self.name)


def _fields(codec: str, stem: str) -> list[str]:
    return [
        field for field in MODES[codec].schema.field_names if stem in (field.partition(".")[0], family(field))
    ]
