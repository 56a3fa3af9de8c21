"""Methods in which a frame's L1, L2 and L3 together have a label, and at most one index changes to set it."""

from abc import abstractmethod

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.embedding.g729.partition import colours
from stegvox.g729.frames import L1, L3
from stegvox.g729.lsf_search import STARTS
from stegvox.g729.neighbours import FORESTS
from stegvox.g729.restriction import LABEL, LSF_CODEWORDS, Allowed, Restriction


class _Labelled(G729Method):
    fields: tuple[str, ...] = tuple(FORESTS)
    encodes = True

    @abstractmethod
    def labels(self, key: Key) -> Bits:
        """Of each codeword of the three codebooks in turn. A frame's label is the XOR of its three."""

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        return {LABEL: Allowed.by_label(self.labels(key), bits @ (1 << np.arange(bits.shape[1])), carrying)}

    def read(self, fields: Fields, key: Key) -> Bits:
        labels = np.bitwise_xor.reduce(self.labels(key)[fields[:, L1 : L3 + 1] + STARTS[:3]], axis=1)
        return np.array(labels[:, None] >> np.arange(self.bits_per_frame) & 1, np.int8)


class CnvMatrix(_Labelled):
    """After Tian, Liu and Li: the label is the Hamming syndrome of CNV's three colours.

    The code is applied inside the quantiser, since each change moves the next frames' targets.
    """

    bits_per_frame = 2

    def labels(self, key: Key) -> Bits:
        return np.concatenate([check * colours(name, key) for check, name in enumerate(self.fields, 1)])


class NearestProjection(_Labelled):
    """After Liu, Li and Wang: the key deals each codebook evenly into eight labels."""

    bits_per_frame = 3

    def labels(self, key: Key) -> Bits:
        draws = np.frombuffer(key.derive(b"labels", 4 * LSF_CODEWORDS), "<u4")
        ranks = [part.argsort(kind="stable") for part in np.split(draws, STARTS[1:3])]
        return np.array(np.concatenate(ranks) % 2**self.bits_per_frame, np.int8)
