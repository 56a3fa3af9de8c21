"""Cutting arrays into stretches."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


def true_runs(mask: ArrayLike) -> NDArray[np.intp]:
    """(runs, 2): the start and stop of each stretch in which `mask` holds."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def grouped(values: NDArray[Any], size: int) -> NDArray[Any]:
    """(groups, size, ...): consecutive rows, without those that do not fill a last group."""
    count = len(values) // size
    return values[: count * size].reshape(count, size, *values.shape[1:])


def at_every_byte(content: bytes | NDArray[np.uint8], dtype: DTypeLike) -> NDArray[Any]:
    """A view with an item of this type at each offset."""
    return np.ndarray(len(content) - np.dtype(dtype).itemsize + 1, dtype, content, strides=(1,))


def spans(starts: NDArray[np.int64], counts: NDArray[np.int64], step: int = 1) -> NDArray[np.int64]:
    """Join the ranges that have these starts and numbers of members."""
    shifts: NDArray[np.int64] = np.repeat(starts - step * (np.cumsum(counts) - counts), counts)
    return shifts + np.arange(0, step * len(shifts), step)
