"""Each subframe's gain search keeps to the pairs of a message bit's colour, as CNV does with the LSFs."""

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.embedding.g729.partition import colours
from stegvox.g729.frames import GA1, GA2, GB1, GB2
from stegvox.g729.restriction import Allowed, Restriction


class Gain(G729Method):
    bits_per_frame = 2
    fields: tuple[str, ...] = ("GA1", "GB1", "GA2", "GB2")
    encodes = True

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        return {
            search: Allowed.by_class(colours("G", key), bits[:, subframe], carrying)
            for subframe, search in enumerate(("G1", "G2"))
        }

    def read(self, fields: Fields, key: Key) -> Bits:
        return colours("G", key).take(16 * fields[:, [GA1, GA2]] + fields[:, [GB1, GB2]])
