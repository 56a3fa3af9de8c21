"""The complementary-neighbour-vertices graphs of the codebooks (Xiao, Huang and Tang, 2008)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.simd import Floats
from stegvox.g729.gain_search import CORRECTION_DECIBELS, PITCH_GAINS
from stegvox.g729.tables import LSF_STAGE1, LSF_STAGE2


class Forest(NamedTuple):
    """The graph that joins each codeword to its nearest neighbour. Each array is by codeword."""

    nearest: NDArray[np.intp]
    tree: NDArray[np.intp]
    side: NDArray[np.intp]  # 0 or 1, and never the same as the nearest neighbour's


def grow_forest(codebook: Floats) -> Forest:
    distances = np.square(codebook[:, None].astype(float) - codebook).sum(axis=2)
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    # Every walk along nearest neighbours ends up going back and forth within one mutual pair.
    end = np.arange(len(codebook))
    for _ in codebook:
        end = nearest[nearest[end]]
    root = np.minimum(end, nearest[end])
    return Forest(nearest, np.unique(root, return_inverse=True)[1], (end != root).astype(np.intp))


FORESTS = {
    "L1": grow_forest(LSF_STAGE1),
    "L2": grow_forest(LSF_STAGE2[:, :5]),
    "L3": grow_forest(LSF_STAGE2[:, 5:]),
}
# By 16 GA + GB. A step of 0.05 in the pitch gain counts as much as 1 dB in the other.
GAIN_FOREST = grow_forest(np.stack([20 * PITCH_GAINS, CORRECTION_DECIBELS], axis=1))
