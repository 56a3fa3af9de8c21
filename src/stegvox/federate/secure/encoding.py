"""The fixed-point encoding that both schemes share, so that they yield the same sum, bit for bit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stegvox.federate.errors import RefusalError

MIN_SITES = 3  # of two sites, each could subtract its own update from the sum
MAX_SITES = 256


@dataclass(frozen=True)
class FixedPoint:
    """Real numbers as multiples of `1 / scale`, whose sum over all sites fits a signed `bits`-bit integer."""

    bits: int
    scale: int
    truncate: bool = False

    @property
    def limit(self) -> float:
        """The largest magnitude that can be sent. It leaves room for every site's rounding."""
        return (2.0 ** (self.bits - 1) * (1 - 2.0**-40) - MAX_SITES) / self.scale

    def encode(self, values: ArrayLike, *, weight: float) -> NDArray[np.int64]:
        """Encode a term of a weighted mean. The sum cannot overflow if the weights add up to at most 1."""
        return self._encode(values, weight, self.limit)

    def encode_term(self, values: ArrayLike, *, sites: int) -> NDArray[np.int64]:
        """Encode one of the `sites` terms of a plain sum."""
        return self._encode(values, 1.0, self.limit / sites)

    def decode(self, total: NDArray[np.int64]) -> NDArray[np.float64]:
        return total / self.scale

    def _encode(self, values: ArrayLike, weight: float, limit: float) -> NDArray[np.int64]:
        values = np.asarray(values, np.float64)
        largest = np.abs(values).max(initial=0)
        if not np.isfinite(largest):
            raise RefusalError(
                "its result holds NaN or infinity; training diverged, so lower the learning rate"
            )
        if largest > limit:
            raise RefusalError(f"its result holds a value beyond ±{limit:.0f}; lower the learning rate")
        scaled = values * (weight * self.scale)
        return np.asarray(np.trunc(scaled) if self.truncate else np.rint(scaled), np.int64)


# 28 bits pack 109 values into a 3072-bit Paillier block. The step is a 2,000th of Adam's default step.
UPDATES = FixedPoint(bits=28, scale=2**21)
STATISTICS = FixedPoint(bits=63, scale=2**20)
PAPER_WEIGHTS = FixedPoint(bits=28, scale=1000, truncate=True)
