"""The modulo step on the samples themselves: a symbol per sample, for files that stay lossless."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import AudioFile, Samples, mono_blocks
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.header import DamagedCarrierError
from stegvox.hiding.keying import Keying, Sealed
from stegvox.hiding.modems.modulo import Reception, wrap

CARRIER_SNR_DB = 32.3
_BLOCK = 1 << 16
_DITHER = "sample dither"  # makes the change plain white noise, whatever the cover and the secret
# A header can outlive an edit that ruins the rest, so each run of samples ends in a zero to check.
_RUN, _MOST_FAILED, _CHANGED_NOISE = 2048, 0.12, 10
_ROUNDING = 2.0**-16  # the most that a 16-bit file moves a sample

# A stride comes from this grid, so that a receiver can find it by trying each on the header.
_STRIDES = (2 ** np.arange(-22, 14, 1 / 64)).astype(np.float32)
_STRIDES_TRIED = 16


def opening_samples(keying: Keying) -> int:
    """They hold the header, then the low byte of the stride's place on the grid."""
    return keying.header_bits + 8


def stride_for(cover_level: float, rounding_power: float) -> float:
    power = cover_level**2 * 10 ** (-CARRIER_SNR_DB / 10) - rounding_power
    widest = math.sqrt(3 * max(power, 0))
    return float(_STRIDES[max(int(np.searchsorted(_STRIDES, widest)) - 1, 0)])


def _reach(stride: float) -> float:
    """Symbols stop short of 1, so that rounding cannot push one round to -1."""
    return max(1 - 1.5 * _ROUNDING / stride, 0.5)


def header_change(cover: Samples, keying: Keying, sealed: Sealed[Keying], stride: float) -> Samples:
    """What to add to the opening samples so that they spell the header."""
    place = np.array([np.searchsorted(_STRIDES, stride)]).astype(np.uint8)
    bits = np.concatenate([sealed.bits, np.unpackbits(place)])
    return stride * wrap(bits + keying.pattern(_DITHER, len(bits)) - cover[: len(bits)] / stride)


def slots(samples: int, keying: Keying) -> int:
    """How many symbols lie in the first `samples` samples. Negative within the header."""
    return samples - samples // _RUN - opening_samples(keying)


def changes(
    cover: BlockBuffer,
    samples: int,
    keying: Keying,
    sealed: Sealed[Keying],
    symbols: BlockBuffer,
    stride: float,
) -> Iterator[Samples]:
    """What to add to the cover. Zeros follow the last symbol, so the hiss hides the secret's length."""
    for start, stop in spans(samples, _BLOCK):
        block, size = cover.read(start, stop), stop - start
        sent = symbols.read(slots(start, keying), slots(stop, keying))
        sent = np.insert(sent, _checks(size) - np.arange(size // _RUN), 0)
        dither = sealed.own.pattern(_DITHER, size, start // _BLOCK)
        change = stride * wrap(_reach(stride) * sent + dither - block / stride)
        if start == 0:
            change[: opening_samples(keying)] = header_change(block, keying, sealed, stride)
        yield change


def _checks(samples: int) -> NDArray[np.intp]:
    return np.arange(_RUN - 1, samples, _RUN)


@dataclass(frozen=True)
class SampleLock:
    sealed: Sealed[Keying]
    stride: float
    noise: float

    def receive(self, carrier: AudioFile, count: int) -> Reception:
        """The first `count` symbols. Runs that were changed count as noise."""
        used = opening_samples(self.sealed.own) + count
        samples = min(carrier.samples, used + used // (_RUN - 1))
        errors = np.concatenate(
            [np.abs(block[_checks(len(block))]) for block in self._remainders(carrier, samples)]
        )
        # Room for float32's precision and for a dithered conversion to 16 bits, which seldom needs half.
        allowed = 0.01 + 4 * _ROUNDING / self.stride
        failed = errors > allowed
        if np.sum(errors > allowed / 2) > _MOST_FAILED * len(errors):
            raise DamagedCarrierError(carrier.path)
        changed = np.append(failed, False) | np.append(False, failed)  # the runs on both sides
        rows = self._rows(carrier, samples, changed)
        return Reception(0, slots(samples, self.sealed.own), rows, int(changed.sum()) * _RUN)

    def _remainders(self, carrier: AudioFile, samples: int) -> Iterator[Samples]:
        buffer = BlockBuffer(mono_blocks(carrier.path))
        for start, stop in spans(samples, _BLOCK):
            dither = self.sealed.own.pattern(_DITHER, stop - start, start // _BLOCK)
            yield wrap(buffer.read(start, stop) / self.stride - dither)

    def _rows(self, carrier: AudioFile, samples: int, changed: NDArray[np.bool_]) -> Iterator[Samples]:
        for number, block in enumerate(self._remainders(carrier, samples)):
            runs = changed[number * _BLOCK // _RUN :][: _BLOCK // _RUN]
            noise = np.where(runs, np.float32(_CHANGED_NOISE), np.float32(self.noise)).repeat(_RUN)
            rows = np.column_stack([np.delete(c[: len(block)], _checks(len(block))) for c in (block, noise)])
            yield rows[0 if number else opening_samples(self.sealed.own) :] / np.float32(_reach(self.stride))


def find(carrier: AudioFile, keying: Keying) -> SampleLock | None:
    opening = BlockBuffer(mono_blocks(carrier.path)).read(0, opening_samples(keying))
    remainders = opening / _STRIDES[:, None] - keying.pattern(_DITHER, len(opening))
    errors = np.square(remainders - np.rint(remainders)).mean(1)
    errors[np.abs(opening).max() > 1e5 * _STRIDES] = np.inf  # beyond float32's precision
    if not (opening / (2 * _ROUNDING) % 1).any():
        errors[_STRIDES < _ROUNDING] = np.inf  # on 16-bit samples, these are aliases of wider strides
    # Where the cover opens in silence, neighbouring strides fit as well as the right one.
    for tried in np.argsort(errors)[:_STRIDES_TRIED].tolist():
        bits = np.abs(wrap(remainders[tried])) > 0.5
        if sealed := keying.open(bits[:-8]):
            # Taken modulo an octave, the place also holds after the file's level is halved or doubled.
            place = tried + (int(np.packbits(bits[-8:])[0]) - tried + 32) % 64 - 32
            return SampleLock(sealed, float(_STRIDES.take(place, mode="clip")), math.sqrt(errors[tried]))
    return None
