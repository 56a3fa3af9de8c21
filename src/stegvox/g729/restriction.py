"""Limits on what the encoder's searches may choose: all that an embedder needs from the encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.g729.tables import MAX_LAG, MIN_LAG, SUBFRAME

FRACTIONS = (0, -1, 1)  # in thirds of a sample
# The options of each search. Where a subframe has its own, the second subframe's follows the first's.
SEARCH_SIZES = {
    "L0": 2,  # predictors
    "L1": 128,  # codewords
    "L2": 32,
    "L3": 32,
    "P1": MAX_LAG + 1,  # whole lags
    "P2": MAX_LAG + 1,
    "F1": len(FRACTIONS),  # a first lag above 84 has no fraction to limit
    "F2": len(FRACTIONS),
    "C1": SUBFRAME,  # pulse positions
    "C2": SUBFRAME,
    "S1": 8,  # twice the pulse, plus its sign bit
    "S2": 8,
    "G1": 128,  # 16 GA + GB
    "G2": 128,
}
LABEL = "L"  # not a search of its own: see `Allowed.by_label`
_COLUMNS = (*SEARCH_SIZES, LABEL)
SWITCH_SEARCH, LSF_SEARCHES, LAG_SEARCHES, FRACTION_SEARCHES = map(_COLUMNS.index, ("L0", "L1", "P1", "F1"))
PULSE_SEARCHES, SIGN_SEARCHES, GAIN_SEARCHES, WANTED_LABEL = map(_COLUMNS.index, ("C1", "S1", "G1", LABEL))
LSF_CODEWORDS = 128 + 32 + 32
_ROW = MAX_LAG + 2  # a fraction can round up to one lag more

BARRED = np.float32(1e30)  # a cost that no allowed option reaches
FREE = -1

Choices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Allowed:
    """What one search may choose in each frame.

    With a `cost` below BARRED, another option is still taken where it is better by that much: in squared
    radians for L0 to L3, and as a share of the match for the lags, fractions and gains.
    """

    sets: Mask  # (sets, options)
    chosen: NDArray[np.integer[Any]]  # (frames,) a row of `sets`, or FREE
    cost: float = float(BARRED)

    @classmethod
    def by_class(
        cls, classes: NDArray[np.integer[Any]], wanted: NDArray[np.integer[Any]], where: Mask
    ) -> Self:
        """In the frames `where`, allow the options whose entry in `classes` is that frame's in `wanted`."""
        return cls(classes == np.arange(classes.max() + 1)[:, None], np.where(where, wanted, FREE))

    @classmethod
    def by_label(
        cls, labels: NDArray[np.integer[Any]], wanted: NDArray[np.integer[Any]], where: Mask
    ) -> Self:
        """For LABEL: the XOR of the `labels` of L1, L2 and L3, given for all 192 codewords, must be `wanted`.

        Where it is not, the one index that mends it at the least error is searched again.
        """
        return cls(
            labels >> np.arange(int(labels.max()).bit_length())[:, None] & 1 > 0,
            np.where(where, wanted, FREE),
        )


Restriction = Mapping[str, Allowed]


class Limits(NamedTuple):
    """A restriction as the kernels read it."""

    penalties: NDArray[np.float32]  # rows of each option's cost
    choices: Choices  # (frames, searches) of which row applies, and last the wanted label or FREE
    labels: Choices


def to_limits(restriction: Restriction, frames: int) -> Limits:
    penalties = [np.zeros((1, _ROW), np.float32)]
    choices, labels = np.zeros((frames, len(_COLUMNS)), np.int32), np.zeros(LSF_CODEWORDS, np.int32)
    choices[:, WANTED_LABEL] = FREE
    for search, allowed in restriction.items():
        if search == LABEL:
            labels[:] = (1 << np.arange(len(allowed.sets))) @ allowed.sets
            choices[:, WANTED_LABEL] = allowed.chosen
            continue
        _check(search, allowed, frames)
        first_row = sum(map(len, penalties))
        choices[:, _COLUMNS.index(search)] = np.where(
            allowed.chosen == FREE, 0, allowed.chosen.astype(np.int32) + first_row
        )
        rows = np.zeros((len(allowed.sets), _ROW), np.float32)
        rows[:, : SEARCH_SIZES[search]] = allowed.cost * ~allowed.sets
        if search.startswith("P"):
            rows[:, -1] = BARRED
        penalties.append(rows)
    return Limits(np.concatenate(penalties), choices, labels)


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
    elif search.startswith("S"):
        choosable = sets.reshape(len(sets), -1, 2).any(axis=2)
    else:
        choosable = sets.any(axis=1)
    if not np.all(choosable):
        raise ValueError(f"{search}: a set leaves the search with nothing to choose")
