"""The pitch method of StegCoder (VStego800K), as inferred from its output.

Each subframe's search keeps to whole lags of one bit's parity, and to a fraction that is zero or not by a
second bit. A long first lag has no fraction, so the first subframe's second bit is filler from the key.
"""

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits
from stegvox.embedding.g729.pms import PitchModulation
from stegvox.g729.lags import lag_thirds
from stegvox.g729.restriction import FRACTIONS, Allowed, Restriction

_IS_FRACTIONAL = np.abs(FRACTIONS)


class PitchAndFraction(PitchModulation):
    bits_per_frame = 3

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        filler = key.stream(b"fractions", len(carrying)).astype(np.int8) & 1
        return {
            **super().restriction(carrying, bits, key),
            "F1": Allowed.by_class(_IS_FRACTIONAL, filler, carrying),
            "F2": Allowed.by_class(_IS_FRACTIONAL, bits[:, 2], carrying),
        }

    def read(self, fields: Fields, key: Key) -> Bits:
        return np.column_stack([super().read(fields, key), lag_thirds(fields)[:, 1] % 3 != 0])
