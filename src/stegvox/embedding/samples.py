"""What the methods for G.711 and for linear PCM share: each sample is a unit, and its lowest bit a symbol."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits, Costs

Values = TypeVar("Values", bound=NDArray[np.signedinteger[Any]])

_BLOCK = 128
_WINDOW = np.hanning(2 * _BLOCK + 2)[1:-1].astype(np.float32)
_WINDOW /= np.sqrt(np.square(_WINDOW).mean())
_BLOCKS_AT_ONCE = 512
_STILL_COST = 1000  # a change in digital silence shows whatever its size


def lowest_bits(values: Values) -> Bits:
    return (values.astype(np.int8) & 1).reshape(-1, 1)


def replaced(values: Values, carrying: Mask, bits: Bits) -> Values:
    return cast(Values, values ^ _wrong(values, carrying, bits))


def matched(values: Values, carrying: Mask, bits: Bits, key: Key, *, least: Any, most: Any) -> Values:
    """Where the lowest bit is wrong, a step up or down as the key decides, but never past the ends."""
    up = np.unpackbits(key.stream(b"steps", -(-len(values) // 8)), count=len(values)).view(bool)
    up = (up | (values == least)) & (values != most)
    changed: Values = values + _wrong(values, carrying, bits) * (2 * up.view(np.int8) - 1)
    return changed


def _wrong(values: Values, carrying: Mask, bits: Bits) -> Bits:
    wrong: Bits = (lowest_bits(values) ^ bits).ravel() & carrying
    return wrong


def step_costs(samples: NDArray[Any], steps: NDArray[Any] | float) -> Costs:
    """How much a step of this size would show in each sample of one channel.

    It is the step's square over the error of the best prediction from both sides, which is the harmonic mean
    of the local spectrum.
    """
    blocks = -(-len(samples) // _BLOCK)
    margins = (_BLOCK // 2, (blocks + 1) * _BLOCK - len(samples) - _BLOCK // 2)
    windows = sliding_window_view(np.pad(samples, margins, mode="reflect"), 2 * _BLOCK)[::_BLOCK]
    precision = np.empty(blocks, np.float32)
    for start in range(0, blocks, _BLOCKS_AT_ONCE):
        part = windows[start : start + _BLOCKS_AT_ONCE].astype(np.float32)
        power = np.square(np.abs(np.fft.rfft(part * _WINDOW, norm="ortho")))
        smooth = (power[:, :-2] + power[:, 1:-1] + power[:, 2:]) / 3
        still = np.mean(part[:, 1:] == part[:, :-1], axis=1) > 0.5
        precision[start : start + len(part)] = (1 / (smooth + 1 / 12)).mean(axis=1) * (
            1 + _STILL_COST * still
        )
    costs: Costs = precision.repeat(_BLOCK)[: len(samples)] * np.square(steps, dtype=np.float32)
    return costs
