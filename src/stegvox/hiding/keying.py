"""What a key decides for a modem: the bits that spell a header, and every dither.

The passphrase's key hides the header, which holds a fresh nonce. The nonce gives the carrier a key of its
own, whose dithers are a one-time pad for the symbols.
"""

import hashlib
import hmac
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.core.keys import Key, Passphrase
from stegvox.hiding.header import BYTES, Header
from stegvox.hiding.transforms import pattern, uniform

Bits = NDArray[np.uint8]
RandomBytes = Callable[[int], bytes]
Own = TypeVar("Own", covariant=True)

_NONCE_BYTES, _TAG_BYTES = 8, 8


@dataclass(frozen=True)
class Sealed(Generic[Own]):
    """A header, the bits that spell it, and the keying of this one carrier."""

    header: Header
    bits: Bits
    own: Own


class Keying(Protocol):
    @property
    def version(self) -> int: ...

    @property
    def header_bits(self) -> int: ...

    def pattern(self, name: str, count: int, block: int = 0) -> Samples:
        """`count` numbers uniform in (-1, 1). A longer result starts with the shorter one."""

    def seal(self, header: Header, random_bytes: RandomBytes) -> Sealed[Self]: ...

    def open(self, bits: NDArray[np.bool_]) -> Sealed[Self] | None:
        """None unless the bits are a whole, sound header under this keying."""


class Unkeyed:
    """Version 1, which `paper` still writes: a CRC, and the same public dither in every block."""

    version, header_bits = 1, 8 * (BYTES + 4)

    def pattern(self, name: str, count: int, block: int = 0) -> Samples:
        return pattern(name, count)

    def seal(self, header: Header, random_bytes: RandomBytes) -> Sealed[Self]:
        body = header.to_bytes(self.version)
        return Sealed(header, _bits(body + zlib.crc32(body).to_bytes(4)), self)

    def open(self, bits: NDArray[np.bool_]) -> Sealed[Self] | None:
        packed = np.packbits(bits).tobytes()
        if zlib.crc32(packed[:BYTES]).to_bytes(4) != packed[BYTES:]:
            return None
        header = Header.from_bytes(packed[:BYTES])
        return Sealed(header, _bits(packed), self) if header else None


@dataclass(frozen=True)
class Keyed:
    """Version 2. The header is a nonce, then the fields under AES-CTR, then a tag over them by HMAC."""

    key: Key
    version, header_bits = 2, 8 * (_NONCE_BYTES + BYTES + _TAG_BYTES)

    @classmethod
    def of(cls, passphrase: Passphrase | None, salt: bytes = b"") -> Self:
        """Without a passphrase the key is public, so the carrier is open to anyone."""
        if passphrase is None:
            return cls(Key(hashlib.sha256(b"stegvox open carrier" + salt).digest()))
        return cls(Key.from_passphrase(passphrase, salt).child(b"carrier"))

    def pattern(self, name: str, count: int, block: int = 0) -> Samples:
        return uniform(self.key.stream(f"{name} {block}".encode(), 2 * count).tobytes())

    def seal(self, header: Header, random_bytes: RandomBytes) -> Sealed[Self]:
        own = self._own(nonce := random_bytes(_NONCE_BYTES))
        hidden = own._crypt(header.to_bytes())
        return Sealed(header, _bits(nonce + hidden + own._tag(hidden)), own)

    def open(self, bits: NDArray[np.bool_]) -> Sealed[Self] | None:
        packed = np.packbits(bits).tobytes()
        own, hidden = self._own(packed[:_NONCE_BYTES]), packed[_NONCE_BYTES:-_TAG_BYTES]
        if not hmac.compare_digest(own._tag(hidden), packed[-_TAG_BYTES:]):
            return None
        header = Header.from_bytes(own._crypt(hidden))
        return Sealed(header, _bits(packed), own) if header else None

    def _own(self, nonce: bytes) -> Self:
        return type(self)(self.key.child(b"nonce " + nonce))

    def _crypt(self, fields: bytes) -> bytes:
        return (np.frombuffer(fields, np.uint8) ^ self.key.stream(b"header", BYTES)).tobytes()

    def _tag(self, hidden: bytes) -> bytes:
        return hmac.digest(self.key.child(b"tag").secret, hidden, "sha256")[:_TAG_BYTES]


def _bits(packed: bytes) -> Bits:
    return np.unpackbits(np.frombuffer(packed, np.uint8))
