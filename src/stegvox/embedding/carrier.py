"""One method's symbols in one stream, and the key's choice among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.core.keys import Key, Passphrase
from stegvox.embedding.coders import Bits
from stegvox.embedding.method import AnyMethod, Positions

# A message's rate is one of these, so that the receiver can try them all: two digits, from 1 down to 0.00001.
RATES = (1.0, *(digits / 10**places for places in range(2, 7) for digits in range(99, 9, -1)))

_SALT_UNITS = 256


def nearest_rate(rate: float) -> float:
    return min(RATES, key=lambda each: abs(each - rate))


def method_key(key: Key, method: AnyMethod) -> Key:
    return key.child(b"method " + method.name.encode())


@dataclass(frozen=True, eq=False)
class Carrier:
    """`key` is the method's own. The `reserved` units hold the salt, and never carry."""

    method: AnyMethod
    source: Any  # the cover or the stego
    symbols: Bits
    message_key: Key
    key: Key
    reserved: Positions

    @classmethod
    def of(
        cls, method: AnyMethod, source: Any, passphrase: Passphrase, *, is_cover: bool, salted: bool
    ) -> Self:
        """The salt is what some evenly spaced units hold by nature, so it changes nothing."""
        read = method.cover_symbols if is_cover else method.symbols
        reserved, salt, symbols = np.zeros(0, np.int64), b"", None
        if salted and method.salts:
            symbols = read(source, Key(bytes(32)))
            if len(symbols) >= 16 * _SALT_UNITS:
                reserved = (2 * np.arange(_SALT_UNITS) + 1) * len(symbols) // (2 * _SALT_UNITS)
                salt = symbols[reserved].tobytes()
        message_key = Key.from_passphrase(passphrase, salt)
        key = method_key(message_key, method)
        return cls(
            method, source, read(source, key) if symbols is None else symbols, message_key, key, reserved
        )

    @property
    def width(self) -> int:
        return int(self.symbols.shape[1])

    def draws(self, units: int) -> NDArray[np.uint32]:
        """A unit carries at any share above its draw, in units of 2 ** -32."""
        return self.key.stream(b"units", 4 * units).view("<u4")

    @cached_property
    def own_draws(self) -> NDArray[np.uint32]:
        return self.draws(len(self.symbols))


def below(draws: NDArray[np.uint32], share: float) -> Mask:
    return draws <= np.uint32(round(share * 2**32) - 1)
