"""Limits on what the encoder's searches may choose: all that an embedder needs from the encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.g729.tables import MAX_LAG, MIN_LAG, SUBFRAME

# The options of each search: codewords for L1-L3, whole lags for P1 and P2, pulse positions for C1 and C2.
SEARCH_SIZES = {
    "L1": 128,
    "L2": 32,
    "L3": 32,
    "P1": MAX_LAG + 1,
    "P2": MAX_LAG + 1,
    "C1": SUBFRAME,
    "C2": SUBFRAME,
}
LSF_SEARCHES, LAG_SEARCHES, PULSE_SEARCHES = 0, 3, 5  # where each group starts in that order

BARRED = np.float32(1e30)  # a cost that no allowed option reaches
FREE = -1

Choices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Allowed:
    """What one search may choose in each frame."""

    sets: Mask  # (sets, options)
    chosen: NDArray[np.integer[Any]]  # (frames,) a row of `sets`, or FREE

    @classmethod
    def by_class(
        cls, classes: NDArray[np.integer[Any]], wanted: NDArray[np.integer[Any]], where: Mask
    ) -> Self:
        """In the frames `where`, allow the options whose entry in `classes` is that frame's in `wanted`."""
        return cls(classes == np.arange(classes.max() + 1)[:, None], np.where(where, wanted, FREE))


Restriction = Mapping[str, Allowed]


def to_penalties(restriction: Restriction, frames: int) -> tuple[NDArray[np.float32], Choices]:
    """Rows of costs, 0 or BARRED for each option, and (frames, searches) of which row applies."""
    penalties = [np.zeros((1, MAX_LAG + 1), np.float32)]
    choices = np.zeros((frames, len(SEARCH_SIZES)), np.int32)
    for search, allowed in restriction.items():
        _check(search, allowed, frames)
        first_row = sum(map(len, penalties))
        choices[:, list(SEARCH_SIZES).index(search)] = np.where(
            allowed.chosen == FREE, 0, allowed.chosen.astype(np.int32) + first_row
        )
        rows = np.zeros((len(allowed.sets), MAX_LAG + 1), np.float32)
        rows[:, : SEARCH_SIZES[search]] = BARRED * ~allowed.sets
        penalties.append(rows)
    return np.concatenate(penalties), choices


def _check(search: str, allowed: Allowed, frames: int) -> None:
    sets, chosen = allowed.sets, allowed.chosen
    if sets.shape[1:] != (SEARCH_SIZES[search],) or chosen.shape != (frames,):
        raise ValueError(f"{search}: expected sets of {SEARCH_SIZES[search]} options and {frames} choices")
    if np.any((chosen < FREE) | (chosen >= len(sets))):
        raise ValueError(f"{search}: a frame chooses a set that does not exist")
    if search.startswith("P"):  # a search spans at least seven lags
        choosable = np.lib.stride_tricks.sliding_window_view(sets[:, MIN_LAG:], 7, axis=1).any(axis=2)
    elif search.startswith("C"):  # the fourth pulse has two tracks
        tracks = sets.reshape(len(sets), -1, 5).max(axis=1)
        choosable = tracks[:, :3] & tracks[:, 3:].any(axis=1, keepdims=True)
    else:
        choosable = sets.any(axis=1)
    if not np.all(choosable):
        raise ValueError(f"{search}: a set leaves the search with nothing to choose")
