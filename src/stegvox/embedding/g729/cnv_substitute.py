"""CNV on a finished stream: an index of the wrong colour gives way to its nearest neighbour."""

from dataclasses import replace

import numpy as np

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import Bits
from stegvox.embedding.g729.partition import PartitionReader
from stegvox.g729.frames import FIELD_NAMES, Stream
from stegvox.g729.neighbours import FORESTS


class CnvSubstitute(PartitionReader):
    encodes = False

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        fields = cover.stream.fields.copy()
        rows = np.flatnonzero(cover.stream.is_speech)[carrying]
        wrong = self.read(fields[rows], key) != bits[carrying]
        for changed, (name, forest) in zip(wrong.T, FORESTS.items(), strict=True):
            indices = fields[:, FIELD_NAMES.index(name)]
            indices[rows[changed]] = forest.nearest[indices[rows[changed]]]
        return replace(cover.stream, fields=fields)
