"""The modulo step on a band of MDCT coefficients at 16 kHz: the layout and the sender.

Each frame has some cells of bits among its symbols. In every period of 32 frames they spell the header and
the period's number, so any part of a carrier can be read by itself. `band_sync` is the receiver.

A codec's noise follows the cover, so the stride does too: it doubles wherever a quarter of the band is loud
enough to mask that. What noise still breaks through is spread thin by interleaving each second's symbols.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.keying import Keying, Sealed
from stegvox.hiding.modems.modulo import wrap
from stegvox.hiding.transforms import FRAME, mdct

HISS_DB, LEAST_SNR_DB = 28.3, 22.0  # the steady part of the change, and all of it, below the cover
RATE, MIN_COVER_RATE = 16_000, 8_000
PERIOD, NUMBER_CELLS, NUMBER_BITS = 32, 3, 24
CHUNK_FRAMES = 512
_PILOT_SHARE = 0.05  # of the power of the change
_PARTS, _MOST_DOUBLINGS = 4, 2
_GUARD_OCTAVES = 0.1  # kept between a part's loudness and the next doubling, so that a codec cannot cross it
_INTERLEAVED_FRAMES, _INTERLEAVING_STEP = 64, 29
_DITHER = "band dither"


@dataclass(frozen=True)
class Band:
    """`masking` is the least mean magnitude of a part, in its strides, once the stride has been doubled."""

    low: int
    high: int
    masking: float
    keying: Keying

    @property
    def adapts(self) -> bool:
        """Version 1 has one stride throughout, and no interleaving."""
        return self.keying.version > 1

    @property
    def cells(self) -> int:
        return self.high - self.low

    @property
    def symbols(self) -> int:
        return len(self.symbol_cells)

    @cached_property
    def bit_cells(self) -> NDArray[np.intp]:
        count = self.keying.header_bits // PERIOD + NUMBER_CELLS
        return ((np.arange(count) + 0.5) * self.cells / count).astype(np.intp)

    @cached_property
    def symbol_cells(self) -> NDArray[np.intp]:
        return np.delete(np.arange(self.cells), self.bit_cells)

    @cached_property
    def bit_dither(self) -> Samples:
        """The same in every period, since the header must be read before its nonce is known."""
        return self._period(self.keying, _DITHER)[:, self.bit_cells]

    @cached_property
    def pilot(self) -> Samples:
        """Added on top of the lattice, in strides: correlating with it finds the frames of a cropped file."""
        return np.sign(self._period(self.keying, "pilot")) * np.float32(math.sqrt(_PILOT_SHARE / 3))

    def pilot_samples(self) -> Samples:
        """One period of it."""
        return self.synthesise(np.vstack([self.pilot[-1:], self.pilot]))

    def _period(self, keying: Keying, name: str, number: int = 0) -> Samples:
        return keying.pattern(name, PERIOD * self.cells, number).reshape(PERIOD, -1)

    def targets(self, sealed: Sealed[Keying], start: int, stop: int) -> Samples:
        """The remainders of these frames if all symbols are zero: the dithers and the bits."""
        periods = range(start // PERIOD, -(-stop // PERIOD))
        dither = np.concatenate([self._period(sealed.own, _DITHER, number) for number in periods])
        targets, frames = dither[start % PERIOD :][: stop - start], np.arange(start, stop)
        targets[:, self.bit_cells] = self.bit_dither[frames % PERIOD] + frame_bits(sealed, frames)
        return targets

    def loudness(self, cells: Samples) -> Samples:
        """(frames, parts), on the scale where 2 earns a part its first doubling."""
        loudness: Samples = np.abs(cells).reshape(len(cells), _PARTS, -1).mean(2) / np.float32(self.masking)
        return loudness

    def per_cell(self, by_part: Samples) -> Samples:
        return by_part.repeat(self.cells // _PARTS, axis=1)

    def widening(self, loudness: Samples) -> Samples:
        """How many base strides wide the stride is at this loudness: 1, 2 or 4."""
        doublings = (np.frexp(loudness)[1] - 1).clip(0, _MOST_DOUBLINGS * self.adapts)
        widths: Samples = np.ldexp(np.float32(1), doublings)
        return widths

    def analyse(self, samples: Samples) -> Samples:
        return mdct().analyse(samples)[:, self.low : self.high]

    def synthesise(self, cells: Samples) -> Samples:
        return mdct().synthesise(np.pad(cells, ((0, 0), (self.low, FRAME - self.high))))


def bands(keying: Keying) -> tuple[Band, Band]:
    """1,750 to 6,500 Hz, above the loudest part of speech and below codecs' low-pass filters; and for covers
    below 16 kHz, 190 to 3,560 Hz."""
    return Band(56, 208, 1.0, keying), Band(6, 114, 5.0, keying)


def whole_frames(samples: int) -> int:
    return max(samples // FRAME - 1, 0)


def frame_bits(sealed: Sealed[Keying], frames: NDArray[np.int64]) -> Samples:
    """(frames, bit cells): what they hold."""
    periods, places = np.divmod(frames, PERIOD)
    numbers = periods[:, None] >> (places[:, None] * NUMBER_CELLS + np.arange(NUMBER_CELLS)) % NUMBER_BITS & 1
    return np.hstack([sealed.bits.reshape(PERIOD, -1)[places], numbers]).astype(np.float32)


def interleaved_spans(frames: int, among: range) -> Iterator[tuple[int, int]]:
    """The spans of `frames` that are interleaved together and touch `among`. The last takes what is left."""
    size = _INTERLEAVED_FRAMES
    last = max(frames // size - 1, 0) * size
    for start in range(min(among.start // size * size, last), min(among.stop, last + 1), size):
        yield start, frames if start == last else start + size


def interleave(span: Samples, *, undo: bool = False) -> Samples:
    """Rotate each column of (frames, symbols, ...) through time by a delay of its own."""
    frames, columns = np.ogrid[: len(span), : span.shape[1]]
    delays = columns * _INTERLEAVING_STEP % _INTERLEAVED_FRAMES * len(span) // _INTERLEAVED_FRAMES
    rotated: Samples = span[(frames + (delays if undo else -delays)) % len(span), columns]
    return rotated


def stride_for(cover: BlockBuffer, frames: int, level: float, band: Band, compensation: float) -> float:
    """The base stride for a cover of this `level`. It is narrowed if the doubled ones would be too loud."""
    power_per_stride = (compensation**2 + _PILOT_SHARE) / 3 * band.cells / FRAME
    stride, widest = (
        level * 10 ** (-db / 20) / math.sqrt(power_per_stride) for db in (HISS_DB, LEAST_SNR_DB)
    )
    loudness = np.concatenate(
        [band.loudness(_cells(cover, band, *span)) for span in spans(frames, CHUNK_FRAMES)]
    )
    loudness = loudness[:: len(loudness) // 50_000 + 1]
    while stride * math.sqrt(np.square(band.widening(loudness / np.float32(stride))).mean()) > widest:
        stride *= 0.95
    return stride


def changes(
    cover: BlockBuffer,
    frames: int,
    band: Band,
    sealed: Sealed[Keying],
    symbols: BlockBuffer,
    count: int,
    stride: float,
    compensation: float,
) -> Iterator[Samples]:
    """What to add to the cover. Zeros follow the last of `count` symbols, so the hiss stays even."""
    width = band.symbols
    used = -(-count // width)
    rows = (
        interleave(symbols.read(start * width, stop * width).reshape(-1, width))
        for start, stop in interleaved_spans(used, range(used))
    )
    sent, previous = BlockBuffer(rows, row=(width,)), np.zeros((1, band.cells), np.float32)
    for start, stop in spans(frames, CHUNK_FRAMES):
        targets = band.targets(sealed, start, stop)
        targets[:, band.symbol_cells] += sent.read(start, stop)
        cells = _cells(cover, band, start, stop) / np.float32(stride)
        pilot = band.pilot[np.arange(start, stop) % PERIOD]
        moves = stride * (_modulate(cells, targets, pilot, band, compensation) - cells)
        yield band.synthesise(np.vstack([previous, moves]))
        previous[0] = moves[-1]
    yield band.synthesise(np.vstack([previous, 0 * previous]))


def _cells(cover: BlockBuffer, band: Band, start: int, stop: int) -> Samples:
    return band.analyse(cover.read(start * FRAME, (stop + 1) * FRAME))


def _modulate(cells: Samples, targets: Samples, pilot: Samples, band: Band, compensation: float) -> Samples:
    """The carrier's cells, in base strides. The receiver tells each part's stride from its loudness, so a
    part that lands near a doubling is turned up or down a little."""
    widths = band.widening(band.loudness(cells) * np.float32(1.03))  # the change adds to the loudness
    least = np.where(widths > 1, widths * 2**_GUARD_OCTAVES, 0)
    most = np.where(widths < 2**_MOST_DOUBLINGS, widths * 2 ** (1 - _GUARD_OCTAVES), np.inf)
    strides, gains = band.per_cell(widths), np.ones_like(widths)
    for _ in range(5):
        start = cells * band.per_cell(gains) / strides
        carrier: Samples = strides * (start + compensation * wrap(targets - start) + pilot)
        loudness = band.loudness(carrier)
        gains *= (loudness.clip(least, most) / loudness) ** 1.2
    return carrier
