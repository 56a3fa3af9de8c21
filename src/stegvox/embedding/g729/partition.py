"""The complementary-neighbour-vertices partition of the LSF codebooks (Xiao, Huang and Tang, 2008)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields
from stegvox.core.keys import Key
from stegvox.core.simd import Floats
from stegvox.embedding.embedder import Bits
from stegvox.g729.frames import FIELD_NAMES
from stegvox.g729.tables import LSF_STAGE1, LSF_STAGE2


class Forest(NamedTuple):
    """The graph that joins each codeword to its nearest neighbour. Each array is by codeword."""

    nearest: NDArray[np.intp]
    tree: NDArray[np.intp]
    side: NDArray[np.intp]  # 0 or 1, and never the same as the nearest neighbour's


def _grow(codebook: Floats) -> Forest:
    distances = np.square(codebook[:, None].astype(float) - codebook).sum(axis=2)
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    # Every walk along nearest neighbours ends up going back and forth within one mutual pair.
    end = np.arange(len(codebook))
    for _ in codebook:
        end = nearest[nearest[end]]
    root = np.minimum(end, nearest[end])
    return Forest(nearest, np.unique(root, return_inverse=True)[1], (end != root).astype(np.intp))


FORESTS = {"L1": _grow(LSF_STAGE1), "L2": _grow(LSF_STAGE2[:, :5]), "L3": _grow(LSF_STAGE2[:, 5:])}


def colours(field: str, key: Key) -> Bits:
    """The bit that each codeword stands for. The key decides which side of each tree is 0."""
    forest = FORESTS[field]
    flips = np.frombuffer(key.derive(b"partition" + field.encode(), len(forest.tree)), np.uint8) & 1
    return np.array(forest.side ^ flips[forest.tree], np.int8)


class PartitionReader:
    """The receiving half that both CNV methods share."""

    bits_per_frame = len(FORESTS)
    fields: tuple[str, ...] = tuple(FORESTS)

    def read(self, fields: Fields, key: Key) -> Bits:
        return np.stack([colours(name, key)[fields[:, FIELD_NAMES.index(name)]] for name in FORESTS], axis=1)
