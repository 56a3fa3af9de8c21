"""The modulo step: a value is moved to the nearest point whose remainder is the symbol to be sent.

A `stride` is half of the lattice's step, so that remainders and symbols lie between -1 and 1. Whatever the
cover was, the remainder cancels it. The move is uniform within one stride, with power stride**2 / 3.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stegvox.core.audio import Samples


def wrap(values: Samples) -> Samples:
    wrapped: Samples = values - 2 * np.rint(values / 2)
    return wrapped


@dataclass(frozen=True)
class Reception:
    """The symbols that a file still holds: number `first` up to `stop`, as rows of (symbol, noise level)."""

    first: int
    stop: int
    rows: Iterator[Samples]
    damaged: int = 0  # how many of them are known to be lost
    noise_of_gaps: float = 0  # what the receiving network is told of the symbols that it lacks
