"""Pitch lags and their indices (3.7.2, 4.1.3). A lag is a whole part and a fraction of -1, 0 or 1 thirds."""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields
from stegvox.g729.frames import P1, P2
from stegvox.g729.tables import MAX_LAG, MIN_LAG

LAST_FRACTIONAL_LAG = 84  # of the first subframe
RELATIVE_LAGS = 10  # how many whole lags the second subframe searches

_FIRST_INDEX, _SECOND_INDEX = np.arange(256), np.arange(32)

# By P1: the first subframe's lag in thirds of a sample.
FIRST_LAG_THIRDS = np.where(_FIRST_INDEX < 197, _FIRST_INDEX + 58, 3 * (_FIRST_INDEX - 112))
# By the first subframe's whole lag: the lowest whole lag that the second searches.
RELATIVE_START = np.clip(np.arange(MAX_LAG + 1) - 5, MIN_LAG, MAX_LAG + 1 - RELATIVE_LAGS)
# By P1 and P2: the second subframe's lag in thirds.
SECOND_LAG_THIRDS = 3 * RELATIVE_START[(FIRST_LAG_THIRDS + 1) // 3, None] + _SECOND_INDEX - 2


def lag_thirds(fields: Fields) -> NDArray[np.int64]:
    """(frames, 2): each subframe's lag in thirds of a sample."""
    return np.stack(
        [FIRST_LAG_THIRDS[fields[:, P1]], SECOND_LAG_THIRDS[fields[:, P1], fields[:, P2]]], axis=1
    )


def whole_lags(fields: Fields) -> NDArray[np.int64]:
    return (lag_thirds(fields) + 1) // 3
