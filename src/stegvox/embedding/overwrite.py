"""`overwrite`: chosen bits of chosen fields of a finished stream are replaced, in any codec with a schema.

"overwrite:GB1" takes the lowest bit of GB1, "overwrite:GB" that of GB1 and of GB2, and "overwrite:C1.0.3:S1"
bits 0 and 3 of C1 and bit 0 of S1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Fields, FrameStream, Mask, Schema
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import G729Method
from stegvox.embedding.method import AnyMethod, Method, Positions
from stegvox.g711 import levels
from stegvox.g729 import frames

Place = tuple[str, int]  # a field, and a bit of it counted from the lowest
StreamT = TypeVar("StreamT", bound=FrameStream)

_SCHEMAS = (
    frames.SCHEMA,
    replace(levels.SCHEMA, field_bits=(8,) * levels.FRAME_SAMPLES),
)  # not the law's bit


class Places:
    def __init__(self, schema: Schema, places: Sequence[Place], name: str) -> None:
        self.name, self.medium, self.bits_per_frame = name, schema.codec, len(places)
        self.fields: tuple[str, ...] = tuple(dict.fromkeys(field for field, _ in places))
        self._columns = [schema.field_names.index(field) for field, _ in places]
        self._shifts = np.array([bit for _, bit in places], np.int16)

    def read(self, fields: Fields, key: Key) -> Bits:
        return (fields[:, self._columns] >> self._shifts & 1).astype(np.int8)

    def write(self, fields: Fields, bits: Bits, key: Key) -> None:
        wrong = (self.read(fields, key) ^ bits) << self._shifts
        for column, flips in zip(self._columns, wrong.T, strict=True):
            fields[:, column] ^= flips

    def _overwritten(self, stream: StreamT, carrying: Mask, bits: Bits, key: Key) -> StreamT:
        fields, rows = stream.fields.copy(), np.flatnonzero(stream.is_speech)[carrying]
        self.write(changed := fields[rows], bits[carrying], key)
        fields[rows] = changed
        return replace(stream, fields=fields)


class Overwrite(Places, Method[FrameStream, FrameStream]):
    def symbols(self, stego: FrameStream, key: Key) -> Bits:
        return self.read(stego.fields[stego.is_speech], key)

    def positions(self, stego: FrameStream) -> Positions:
        return stego.positions[stego.is_speech]

    def embed(self, cover: FrameStream, carrying: Mask, bits: Bits, key: Key) -> FrameStream:
        return self._overwritten(cover, carrying, bits, key)


class G729Overwrite(Places, G729Method):
    """The same, on a cover that may still be speech."""

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> frames.Stream:
        return self._overwritten(cover.stream, carrying, bits, key)


def overwrite(choice: str) -> AnyMethod:
    """The method for what follows "overwrite:" in its name."""
    from stegvox.embedding.amr.overwrite import AmrOverwrite

    if method := AmrOverwrite.parse(choice):
        return method
    for schema in _SCHEMAS:
        if places := _places(schema, choice):
            name = ":".join(["overwrite", *(f"{field.lower()}.{bit}" for field, bit in places)])
            return (G729Overwrite if schema is frames.SCHEMA else Overwrite)(schema, places, name)
    raise StegvoxError(
        f"'overwrite:{choice}' names no bits; write overwrite:GB1 for a field's lowest bit, or "
        f"overwrite:C1.0.3:S1 for several. G.729 has {', '.join(frames.FIELD_NAMES)}, G.711 X0 to X79, "
        "and AMR such fields as lsf, isf, lag, pulse and pulses"
    )


def usual_overwrites(codec: str) -> Iterator[AnyMethod]:
    """The lowest bit of each family of fields, and of each field of a codec that has few."""
    if codec == "amr":
        from stegvox.embedding.amr.overwrite import AmrOverwrite

        yield from AmrOverwrite.usual()
    for schema in _SCHEMAS:
        if schema.codec == codec:
            single = schema.field_names if schema is frames.SCHEMA else ()
            methods = map(overwrite, [*map(_family, schema.field_names), *single])
            yield from {method.name: method for method in methods}.values()


def _places(schema: Schema, choice: str) -> list[Place]:
    """In the schema's order, so that each spelling gives one method. None at all if any part is wrong."""
    widths, places = dict(zip(schema.field_names, schema.field_bits, strict=True)), set()
    for part in choice.upper().split(":"):
        name, *bits = part.split(".")
        fields = [field for field in widths if name in (field, _family(field))]
        if not fields or not all(bit in map(str, range(widths[field])) for field in fields for bit in bits):
            return []
        places |= {(field, int(bit)) for field in fields for bit in bits or ["0"]}
    return sorted(places, key=lambda place: (schema.field_names.index(place[0]), place[1]))


def _family(field: str) -> str:
    return field.rstrip("0123456789")
