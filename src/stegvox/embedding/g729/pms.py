"""Pitch modulation (Huang, Liu, Tang and Bai, 2012): each subframe's whole lag has the parity of a bit."""

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.lags import whole_lags
from stegvox.g729.restriction import SEARCH_SIZES, Allowed, Restriction

_PARITY = np.arange(SEARCH_SIZES["P1"]) % 2


class PitchModulation(G729Method):
    bits_per_frame = 2
    fields: tuple[str, ...] = ("P1", "P2")
    encodes = True

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        return {
            name: Allowed.by_class(_PARITY, bits[:, column], carrying)
            for column, name in enumerate(self.fields)
        }

    def read(self, fields: Fields, key: Key) -> Bits:
        return (whole_lags(fields) % 2).astype(np.int8)
