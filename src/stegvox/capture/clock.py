"""A clock for a capture that never runs backwards."""

import numpy as np
from numpy.typing import NDArray

from stegvox.capture.container import SECOND
from stegvox.capture.octets import Integers

_MEMORY_PACKETS = 1024


class Clock:
    """It advances as the latest time among the last packets does.

    Interfaces whose clocks disagree do not drive it on, and after a stray or reset time it soon runs again.
    """

    def __init__(self) -> None:
        self._recent, self._nanoseconds = np.zeros(0, np.int64), 0

    @property
    def now(self) -> float:
        return self._nanoseconds / SECOND

    def read(self, times: Integers) -> NDArray[np.float64]:
        """Its seconds at each of the next packets, whose `times` are in nanoseconds."""
        if not len(times):
            return np.zeros(0)
        earlier = self._recent if len(self._recent) else times[:1]
        latest = np.concatenate([earlier, times])
        self._recent, reach = latest[-_MEMORY_PACKETS:].copy(), 1
        if (np.diff(latest) < 0).any():
            while reach < _MEMORY_PACKETS:
                latest[reach:], reach = np.maximum(latest[reach:], latest[:-reach]), 2 * reach
        steps = np.clip(np.diff(latest[len(earlier) - 1 :]), 0, 86_400 * SECOND)
        elapsed = self._nanoseconds + np.cumsum(steps)
        self._nanoseconds = int(elapsed[-1])
        return np.asarray(elapsed / SECOND)
