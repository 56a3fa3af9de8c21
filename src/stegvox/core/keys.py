"""A stego key, and everything that it decides."""

import codecs
import functools
import hashlib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, Literal, Self

import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Bytes

Passphrase = str | bytes

_SALT = b"stegvox stego key"
_COST, _COST_OF_VERSION_1 = 2**17, 2**15  # scrypt's N
_FORMS_OF_VERSION_1: Final = (None, "NFC", "NFD")


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def from_passphrase(cls, passphrase: Passphrase, salt: bytes = b"") -> Self:
        """The same key however the text was composed (NFKC). Give a `salt` wherever one can be read first."""
        return cls(_stretch(_spelling(passphrase, "NFKC"), _SALT + salt, _COST))

    @classmethod
    def of_version_1(cls, passphrase: Passphrase) -> Iterator[Self]:
        """Version 1 took the bytes as they were typed, so each likely spelling gives a key."""
        for spelling in dict.fromkeys(_spelling(passphrase, form) for form in _FORMS_OF_VERSION_1):
            yield cls(_stretch(spelling, _SALT, _COST_OF_VERSION_1))

    def derive(self, purpose: bytes, size: int) -> bytes:
        """`size` pseudo-random bytes for one purpose. A longer result starts with the shorter one."""
        return hashlib.shake_256(self.child(purpose).secret).digest(size)

    def child(self, purpose: bytes) -> Self:
        """An independent key for one purpose."""
        return type(self)(HKDFExpand(hashes.SHA256(), 32, purpose).derive(self.secret))

    def stream(self, purpose: bytes, size: int) -> Bytes:
        """Like `derive`, by AES-256-CTR, which is ten times as fast on long results."""
        cipher = Cipher(algorithms.AES(self.child(purpose).secret), modes.CTR(bytes(16)))
        return np.frombuffer(cipher.encryptor().update(bytes(size)), np.uint8)


def _spelling(passphrase: Passphrase, form: Literal["NFC", "NFD", "NFKC"] | None) -> bytes:
    """Bytes that are not UTF-8, as in a random key file, stay as they are."""
    if not passphrase:
        raise StegvoxError("the key is empty")
    typed = passphrase.encode(errors="surrogateescape") if isinstance(passphrase, str) else passphrase
    try:
        text = typed.decode("utf-16" if typed.startswith(codecs.BOM_UTF16_LE) else "utf-8")
    except UnicodeDecodeError:
        return typed
    if typed.startswith(codecs.BOM_UTF16_LE):  # a key file as Windows PowerShell writes it
        text = text.rstrip("\r\n")
    return unicodedata.normalize(form, text).encode() if form else typed


@functools.lru_cache(maxsize=8)  # a program that uses one key on many files pays once
def _stretch(material: bytes, salt: bytes, cost: int) -> bytes:
    return Scrypt(salt, length=32, n=cost, r=8, p=1).derive(material)
