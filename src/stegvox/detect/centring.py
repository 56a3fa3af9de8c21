"""Putting each channel's even odds back where they belong, after an epoch or an average.

A network that sums evidence over frames turns a small drift in each frame into a large one for the clip. Its
ranking of clips stays good while every verdict tips one way, most of all after sites' weights are averaged.
"""

import numpy as np
from numpy.typing import NDArray

SHIFTS = np.linspace(-20, 20, 81)  # of a channel's log-odds
_RIDGE = 0.1  # holds still a channel whose clips are all far from the boundary


def loss_slopes(evidence: NDArray[np.float32], classes: NDArray[np.int64]) -> NDArray[np.float64]:
    """(channels, shifts): the slope of each channel's loss on the covers and on its own method's clips.

    Several sites' slopes add up.
    """
    slopes = np.empty((evidence.shape[1], len(SHIFTS)))
    for channel, log_odds in enumerate(evidence.T):
        is_own = classes == 1 + channel
        chances = 0.5 + 0.5 * np.tanh((log_odds[is_own | (classes == 0), None] + SHIFTS) / 2)
        slopes[channel] = chances.sum(axis=0) - is_own.sum()
    return slopes


def best_shifts(slopes: NDArray[np.float64]) -> NDArray[np.float64]:
    """The shift of each channel at which its loss is least."""
    return np.array([np.interp(0, row + _RIDGE * SHIFTS, SHIFTS) for row in slopes.reshape(-1, len(SHIFTS))])
