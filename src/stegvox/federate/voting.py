"""A site's vote on a round: does the new model tell any method from its covers clearly worse than before?"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from stegvox.data.clips import COVER, Clips
from stegvox.detect.calibration import Doubles

LogOdds = NDArray[np.float32]

_HARMLESS = 0.01  # in AUC
_STANDARD_ERRORS, _FEW_METHODS = 2.0, 4


def is_worse(new: LogOdds, old: LogOdds, clips: Clips) -> bool:
    """By DeLong's paired test of each method's AUC. A drift of the threshold is for calibration to mend."""
    is_cover, methods, normal = ~clips.is_stego, set(clips.methods) - {COVER}, NormalDist()
    # With many methods, one would always look worse by chance.
    errors = -normal.inv_cdf(normal.cdf(-_STANDARD_ERRORS) * _FEW_METHODS / max(len(methods), _FEW_METHODS))
    for method in methods:
        own = clips.methods == method
        stegos = placements(old[own], old[is_cover]) - placements(new[own], new[is_cover])
        covers = placements(old[is_cover], old[own]) - placements(new[is_cover], new[own])
        error = np.sqrt(stegos.var() / len(stegos) + covers.var() / len(covers))
        if stegos.mean() > _HARMLESS + errors * error:
            return True
    return False


def placements(values: LogOdds, among: LogOdds) -> Doubles:
    """For each value, the share of `among` that lies below it. Their mean is an AUC."""
    among = np.sort(among)
    return np.asarray(
        (np.searchsorted(among, values) + np.searchsorted(among, values, "right")) / (2 * len(among))
    )
