"""Reading a field from many places in a block of bytes at once."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Integers = NDArray[np.int64]

_PADDING = bytes(32)


class Octets:
    """A block of a capture. Reading past its end gives zeros, so a false length cannot raise."""

    def __init__(self, content: bytes) -> None:
        self.content = content + _PADDING
        self._size = len(content)

    def gather(self, places: Integers, dtype: DTypeLike) -> NDArray[Any]:
        """The value of this type that starts at each place."""
        at_every_byte: NDArray[Any] = np.ndarray(self._size + 1, dtype, self.content, strides=(1,))
        return at_every_byte[np.minimum(places, self._size)]

    def number(self, places: Integers, size: int = 1, order: str = ">") -> Integers:
        """The unsigned integer of `size` bytes at each place."""
        return self.gather(places, f"{order}u{size}").astype(np.int64)


def spans(starts: Integers, counts: Integers, step: int = 1) -> Integers:
    """Join the ranges that have these starts and numbers of members."""
    shifts: Integers = np.repeat(starts - step * (np.cumsum(counts) - counts), counts)
    return shifts + np.arange(0, step * len(shifts), step)
