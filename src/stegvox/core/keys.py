"""A stego key, and everything that it decides."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Mask


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def from_passphrase(cls, passphrase: str | bytes) -> Self:
        """The salt is fixed because the key must find the carrying frames before any bit can be read."""
        if not passphrase:
            raise StegvoxError("the key is empty")
        material = passphrase.encode(errors="surrogateescape") if isinstance(passphrase, str) else passphrase
        return cls(Scrypt(b"stegvox stego key", length=32, n=2**15, r=8, p=1).derive(material))

    def derive(self, purpose: bytes, size: int) -> bytes:
        """`size` pseudo-random bytes for one purpose. A longer result starts with the shorter one."""
        return hashlib.shake_256(HKDFExpand(hashes.SHA256(), 32, purpose).derive(self.secret)).digest(size)

    def carrying_frames(self, frames: int, rate: float) -> Mask:
        """Which speech frames carry bits: each with probability `rate`, whatever the stream's length."""
        draws = np.frombuffer(self.derive(b"frames", 4 * frames), "<u4")
        return np.asarray(draws / 2**32 < rate)
