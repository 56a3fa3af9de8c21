"""The modulo step on the samples themselves: a symbol per sample, for files that stay lossless."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples, mono_blocks
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.hiding.header import BITS as HEADER_BITS
from stegvox.hiding.header import Header
from stegvox.hiding.modulo import Reception, wrap
from stegvox.hiding.recordings import Tape, spans
from stegvox.hiding.transforms import pattern

CARRIER_SNR_DB = 32.3
BITS = HEADER_BITS + 8  # the header, then the low byte of the stride's place on the grid
BLOCK = 1 << 16  # the dither's period
# A header can outlive an edit that ruins the rest, so each run of samples ends in a zero to check.
_RUN, _MOST_FAILED, _CHANGED_NOISE = 2048, 0.12, 10
_ROUNDING = 2.0**-16  # the most that a 16-bit file moves a sample

# A stride comes from this grid, so that a receiver can find it by trying each on the header.
_STRIDES = (2 ** np.arange(-22, 14, 1 / 64)).astype(np.float32)


class DamagedCarrierError(StegvoxError):
    """A carrier's header is whole, but its symbols are not."""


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


def slots(samples: int) -> int:
    """How many symbols lie in the first `samples` samples. Negative within the header."""
    return samples - samples // _RUN - BITS


def changes(cover: Tape, header: Header, symbols: Tape, count: int, stride: float) -> Iterator[Samples]:
    """What to add to the cover so that it holds `header` and then `count` symbols."""
    for start, stop in spans(_samples_for(count), BLOCK):
        samples = cover.read(start, stop)
        sent = np.insert(
            symbols.read(slots(start), slots(stop)),
            _checks(stop - start) - np.arange((stop - start) // _RUN),
            0,
        )
        change = stride * wrap(_reach(stride) * sent + _dither()[: stop - start] - samples / stride)
        if start == 0:
            change[:BITS] = header_change(samples, header, stride)
        yield change


def _samples_for(count: int) -> int:
    return BITS + count + (BITS + count) // (_RUN - 1)


def _checks(samples: int) -> NDArray[np.intp]:
    return np.arange(_RUN - 1, samples, _RUN)


@dataclass(frozen=True)
class SampleMark:
    header: Header
    stride: float
    noise: float

    def receive(self, path: PathLike, samples: int, count: int) -> Reception:
        """The first `count` symbols of a file of `samples` samples. Runs that were changed count as noise."""
        samples = min(samples, _samples_for(count))
        errors = np.concatenate(
            [np.abs(block[_checks(len(block))]) for block in self._remainders(path, samples)]
        )
        # Room for float32's precision and for a dithered conversion to 16 bits, which seldom needs half.
        allowed = 0.01 + 4 * _ROUNDING / self.stride
        failed = errors > allowed
        if np.sum(errors > allowed / 2) > _MOST_FAILED * len(errors):
            raise DamagedCarrierError(
                f"{path}: holds a recording, but was edited or compressed since; reveal the original file, "
                "or hide again with --model robust"
            )
        changed = np.append(failed, False) | np.append(False, failed)  # the runs on both sides
        return Reception(0, slots(samples), self._rows(path, samples, changed), int(changed.sum()) * _RUN)

    def _remainders(self, path: PathLike, samples: int) -> Iterator[Samples]:
        carrier = Tape(mono_blocks(path))
        for start, stop in spans(samples, BLOCK):
            yield wrap(carrier.read(start, stop) / self.stride - _dither()[: stop - start])

    def _rows(self, path: PathLike, samples: int, changed: NDArray[np.bool_]) -> Iterator[Samples]:
        for number, block in enumerate(self._remainders(path, samples)):
            runs = changed[number * BLOCK // _RUN :][: BLOCK // _RUN]
            noise = np.where(runs, np.float32(_CHANGED_NOISE), np.float32(self.noise)).repeat(_RUN)
            rows = np.column_stack([np.delete(c[: len(block)], _checks(len(block))) for c in (block, noise)])
            yield rows[0 if number else BITS :] / np.float32(_reach(self.stride))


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
