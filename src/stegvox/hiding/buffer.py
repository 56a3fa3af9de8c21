"""Slicing a stream of blocks, so that a recording's length does not matter."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class BlockBuffer:
    """Slices of a stream, with zeros beyond both ends. No slice may start before an earlier one."""

    def __init__(
        self, blocks: Iterable[NDArray[Any]], row: tuple[int, ...] = (), dtype: DTypeLike = np.float32
    ) -> None:
        self._blocks = iter(blocks)
        self._held = np.zeros((0, *row), dtype)
        self._start = 0

    def read(self, start: int, stop: int) -> NDArray[Any]:
        result = np.zeros((stop - start, *self._held.shape[1:]), self._held.dtype)
        parts, end = [self._held], self._start + len(self._held)
        while end < stop and (block := next(self._blocks, None)) is not None:
            if end < start:  # passed over
                parts, self._start = [], end
            parts.append(block)
            end += len(block)
        first = min(max(start, 0), end)
        assert first >= self._start, "a buffer cannot rewind"
        self._held = (np.concatenate(parts) if len(parts) > 1 else parts[0])[first - self._start :]
        self._start = first
        found = self._held[: max(stop - first, 0)]
        result[first - start : first - start + len(found)] = found
        return result

    def blocks(self, start: int, stop: int) -> Iterator[NDArray[Any]]:
        return (self.read(start + low, start + high) for low, high in spans(stop - start, 1 << 16))


def spans(count: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut range(count) into (start, stop) pieces."""
    return ((start, min(start + size, count)) for start in range(0, count, size))
