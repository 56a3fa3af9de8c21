"""The modulo step on a band of MDCT coefficients at 16 kHz: the layout and the sender.

Each frame has 8 cells of bits among its symbols. In every period of 32 frames they spell the header and
the period's number, so any part of a carrier can be read by itself. `band_sync` is the receiver.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.hiding.header import Header
from stegvox.hiding.modulo import wrap
from stegvox.hiding.recordings import Tape, spans
from stegvox.hiding.transforms import FRAME, mdct, pattern

CARRIER_SNR_DB = 28.3
RATE, MIN_COVER_RATE = 16_000, 8_000
PERIOD, HEADER_CELLS, NUMBER_CELLS, NUMBER_BITS = 32, 5, 3, 24
_BIT_CELLS = HEADER_CELLS + NUMBER_CELLS
_PILOT_SHARE = 0.05  # of the power of the change


@dataclass(frozen=True)
class Band:
    low: int
    high: int

    @property
    def cells(self) -> int:
        return self.high - self.low

    @property
    def symbols(self) -> int:
        return self.cells - _BIT_CELLS

    @cached_property
    def bit_cells(self) -> NDArray[np.intp]:
        return ((np.arange(_BIT_CELLS) + 0.5) * self.cells / _BIT_CELLS).astype(np.intp)

    @cached_property
    def symbol_cells(self) -> NDArray[np.intp]:
        return np.delete(np.arange(self.cells), self.bit_cells)

    @cached_property
    def dither(self) -> Samples:
        return pattern("band dither", PERIOD * self.cells).reshape(PERIOD, -1)

    @cached_property
    def pilot(self) -> Samples:
        """Added on top of the lattice, in strides: correlating with it finds the frames of a cropped file."""
        signs = np.sign(pattern("pilot", PERIOD * self.cells)).reshape(PERIOD, -1)
        return (signs * math.sqrt(_PILOT_SHARE / 3)).astype(np.float32)

    def analyse(self, samples: Samples) -> Samples:
        return mdct().analyse(samples)[:, self.low : self.high]

    def synthesise(self, cells: Samples) -> Samples:
        return mdct().synthesise(np.pad(cells, ((0, 0), (self.low, FRAME - self.high))))


# Above the loudest part of speech, where codecs add most noise, and below their low-pass filters.
WIDE = Band(56, 208)  # 1,750 to 6,500 Hz
NARROW = Band(6, 114)  # 190 to 3,560 Hz, for covers below 16 kHz


def band_for(cover_rate: int) -> Band:
    return WIDE if cover_rate >= RATE else NARROW


def whole_frames(samples: int) -> int:
    return max(samples // FRAME - 1, 0)


def stride_for(cover_level: float, rounding_power: float, band: Band, compensation: float) -> float:
    power = cover_level**2 * 10 ** (-CARRIER_SNR_DB / 10) - rounding_power
    return max(math.sqrt(3 * max(power, 0) * FRAME / band.cells / (compensation**2 + _PILOT_SHARE)), 1e-9)


def frame_bits(header: Header, frames: NDArray[np.int64]) -> Samples:
    """(frames, 8): what the cells of bits hold."""
    periods, places = np.divmod(frames, PERIOD)
    numbers = periods[:, None] >> (places[:, None] * NUMBER_CELLS + np.arange(NUMBER_CELLS)) % NUMBER_BITS & 1
    return np.hstack([header.to_bits().reshape(PERIOD, -1)[places], numbers]).astype(np.float32)


def changes(
    cover: Tape, frames: int, header: Header, symbols: Tape, band: Band, stride: float, compensation: float
) -> Iterator[Samples]:
    """What to add to the cover. Frames after the secret's end carry zeros, so the hiss stays even."""
    previous = np.zeros((1, band.cells), np.float32)
    for start, stop in spans(frames, 512):
        numbers = np.arange(start, stop)
        targets = band.dither[numbers % PERIOD]
        targets[:, band.bit_cells] += frame_bits(header, numbers)
        sent = symbols.read(start * band.symbols, stop * band.symbols)
        targets[:, band.symbol_cells] += sent.reshape(-1, band.symbols)
        cells = band.analyse(cover.read(start * FRAME, (stop + 1) * FRAME))
        moves = stride * (compensation * wrap(targets - cells / stride) + band.pilot[numbers % PERIOD])
        yield band.synthesise(np.vstack([previous, moves]))
        previous[0] = moves[-1]
    yield band.synthesise(np.vstack([previous, 0 * previous]))
