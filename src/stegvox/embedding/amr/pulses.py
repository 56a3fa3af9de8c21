"""Bits in a function of each track's pulse places. Where it is wrong, one pulse moves."""

import numpy as np

from stegvox.amr.pulses import pulse_code
from stegvox.core.frames import Fields
from stegvox.core.keys import Key
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.coders import Bits


class PulseXor(AmrMethod):
    """After Geiser and Vary: the XOR of the coded places, mod 4, carries two bits."""

    families = ("pulse", "pulses")
    shifts = np.arange(2, dtype=np.uint8)

    def read(self, fields: Fields, codec: str, key: Key) -> Bits:
        bits = pulse_code(codec).combined_places(fields)[..., None] >> self.shifts & 1
        return bits.reshape(len(fields), np.prod(bits.shape[1:])).astype(np.int8)

    def write(self, fields: Fields, bits: Bits, codec: str, key: Key) -> None:
        low = pulse_code(codec).low
        wrong = (self.read(fields, codec, key) ^ bits).reshape(len(fields), *low.shape, -1)
        fields[:, low] ^= (wrong << self.shifts).sum(axis=-1, dtype=np.int16)


class PulseSum(PulseXor):
    """After Miao: the sum of the coded places, mod 2, carries a bit."""

    shifts = np.arange(1, dtype=np.uint8)
