"""Coders: which of a run of binary symbols to change, so that the run spells a message."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.core.keys import Key

Bits = NDArray[np.int8]
Costs = NDArray[np.float32]

NO_SYMBOL = -1  # in place of a bit: this symbol cannot carry, or never arrived


class Coder:
    """The direct coder, in which each symbol is a message bit, and the base of the others."""

    needs_cover = False  # whether `encode` looks at the symbols as they are, and at their costs

    def share(self, rate: float) -> float:
        """The share of the cover's units that it takes at this rate."""
        return rate

    def capacity(self, symbols: int, rate: float) -> int:
        return symbols

    def order(self, symbols: int) -> slice | NDArray[np.int64]:
        """The order in which it is best given a cover's symbols."""
        return slice(None)

    def encode(self, symbols: Bits, costs: Costs, message: Bits, rate: float, key: Key) -> Bits:
        """The symbols, changed as cheaply as it can so that they decode to `capacity` bits of `message`."""
        return message

    def decode(self, symbols: Bits, rate: float, key: Key) -> Bits:
        """The message, with NO_SYMBOL for each bit that depends on a missing symbol."""
        return symbols


@dataclass(frozen=True)
class Hamming(Coder):
    """Matrix embedding (Crandall, 1998): 2 ** bits - 1 symbols hold `bits` bits, for at most one change."""

    bits: int
    needs_cover = True

    @property
    def _checks(self) -> NDArray[np.int64]:
        return np.arange(1, 2**self.bits)[:, None] >> np.arange(self.bits) & 1

    def capacity(self, symbols: int, rate: float) -> int:
        return symbols // len(self._checks) * self.bits

    def encode(self, symbols: Bits, costs: Costs, message: Bits, rate: float, key: Key) -> Bits:
        changed = symbols.clip(0)
        wrong = (self.decode(changed, rate, key) ^ message).reshape(-1, self.bits)
        places = wrong @ (1 << np.arange(self.bits))
        groups = np.flatnonzero(places)
        changed[groups * len(self._checks) + places[groups] - 1] ^= 1
        return changed

    def decode(self, symbols: Bits, rate: float, key: Key) -> Bits:
        size = len(self._checks)
        groups = symbols[: len(symbols) // size * size].reshape(-1, size)
        syndromes = np.where((groups < 0) @ self._checks, NO_SYMBOL, groups @ self._checks & 1)
        return syndromes.astype(np.int8).ravel()


@dataclass(frozen=True)
class Trellis(Coder):
    """A syndrome-trellis code (Filler, Judas and Fridrich, 2011): close to the cheapest changes of all.

    The rate is in message bits for each symbol of the cover, and the code chooses among all of them.
    """

    needs_cover = True
    _MOST_SYMBOLS_A_BIT = 32  # more choice than this gains little and costs time

    def share(self, rate: float) -> float:
        return min(1, rate * self._MOST_SYMBOLS_A_BIT)

    def capacity(self, symbols: int, rate: float) -> int:
        return symbols * self._step(rate) >> 16

    def order(self, symbols: int) -> NDArray[np.int64]:
        """In strides of the golden section, so that every message bit has cheap symbols within reach."""
        stride = symbols * 618_034 // 1_000_000 + 1
        while math.gcd(stride, max(symbols, 1)) > 1:
            stride += 1
        return np.arange(symbols) * stride % max(symbols, 1)

    def encode(self, symbols: Bits, costs: Costs, message: Bits, rate: float, key: Key) -> Bits:
        from stegvox.embedding import trellis

        columns = key.stream(b"trellis", len(symbols))
        return trellis.cheapest(symbols, costs, message, columns, self._step(rate))

    def decode(self, symbols: Bits, rate: float, key: Key) -> Bits:
        from stegvox.embedding import trellis

        return trellis.syndrome(symbols, key.stream(b"trellis", len(symbols)), self._step(rate))

    def _step(self, rate: float) -> int:
        """Message bits for each symbol taken, in 65,536ths."""
        return round(rate / self.share(rate) * 2**16)
