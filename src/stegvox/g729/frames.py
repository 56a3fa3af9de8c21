"""The G.729 frame: its 15 fields (table 8), and the `Stream` that carries a call through the program."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stegvox.errors import StegvoxError

SAMPLE_RATE = 8000
FRAME_SAMPLES = 80
FRAMES_PER_SECOND = 100
FRAME_BYTES = 10
SID_BYTES = 2

FIELD_NAMES = ("L0", "L1", "L2", "L3", "P1", "P0", "C1", "S1", "GA1", "GB1", "P2", "C2", "S2", "GA2", "GB2")
FIELD_BITS = (1, 7, 5, 5, 8, 1, 13, 4, 3, 4, 5, 13, 4, 3, 4)
L0, L1, L2, L3, P1, P0, C1, S1, GA1, GB1, P2, C2, S2, GA2, GB2 = range(len(FIELD_NAMES))
SID_FIELD_BITS = (1, 5, 4, 5)  # predictor switch, first stage, second stage, energy (table B.2)

Fields = NDArray[np.int16]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Kind(IntEnum):
    """What a row of a `Stream` stands for."""

    SPEECH = 0
    SID = 1
    NOT_SENT = 2
    LOST = 3


@dataclass(frozen=True, eq=False)
class Stream:
    """One direction of a call.

    A row of kind NOT_SENT or LOST lasts until the next row, so a long hold costs one row. Every other row
    lasts one frame. Two speech rows are therefore neighbours in time exactly when they are adjacent.

    Attributes:
        fields: (rows, 15), in the order of `FIELD_NAMES`. A SID row has its four fields first.
        kinds: (rows,) values of `Kind`.
        positions: (rows,) the start of each row in 10 ms frames, rising from 0.
        known_fields: the fields that the source holds. The other columns are zero.
    """

    fields: Fields
    kinds: NDArray[np.uint8]
    positions: NDArray[np.int64]
    known_fields: tuple[str, ...] = FIELD_NAMES

    @classmethod
    def of_speech(cls, fields: Fields, known_fields: tuple[str, ...] = FIELD_NAMES) -> Self:
        """Make a stream of speech frames with no gaps."""
        return cls(fields, np.zeros(len(fields), np.uint8), np.arange(len(fields)), known_fields)

    @property
    def is_speech(self) -> Mask:
        return np.equal(self.kinds, Kind.SPEECH)

    @property
    def speech_frames(self) -> int:
        return int(np.count_nonzero(self.is_speech))

    @property
    def seconds(self) -> float:
        """The time from the first frame to the end of the last, gaps included."""
        return (int(self.positions[-1]) + 1) / FRAMES_PER_SECOND if len(self.positions) else 0.0

    def require(self, fields: tuple[str, ...], name: object, user: str) -> None:
        """Refuse a stream, called `name` in the error, that lacks `fields` which `user` needs."""
        if missing := [field for field in fields if field not in self.known_fields]:
            raise StegvoxError(
                f"{name}: {user} needs {','.join(missing)}, but it holds only {','.join(self.known_fields)}"
            )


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
