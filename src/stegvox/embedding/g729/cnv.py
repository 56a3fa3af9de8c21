"""CNV-QIM (Xiao, Huang and Tang, 2008): the LSF searches keep to the codewords of the message's colour."""

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.embedder import Bits
from stegvox.embedding.g729.partition import PartitionReader, colours
from stegvox.g729.restriction import Allowed, Restriction


class Cnv(PartitionReader):
    encodes = True

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction:
        return {
            name: Allowed.by_class(colours(name, key), bits[:, column], carrying)
            for column, name in enumerate(self.fields)
        }
