"""The G.729 frame: its 15 fields (table 8), and the `Stream` that carries a call through the program."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stegvox.core.frames import Bytes, Fields, FrameStream, Mask, Schema
from stegvox.core.frames import Kind as Kind

SAMPLE_RATE = 8000
FRAME_SAMPLES = 80
FRAMES_PER_SECOND = 100
FRAME_BYTES = 10
SID_BYTES = 2

FIELD_NAMES = ("L0", "L1", "L2", "L3", "P1", "P0", "C1", "S1", "GA1", "GB1", "P2", "C2", "S2", "GA2", "GB2")
FIELD_BITS = (1, 7, 5, 5, 8, 1, 13, 4, 3, 4, 5, 13, 4, 3, 4)
L0, L1, L2, L3, P1, P0, C1, S1, GA1, GB1, P2, C2, S2, GA2, GB2 = range(len(FIELD_NAMES))
SID_FIELD_BITS = (1, 5, 4, 5)  # predictor switch, first stage, second stage, energy (table B.2)

SCHEMA = Schema("g729", SAMPLE_RATE, FRAME_SAMPLES, FIELD_NAMES, FIELD_BITS)


@dataclass(frozen=True, eq=False)
class Stream(FrameStream):
    """One direction of a G.729 call. `fields` is (rows, 15), and a SID row has its four fields first."""

    known_fields: tuple[str, ...] = FIELD_NAMES
    schema: Schema = SCHEMA

    @classmethod
    def of_speech(cls, fields: Fields, known_fields: tuple[str, ...] = FIELD_NAMES) -> Self:
        """Make a stream of speech frames with no gaps."""
        return cls(fields, np.zeros(len(fields), np.uint8), np.arange(len(fields)), known_fields)


def unpack(packed: Bytes, widths: tuple[int, ...] = FIELD_BITS) -> Fields:
    """Split (frames, bytes) into (frames, fields) of the given widths, most significant bit first."""
    octets = np.zeros((packed.shape[1] + 2, len(packed)), np.int32)
    octets[:-2] = packed.T
    fields = np.empty((len(packed), len(widths)), np.int16)
    for column, (byte, shift) in enumerate(_places(widths)):
        window = octets[byte] << 16 | octets[byte + 1] << 8 | octets[byte + 2]
        fields[:, column] = window >> shift & (1 << widths[column]) - 1
    return fields


def pack(fields: Fields, widths: tuple[int, ...] = FIELD_BITS) -> Bytes:
    """The inverse of `unpack`."""
    octets = np.zeros(((sum(widths) + 7) // 8 + 2, len(fields)), np.int32)
    for column, (byte, shift) in enumerate(_places(widths)):
        window = fields[:, column].astype(np.int32) << shift
        octets[byte : byte + 3] |= (window >> 16, window >> 8, window)
    return np.ascontiguousarray(octets[:-2].T, dtype=np.uint8)


def _places(widths: tuple[int, ...]) -> list[tuple[int, int]]:
    """Each field's first byte, and its shift within the three bytes from there."""
    starts = [sum(widths[:column]) for column in range(len(widths))]
    return [(start // 8, 24 - start % 8 - width) for start, width in zip(starts, widths, strict=True)]


# P0 for each value of P1: odd parity over its six highest bits (3.7.2).
PITCH_PARITY = np.array([1 ^ (index >> 2).bit_count() & 1 for index in range(256)], np.int16)


def has_good_parity(fields: Fields) -> Mask:
    """Whether each speech frame's P0 matches its P1. Random bytes pass half of the time."""
    return np.equal(PITCH_PARITY[fields[:, P1]], fields[:, P0])
