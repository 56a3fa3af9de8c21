"""CNV (Xiao, Huang and Tang, 2008) on every split of the spectrum: a wrong colour goes to its neighbour."""

import functools

import numpy as np

from stegvox.amr.spectrum import spectrum_code
from stegvox.core.frames import Fields
from stegvox.core.keys import Key
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.coders import Bits
from stegvox.g729.neighbours import Forest, grow_forest


@functools.cache
def forests(codec: str) -> dict[str, Forest]:
    return {name: grow_forest(book[:, book.any(axis=0)]) for name, book in spectrum_code(codec).books.items()}


class CnvSubstitute(AmrMethod):
    families = ("lsf", "isf")

    def read(self, fields: Fields, codec: str, key: Key) -> Bits:
        colours = []
        for column, (name, forest) in zip(spectrum_code(codec).columns, forests(codec).items(), strict=True):
            flips = key.stream(b"partition " + name.encode(), len(forest.tree)) & 1
            colours.append((forest.side ^ flips[forest.tree])[fields[:, column]])
        return np.stack(colours, axis=1).astype(np.int8)

    def write(self, fields: Fields, bits: Bits, codec: str, key: Key) -> None:
        wrong = (self.read(fields, codec, key) != bits).T
        for rows, column, forest in zip(
            wrong, spectrum_code(codec).columns, forests(codec).values(), strict=True
        ):
            fields[rows, column] = forest.nearest[fields[rows, column]]
