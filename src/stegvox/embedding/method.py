"""What a method is: which symbols of a cover can carry, what changing each costs, and a coder.

A cover is a row of units (frames, samples or packets), each with the same number of binary symbols. The rate
and the key pick the units that carry. Encryption, framing and error correction are no method's job.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL, Bits, Coder, Costs

CoverT = TypeVar("CoverT")
StegoT = TypeVar("StegoT")

Positions = NDArray[np.int64]

_MAX_SYMBOLS = 2**27


class Change(NamedTuple):
    """One method's part in a stream: the arguments of its `embed`."""

    method: "AnyMethod"
    carrying: Mask
    bits: Bits
    key: Key


class Method(ABC, Generic[CoverT, StegoT]):
    """A subclass gives `symbols` and `embed`, and overrides whatever else does not suit it."""

    name = ""  # set by the registry
    medium = ""  # the folder whose `Medium` reads and writes its covers: "g729", "g711", "pcm" or "packets"
    coder = Coder()
    fields: tuple[str, ...] = ()  # what holds its symbols; methods that share any of them cannot be mixed
    in_order = False  # whether the units from the start carry, rather than scattered ones
    salts = False  # whether its symbols need no key, and units that do not carry stay exactly as they are

    @abstractmethod
    def symbols(self, stego: StegoT, key: Key) -> Bits:
        """(units, symbols) of 0 or 1, or NO_SYMBOL for any that cannot carry, before embedding as after."""

    @abstractmethod
    def embed(self, cover: CoverT, carrying: Mask, bits: Bits, key: Key) -> StegoT:
        """Make the symbols of the units that are `carrying` equal `bits`, which has a row for every unit."""

    def costs(self, cover: CoverT, key: Key) -> Costs | None:
        """(units, symbols): how much changing each would show. Only the trellis coder weighs them."""
        return None

    def positions(self, stego: StegoT) -> Positions | None:
        """Each unit's number as it was sent, rising, with gaps where units were lost. None if none can be."""
        return None

    def prepare(self, cover: CoverT, name: object) -> CoverT:
        """The cover as `embed` needs it. It refuses one that does not suit, calling it `name`."""
        return cover

    def cover_symbols(self, cover: CoverT, key: Key) -> Bits:
        """`symbols` before embedding. Unless the coder `needs_cover`, only the NO_SYMBOLs must be right."""
        return self.symbols(cover, key)  # type: ignore[arg-type]

    def cover_positions(self, cover: CoverT) -> Positions | None:
        """`positions` before embedding."""
        return self.positions(cover)  # type: ignore[arg-type]

    def disturbs(self, other: "AnyMethod") -> bool:
        """Whether it changes more than its own `fields`, in a way that `other` cannot bear."""
        return False

    @classmethod
    def embed_all(cls, cover: CoverT, changes: Sequence[Change]) -> StegoT:
        """Apply several methods of one medium. This way suits a medium whose stego is also a cover."""
        stego: Any = cover
        for method, *arguments in changes:
            stego = method.embed(stego, *arguments)  # type: ignore[arg-type]
        return stego  # type: ignore[no-any-return]


AnyMethod = Method[Any, Any]


def random_change(
    method: AnyMethod, cover: Any, rate: float, random: np.random.Generator, key: Key | None = None
) -> Change:
    """Random bits at `rate`, through the method's coder, under `key` or a fresh one."""
    symbols, share = method.cover_symbols(cover, key or Key(bytes(32))), method.coder.share(rate)
    units = len(symbols)
    carrying = np.arange(units) < share * units if method.in_order else random.random(units) < share
    bits = random.integers(2, size=symbols.shape, dtype=np.int8)
    key = key or Key(random.bytes(32))
    if method.coder.needs_cover or NO_SYMBOL in symbols:
        symbols = method.cover_symbols(cover, key)
        places = np.flatnonzero(carrying[:, None] & (symbols != NO_SYMBOL))
        bits = spelled(
            method,
            cover,
            symbols,
            places,
            bits.ravel()[: method.coder.capacity(len(places), rate)],
            rate,
            key,
        )
    return Change(method, carrying, bits, key)


def spelled(
    method: AnyMethod, cover: Any, symbols: Bits, places: Positions, message: Bits, rate: float, key: Key
) -> Bits:
    """`symbols`, changed at the flat indices `places` so that those, in the coder's order, give `message`."""
    costs = method.costs(cover, key) if method.coder.needs_cover else None
    places = places[method.coder.order(len(places))]
    chosen = np.ones(len(places), np.float32) if costs is None else costs.ravel()[places].astype(np.float32)
    bits = symbols.astype(np.int8).ravel()
    bits[places] = method.coder.encode(bits[places], chosen, message, rate, key)
    return bits.reshape(symbols.shape)


def check_rate(rate: float) -> None:
    if not 0 < rate <= 1:
        raise StegvoxError(
            f"the rate {rate:g} is not a share above 0 and up to 1; write 0.2 or 20% for a fifth"
        )


def check_size(name: object, symbols: int) -> None:
    """Each symbol takes about 50 bytes while it is worked on."""
    if symbols > _MAX_SYMBOLS:
        raise StegvoxError(
            f"{name}: has more than {_MAX_SYMBOLS:,} samples or bits that could carry; split it"
        )
