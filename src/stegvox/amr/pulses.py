"""The algebraic codebooks (TS 26.090, 5.7.1; TS 26.190, 5.8.2), as tables from a track's code to its pulses.

A table is (codes, places) of summed signs. In every code, the lowest two bits are those of one pulse's place.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, TABLES
from stegvox.amr.subframes import NARROW_12_2, SUBFRAMES, columns
from stegvox.core.frames import Fields

Amplitudes = NDArray[np.int8]
Codes = NDArray[np.int32]

_WIDE_TRACKS, _WIDE_PLACE_BITS = 4, 4
_PULSES_BY_BITS = {9: 2, 13: 3, 16: 4, 20: 5, 22: 6}


@dataclass(frozen=True, eq=False)
class PulseCode:
    """A track's code is its `high` field shifted by `shifts`, then its `low` one. Both may be one field.

    Attributes:
        high, low: (subframes, tracks) of columns.
        pulses: in each track.
        labels: how each place is coded.
    """

    high: NDArray[np.intp]
    low: NDArray[np.intp]
    shifts: Codes
    pulses: tuple[int, ...]
    labels: NDArray[np.uint8]

    def codes(self, fields: Fields) -> Codes:
        """(..., subframes, tracks)"""
        return np.asarray(fields[..., self.high].astype(np.int32) << self.shifts | fields[..., self.low])

    def amplitudes(self, fields: Fields) -> Amplitudes:
        """(..., subframes, tracks, places). A pulse's sample is place * tracks + track."""
        codes = self.codes(fields)
        tables = [
            _narrow() if len(self.labels) == 8 else _wide(count, _WIDE_PLACE_BITS) for count in self.pulses
        ]
        if len(set(self.pulses)) == 1:
            return tables[0].take(codes, axis=0)
        return np.stack(
            [table.take(codes[..., track], axis=0) for track, table in enumerate(tables)], axis=-2
        )

    def combined_places(self, fields: Fields) -> NDArray[np.uint8]:
        """(..., subframes, tracks): the XOR of each track's coded places."""
        odd = self.amplitudes(fields).view(np.uint8) & 1
        return np.asarray(np.bitwise_xor.reduce(odd * self.labels, axis=-1))


@functools.cache
def pulse_code(codec: str) -> PulseCode:
    schema = MODES[codec].schema
    if codec == NARROW_12_2:
        high, low = np.hsplit(columns(codec, (f"pulse{pulse}" for pulse in range(10))), 2)
        return PulseCode(high, low, np.full(5, 3, np.int32), (2,) * 5, np.array(TABLES["nb_gray"], np.uint8))
    count = sum(name.startswith("pulses") for name in schema.field_names) // SUBFRAMES
    own, bits = (
        columns(codec, (f"pulses{part}" for part in range(count))),
        np.array(schema.field_bits, np.int32),
    )
    high, low = own[:, :_WIDE_TRACKS], own[:, -_WIDE_TRACKS:]
    shifts = bits[low[0]] * (count > _WIDE_TRACKS)
    pulses = tuple(_PULSES_BY_BITS[total] for total in (bits[high[0]] + shifts).tolist())
    return PulseCode(high, low, shifts, pulses, np.arange(1 << _WIDE_PLACE_BITS, dtype=np.uint8))


def _pair(places: NDArray[np.intp]) -> Amplitudes:
    """A sign and two places. The second pulse has the other sign if it lies before the first."""
    one = np.eye(len(places), dtype=np.int8)[places]
    second_signs = np.where(places < places[:, None], np.int8(-1), np.int8(1))[..., None]
    positive = (one[:, None] + second_signs * one).reshape(-1, len(places))
    return np.concatenate([positive, -positive])


@functools.cache
def _narrow() -> Amplitudes:
    return _pair(np.argsort(TABLES["nb_gray"]))


@functools.cache
def _wide(pulses: int, bits: int) -> Amplitudes:
    """So many pulses among 2 ** `bits` places. More than two are coded by how they fall into its halves."""
    size = 1 << bits
    if pulses == 1:
        return np.concatenate([np.eye(size, dtype=np.int8), -np.eye(size, dtype=np.int8)])
    if pulses == 2:
        return _pair(np.arange(size))

    def half(count: int, side: int, table: Amplitudes | None = None) -> Amplitudes:
        own = _wide(count, bits - 1) if table is None else table
        return np.pad(own, ((0, 0), (side * size // 2, (1 - side) * size // 2)))

    def either(count: int, table: Amplitudes | None = None) -> Amplitudes:
        return np.concatenate([half(count, 0, table), half(count, 1, table)])

    if pulses == 3:
        return _joined(_wide(1, bits), either(2))
    if pulses == 5:
        return _joined(either(3), _wide(2, bits))
    if pulses == 4:
        quarters = np.concatenate(
            [np.pad(_wide(2, bits - 2), ((0, 0), sides)) for sides in ((0, size // 4), (size // 4, 0))]
        )
        together = either(4, _joined(_wide(2, bits - 1), quarters))
        return np.concatenate(
            [together, *(_joined(half(count, 0), half(4 - count, 1)) for count in (1, 2, 3))]
        )
    shares = [(5, side, 1, side) for side in (0, 1)]
    shares += [(more, side, 6 - more, 1 - side) for more in (5, 4) for side in (0, 1)] + [(3, 0, 3, 1)]
    return np.concatenate([_joined(half(*share[:2]), half(*share[2:])) for share in shares])


def _joined(high: Amplitudes, low: Amplitudes) -> Amplitudes:
    """The table of one code followed by another."""
    return np.asarray(high[:, None] + low).reshape(-1, high.shape[1])
