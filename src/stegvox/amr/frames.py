"""Each mode's fields (3GPP TS 26.101 and 26.201), and frames as a file stores them (RFC 4867, 5.3)."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Fields, FrameStream, Kind, Mask, Schema

TABLES = json.loads(resources.files(__package__).joinpath("tables.json").read_bytes())
SPEECH_LOST, NO_DATA = 14, 15  # frame types
GOOD = 4  # the quality bit of a stored frame's header
HEADER_PADDING = 0x83


@dataclass(frozen=True, eq=False)
class Mode:
    """One bit rate. Bit i of a frame as it is stored or sent is bit `order[i]` of its fields."""

    frame_type: int
    schema: Schema
    order: NDArray[np.intp]

    @cached_property
    def _places(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each stored bit, its field and its shift within that."""
        widths = self.schema.field_bits
        shifts = np.concatenate([np.arange(width)[::-1] for width in widths])
        return np.repeat(np.arange(len(widths)), widths)[self.order], shifts[self.order]

    def unpack(self, stored: Bytes) -> Fields:
        """From (frames, bytes) that start with their header byte."""
        fields, octets = (
            np.zeros((len(self.schema.field_bits), len(stored)), np.int16),
            stored.T.astype(np.int16),
        )
        for bit, (field, shift) in enumerate(zip(*self._places, strict=True)):
            fields[field] |= (octets[1 + bit // 8] >> 7 - bit % 8 & 1) << int(shift)
        return np.ascontiguousarray(fields.T)

    def pack(self, fields: Fields) -> Bytes:
        """The inverse of `unpack`, for good frames with clear padding."""
        columns, shifts = self._places
        bits = (fields[:, columns] >> shifts.astype(np.int16) & 1).astype(np.uint8)
        header = np.full((len(fields), 1), self.frame_type << 3 | GOOD, np.uint8)
        return np.hstack([header, np.packbits(bits, axis=1)])


@dataclass(frozen=True, eq=False)
class Band:
    """AMR or AMR-WB, by its RTP encoding name. `bits` is a frame's size by its type, or -1."""

    name: str
    modes: tuple[Mode, ...]
    bits: NDArray[np.int64]
    magic: bytes

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Of a stored frame by its type, in bytes and with its header."""
        return 1 + (self.bits + 7) // 8

    @property
    def width(self) -> int:
        """Of a row of `AmrStream.stored`."""
        return int(self.sizes.max()) + 1

    def kinds(self, headers: Bytes) -> NDArray[np.uint8]:
        types = np.arange(16)
        known = [types < len(self.modes), types == NO_DATA, self.bits > 0]
        kinds = np.select(known, [Kind.SPEECH, Kind.NOT_SENT, Kind.SID], Kind.LOST).astype(np.uint8)[
            headers >> 3 & 15
        ]
        kinds[(headers & GOOD == 0) & (kinds <= Kind.SID)] = Kind.LOST
        return np.asarray(kinds)


def _band(name: str, table: str, rate: int, other_bits: dict[int, int], magic: bytes) -> Band:
    modes, bits = [], np.full(16, -1)
    for mode in TABLES[table]:
        names, widths = zip(*mode["fields"], strict=True)
        schema = Schema(f"{name}-{mode['kbit_s']:g}", rate, rate // 50, names, widths)
        modes.append(Mode(mode["frame_type"], schema, np.array(mode["order"])))
        bits[mode["frame_type"]] = sum(widths)
    bits[list(other_bits)] = list(other_bits.values())
    return Band(name, tuple(modes), bits, magic)


# Types 9 to 11 of the narrow band are the silence descriptors of older codecs (TS 26.101, table 1a).
NARROW = _band("amr", "nb_modes", 8000, {8: 39, 9: 43, 10: 38, 11: 37, NO_DATA: 0}, b"#!AMR\n")
WIDE = _band("amr-wb", "wb_modes", 16_000, {9: 40, SPEECH_LOST: 0, NO_DATA: 0}, b"#!AMR-WB\n")
MODES = {mode.schema.codec: mode for band in (NARROW, WIDE) for mode in band.modes}


@dataclass(frozen=True, eq=False)
class AmrStream(FrameStream):
    """A call as one of its modes sees it: the frames of any other mode count as not sent.

    Attributes:
        stored: each row's frame as a file stores it, whatever its mode, so that writing loses none. A last
            byte holds its payload's own padding bits.
    """

    stored: Bytes
    band: Band

    def current_rows(self) -> Bytes:
        """`stored`, with what `fields` now says."""
        rows, mode = self.stored.copy(), MODES[self.codec]
        packed = mode.pack(self.fields[self.is_speech])
        packed[:, -1] |= rows[self.is_speech, packed.shape[1] - 1] & (1 << -len(mode.order) % 8) - 1
        rows[self.is_speech, 1 : packed.shape[1]] = packed[:, 1:]
        return rows

    def set_padding(self) -> Bytes:
        """By row, the bits that are set although RFC 4867 says to clear them, together in one byte."""
        types = self.stored[:, 0] >> 3 & 15
        last = self.stored[np.arange(len(types)), self.band.sizes[types] - 1]
        spare = ((1 << -self.band.bits % 8) - 1).astype(np.uint8)[types]
        return np.asarray(self.stored[:, 0] & HEADER_PADDING | last & spare | self.stored[:, -1], np.uint8)


def to_streams(
    band: Band, stored: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64]
) -> list[AmrStream]:
    """One for each mode that occurs, the most common first. A row of zeros in `stored` is a gap."""
    is_gap = (kinds > Kind.SID) & (stored[:, 0] == 0)
    stored[is_gap, 0] = NO_DATA << 3 | GOOD
    types, is_speech = stored[:, 0] >> 3 & 15, kinds == Kind.SPEECH.value
    counts, streams = np.bincount(types[is_speech], minlength=len(band.modes)), []
    for mode in sorted(band.modes, key=lambda mode: -counts[mode.frame_type])[
        : max(int(np.count_nonzero(counts)), 1)
    ]:
        is_own: Mask = is_speech & (types == mode.frame_type)
        fields = np.zeros((len(kinds), len(mode.schema.field_names)), np.int16)
        fields[is_own] = mode.unpack(stored[is_own])
        own_kinds = np.where(is_speech & ~is_own, np.uint8(Kind.NOT_SENT), kinds)
        streams.append(
            AmrStream(fields, own_kinds, positions, mode.schema.field_names, mode.schema, stored, band)
        )
    return streams


def of_speech(codec: str, fields: Fields) -> AmrStream:
    """A stream with no gaps in one mode, such as "amr-12.2"."""
    mode = MODES[codec]
    band, packed = NARROW if mode in NARROW.modes else WIDE, mode.pack(fields)
    stored = np.pad(packed, ((0, 0), (0, band.width - packed.shape[1])))
    rows = np.zeros(len(fields), np.uint8), np.arange(len(fields))
    return AmrStream(fields, *rows, mode.schema.field_names, mode.schema, stored, band)
