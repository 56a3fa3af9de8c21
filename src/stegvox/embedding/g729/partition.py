"""A keyed colouring in which no codeword has its nearest neighbour's colour (Xiao, Huang and Tang, 2008)."""

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.frames import FIELD_NAMES
from stegvox.g729.neighbours import FORESTS, GAIN_FOREST


def colours(field: str, key: Key) -> Bits:
    """The bit that each codeword of L1, L2, L3 or G, the gains, stands for.

    The key decides which side of each tree is 0.
    """
    forest = GAIN_FOREST if field == "G" else FORESTS[field]
    flips = np.frombuffer(key.derive(b"partition" + field.encode(), len(forest.tree)), np.uint8) & 1
    return np.array(forest.side ^ flips[forest.tree], np.int8)


class PartitionReader(G729Method):
    """The receiving half that the CNV methods share."""

    bits_per_frame = len(FORESTS)
    fields: tuple[str, ...] = tuple(FORESTS)

    def read(self, fields: Fields, key: Key) -> Bits:
        return np.stack([colours(name, key)[fields[:, FIELD_NAMES.index(name)]] for name in FORESTS], axis=1)
