"""Quantisation of the two gains (3.9.2), and the guard against an unstable pitch loop."""

import numpy as np

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, argmin, clipped, load, total
from stegvox.g729.restriction import BARRED
from stegvox.g729.tables import GAIN_A, GAIN_B, SUBFRAME

# By 16 GA + GB.
PITCH_GAINS, CORRECTIONS = np.ascontiguousarray((GAIN_A[:, None] + GAIN_B).reshape(-1, 2).T)
CORRECTION_DECIBELS = 20 * np.log10(CORRECTIONS)

_PAIRS = len(PITCH_GAINS)
_TAMING_PENALTY = BARRED * (PITCH_GAINS >= 1)
_MAX_ERROR_GROWTH = 60_000
GROWTH_SUBFRAMES = 4


@step
def search_gains(
    target: Vector, adaptive: Vector, fixed: Vector, predicted_gain: float, tamed: bool, penalty: Floats
) -> int:
    """16 GA + GB for the pair that minimises equation 63, given the two filtered codebook vectors.

    All 128 pairs are tried: as vectors that costs less than the standard's preselection of 32.
    """
    pitch, code = load(PITCH_GAINS, 0, _PAIRS), load(CORRECTIONS, 0, _PAIRS) * predicted_gain
    error = pitch * (
        pitch * total(adaptive * adaptive)
        + code * (2 * total(adaptive * fixed))
        - 2 * total(target * adaptive)
    )
    error += code * (code * total(fixed * fixed) - 2 * total(target * fixed))
    if tamed:
        error += load(_TAMING_PENALTY, 0, _PAIRS)
    costs = load(penalty, 0, _PAIRS)
    return argmin(error + costs + clipped(costs, 1.0) * total(target * target))


@step
def _worst_growth(growth: Floats, nearest: int, farthest: int) -> float:
    worst = 0.0
    for back in range(max(nearest, 0) // SUBFRAME, farthest // SUBFRAME + 1):
        worst = max(worst, growth[back])
    return worst


@step
def needs_taming(growth: Floats, lag: int) -> bool:
    """Whether pitch gains above 1 have built up so far that one lost frame would make a decoder diverge.

    `growth` holds, for each recent subframe, how much the pitch loop has amplified an error.
    """
    return _worst_growth(growth, lag - SUBFRAME - 10, lag + 8) > _MAX_ERROR_GROWTH


@step
def track_growth(growth: Floats, lag: int, pitch_gain: float) -> None:
    worst = 1 + pitch_gain * _worst_growth(growth, lag - SUBFRAME, lag - 1)
    if lag < SUBFRAME:  # the loop runs twice in this subframe
        worst = max(worst, 1 + pitch_gain * worst)
    growth[0], growth[1], growth[2], growth[3] = worst, growth[0], growth[1], growth[2]
