"""A site's vote on a round: does the new model tell any method from its covers clearly worse than before?"""

import numpy as np
from numpy.typing import NDArray

from stegvox.data.clips import COVER, Clips
from stegvox.detect.calibration import Doubles

LogOdds = NDArray[np.float32]

_HARMLESS = 0.01  # in AUC
_STANDARD_ERRORS = 2.0


def is_worse(new: LogOdds, old: LogOdds, clips: Clips) -> bool:
    """By DeLong's paired test of each method's AUC. A drift of the threshold is for calibration to mend."""
    is_cover = ~clips.is_stego
    for method in set(clips.methods) - {COVER}:
        own = clips.methods == method
        stegos = placements(old[own], old[is_cover]) - placements(new[own], new[is_cover])
        covers = placements(old[is_cover], old[own]) - placements(new[is_cover], new[own])
        error = np.sqrt(stegos.var() / len(stegos) + covers.var() / len(covers))
        if stegos.mean() > _HARMLESS + _STANDARD_ERRORS * error:
            return True
    return False


def placements(values: LogOdds, among: LogOdds) -> Doubles:
    """For each value, the share of `among` that lies below it. Their mean is an AUC."""
    among = np.sort(among)
    return np.asarray(
        (np.searchsorted(among, values) + np.searchsorted(among, values, "right")) / (2 * len(among))
    )
