"""Pitch lags (TS 26.090, 5.6.1; TS 26.190, 5.7): 9 bits in the even subframes, 6 relative ones between."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.subframes import NARROW_12_2, columns
from stegvox.core.frames import Fields

Lags = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class LagCode:
    """Lags count fractions of a sample.

    Attributes:
        steps: in one sample.
        below: how many of a whole lag's fractions lie below it.
        absolute, least_relative: by the 9-bit index, its lag and the next subframe's lag at index 0.
        relative_indices: how many of the 64 an encoder may send.
    """

    columns: NDArray[np.intp]
    steps: int
    below: int
    absolute: Lags
    least_relative: Lags
    relative_indices: int

    def lags(self, fields: Fields) -> Lags:
        """(..., subframes)"""
        indices = fields[..., self.columns].astype(np.int32)
        first = indices[..., ::2].copy()
        indices[..., ::2] = self.absolute.take(first)
        indices[..., 1::2] += self.least_relative.take(first)
        return indices

    def whole(self, lags: Lags) -> Lags:
        return (lags + self.below) // self.steps

    def nearest(self, wanted: Lags, parities: NDArray[np.int8]) -> Fields:
        """The indices of the lags nearest to `wanted` whose whole parts have `parities`; -1 allows either."""
        first = self._nearest_absolute[parities[:, ::2], wanted[:, ::2].clip(0, self.absolute[-1])]
        options = self.least_relative[first][..., None] + np.arange(self.relative_indices, dtype=np.int32)
        second = self._misses(options, wanted[:, 1::2, None], parities[:, 1::2, None]).argmin(axis=-1)
        return np.stack([first, second], axis=2).reshape(wanted.shape).astype(np.int16)

    @functools.cached_property
    def _nearest_absolute(self) -> NDArray[np.intp]:
        wanted, parities = np.arange(self.absolute[-1] + 1, dtype=np.int32), np.array([0, 1, -1], np.int8)
        return np.asarray(
            self._misses(self.absolute, wanted[:, None], parities[:, None, None]).argmin(axis=2)
        )

    def _misses(self, options: Lags, wanted: Lags, parities: NDArray[np.int8]) -> Lags:
        return np.asarray(
            abs(options - wanted) + np.int32(10_000) * (self.whole(options) % 2 == 1 - parities)
        )


@functools.cache
def lag_code(codec: str) -> LagCode:
    index, own = np.arange(512, dtype=np.int32), columns(codec, ["lag"])[:, 0]
    if codec == NARROW_12_2:
        sixths = np.where(index < 463, index + 105, 6 * (index - 368))
        return LagCode(own, 6, 2, sixths, 6 * ((sixths + 2) // 6 - 5).clip(18, 134) - 3, 61)
    quarters = np.select([index < 376, index < 440], [index + 136, 2 * index - 240], 4 * (index - 280))
    return LagCode(own, 4, 0, quarters, 4 * (quarters // 4 - 8).clip(34, 216), 64)
