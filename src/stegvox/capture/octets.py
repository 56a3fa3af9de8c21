"""Reading a field from many places in a block of bytes at once."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stegvox.core.arrays import at_every_byte
from stegvox.core.arrays import spans as spans
from stegvox.core.frames import Bytes

Integers = NDArray[np.int64]
Table = NDArray[np.void]

_PADDING = bytes(80)


class Octets:
    """A block of a capture. Reading past its end gives zeros, so a false length cannot raise."""

    def __init__(self, *parts: bytes) -> None:
        self.content = b"".join([*parts, _PADDING])
        self.size = len(self.content) - len(_PADDING)

    def gather(self, places: Integers, dtype: DTypeLike) -> NDArray[Any]:
        """The value of this type, of up to 64 bytes, that starts at each place."""
        return at_every_byte(self.content, dtype)[np.minimum(places, self.size)]

    def number(self, places: Integers, size: int = 1, order: str = ">") -> Integers:
        """The unsigned integer of `size` bytes at each place."""
        return self.gather(places, f"{order}u{size}").astype(np.int64)

    def rows(self, places: Integers, width: int) -> Bytes:
        """(places, width): the bytes from each place on, which must all lie in the block."""
        if not len(places):
            return np.zeros((0, width), np.uint8)
        return at_every_byte(self.content, f"V{width}")[places].view(np.uint8).reshape(-1, width)

    def join(self, starts: Integers, sizes: NDArray[np.integer[Any]]) -> Bytes:
        """These stretches, one after another."""
        ends = np.cumsum(sizes, dtype=np.int64)
        joined = np.empty(ends[-1] if len(ends) else 0, np.uint8)
        self.copy(starts, sizes, joined, ends - sizes)
        return joined

    def copy(
        self, starts: Integers, sizes: NDArray[np.integer[Any]], target: Bytes, places: Integers
    ) -> None:
        """Copy stretches to their `places` in `target`, all those of one size together."""
        order = np.argsort(sizes, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
            if len(alike) and (size := sizes[alike[0]]):
                at_every_byte(target, f"V{size}")[places[alike]] = at_every_byte(self.content, f"V{size}")[
                    starts[alike]
                ]


def join_tables(tables: list[Table]) -> Table:
    """As plain bytes: NumPy would copy a structured array field by field."""
    joined: Table = np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)
    return joined
