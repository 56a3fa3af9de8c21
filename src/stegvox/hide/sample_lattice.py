"""The modulo step on the samples themselves: a symbol per sample, for files that stay lossless."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from stegvox.audio import Samples
from stegvox.files import PathLike
from stegvox.hide.header import BITS as HEADER_BITS
from stegvox.hide.header import Header
from stegvox.hide.modulo import Reception, wrap
from stegvox.hide.recordings import Tape, mono_blocks
from stegvox.hide.transforms import pattern

CARRIER_SNR_DB = 32.3
BITS = HEADER_BITS + 8  # the header, then the low byte of the stride's place on the grid
BLOCK = 1 << 16  # the dither's period
_ROUNDING = 2.0**-16  # the most that a 16-bit file moves a sample

# A stride comes from this grid, so that a receiver can find it by trying each on the header.
_STRIDES = (2 ** np.arange(-22, 14, 1 / 64)).astype(np.float32)


@cache
def _dither() -> Samples:
    """Makes the change plain white noise, whatever the cover and the secret."""
    return pattern("sample dither", BLOCK)


def stride_for(cover_level: float, rounding_power: float) -> float:
    power = cover_level**2 * 10 ** (-CARRIER_SNR_DB / 10) - rounding_power
    widest = math.sqrt(3 * max(power, 0))
    return float(_STRIDES[max(int(np.searchsorted(_STRIDES, widest)) - 1, 0)])


def _reach(stride: float) -> float:
    """Symbols stop short of 1, so that rounding cannot push one round to -1."""
    return max(1 - 1.5 * _ROUNDING / stride, 0.5)


def header_change(opening: Samples, header: Header, stride: float) -> Samples:
    """What to add to the first samples so that they spell `header`."""
    place = np.array([np.searchsorted(_STRIDES, stride)]).astype(np.uint8)
    bits = np.concatenate([header.to_bits(), np.unpackbits(place)])
    return stride * wrap(bits + _dither()[:BITS] - opening[:BITS] / stride)


def changes(cover: Tape, header: Header, symbols: Tape, count: int, stride: float) -> Iterator[Samples]:
    """What to add to the cover so that it holds `header` and then `count` symbols."""
    for start in range(0, BITS + count, BLOCK):
        stop = min(start + BLOCK, BITS + count)
        samples = cover.read(start, stop)
        targets = _reach(stride) * symbols.read(start - BITS, stop - BITS) + _dither()[: stop - start]
        change = stride * wrap(targets - samples / stride)
        if start == 0:
            change[:BITS] = header_change(samples, header, stride)
        yield change


@dataclass(frozen=True)
class SampleMark:
    header: Header
    stride: float
    noise: float

    def receive(self, path: PathLike, samples: int) -> Reception:
        return Reception(0, samples - BITS, self._rows(path, samples))

    def _rows(self, path: PathLike, samples: int) -> Iterator[Samples]:
        carrier = Tape(mono_blocks(path))
        for start in range(0, samples, BLOCK):
            block = carrier.read(start, min(start + BLOCK, samples))
            rows = np.full((len(block), 2), self.noise, np.float32)
            rows[:, 0] = wrap(block / self.stride - _dither()[: len(block)])
            yield rows[0 if start else BITS :] / np.float32(_reach(self.stride))


def find(path: PathLike) -> SampleMark | None:
    opening = Tape(mono_blocks(path)).read(0, BITS)
    remainders = opening / _STRIDES[:, None] - _dither()[:BITS]
    errors = np.square(remainders - np.rint(remainders)).mean(1)
    errors[np.abs(opening).max() > 1e5 * _STRIDES] = np.inf  # beyond float32's precision
    best = int(np.argmin(errors))
    bits = np.abs(wrap(remainders[best])) > 0.5
    header = Header.from_bits(bits[:HEADER_BITS])
    if header is None:
        return None
    # Where the cover opens in silence, neighbouring strides fit as well as the right one. Taken modulo an
    # octave, the place also holds after the file's level is halved or doubled.
    place = best + (int(np.packbits(bits[HEADER_BITS:])[0]) - best + 32) % 64 - 32
    return SampleMark(header, float(_STRIDES.take(place, mode="clip")), math.sqrt(errors[best]))
