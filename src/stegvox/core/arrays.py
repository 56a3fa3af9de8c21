"""Cutting arrays along time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def true_runs(mask: ArrayLike) -> NDArray[np.intp]:
    """(runs, 2): the start and stop of each stretch in which `mask` holds."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def grouped(values: NDArray[Any], size: int) -> NDArray[Any]:
    """(groups, size, ...): consecutive rows, without those that do not fill a last group."""
    count = len(values) // size
    return values[: count * size].reshape(count, size, *values.shape[1:])
