"""The fixed-codebook search gives each subframe's first pulse the sign of a message bit."""

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.frames import S1, S2
from stegvox.g729.restriction import FREE, SEARCH_SIZES, Allowed, Restriction

_OPTIONS = np.arange(SEARCH_SIZES["S1"])
_SIGNS_BY_BIT = np.arange(2)[:, None] != 1 - _OPTIONS


class Sign(G729Method):
    bits_per_frame = 2
    fields: tuple[str, ...] = ("S1", "S2")
    encodes = True

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        return {
            name: Allowed(_SIGNS_BY_BIT, np.where(carrying, bits[:, subframe], FREE))
            for subframe, name in enumerate(self.fields)
        }

    def read(self, fields: Fields, key: Key) -> Bits:
        return np.array(fields[:, [S1, S2]] & 1, np.int8)
