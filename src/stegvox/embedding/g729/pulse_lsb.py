"""The fixed-codebook search keeps each pulse to the positions whose index ends in a message bit."""

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.excitation import PULSES, TRACKS
from stegvox.g729.frames import C1, C2
from stegvox.g729.restriction import FREE, Allowed, Restriction
from stegvox.g729.tables import SUBFRAME

_STEP, _TRACK = np.divmod(np.arange(SUBFRAME), TRACKS)
_PULSE = np.minimum(_TRACK, PULSES - 1)
_LOWEST_BIT = np.where(_TRACK < 3, _STEP % 2, _TRACK - 3)  # the fourth pulse's says which of its two tracks
_POSITIONS_BY_NIBBLE = (np.arange(2**PULSES)[:, None] >> _PULSE & 1) == _LOWEST_BIT


class PulseLsb(G729Method):
    bits_per_frame = 2 * PULSES
    fields: tuple[str, ...] = ("C1", "C2")
    encodes = True

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        nibbles = bits.reshape(-1, 2, PULSES) @ (1 << np.arange(PULSES))
        return {
            name: Allowed(_POSITIONS_BY_NIBBLE, np.where(carrying, nibbles[:, subframe], FREE))
            for subframe, name in enumerate(self.fields)
        }

    def read(self, fields: Fields, key: Key) -> Bits:
        bits = fields[:, [C1, C2], None] >> 3 * np.arange(PULSES) & 1
        return np.array(bits.reshape(-1, self.bits_per_frame), np.int8)
