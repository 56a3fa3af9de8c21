"""Pairwise masks, after Bonawitz et al. (2017), with the pairs' secrets dealt by the authority.

Each pair of parties expands its secret and the tag into a stream; one adds it and the other subtracts it. The
coordinator is a party too, so the sum needs its key, as the paper's Dec does.
"""

import itertools
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from stegvox.federate.secure.scheme import Key

_SECRET_BYTES = 32
_CHECK_WORDS = 4  # zeros after the values; they come back as zeros only if every mask cancelled


def generate(sites: int, modulus_bits: int) -> tuple[bytes, list[bytes]]:
    held = [b""] * (sites + 1)
    for pair in itertools.combinations(range(sites + 1), 2):
        secret = secrets.token_bytes(_SECRET_BYTES)
        for party in pair:
            held[party] += secret  # in the order of the other parties
    return b"", held


def size(key: Key, length: int, bits: int) -> int:
    return (length + _CHECK_WORDS) * _word(bits).itemsize


def encrypt(key: Key, tag: bytes, values: NDArray[np.int64], bits: int) -> bytes:
    words = np.zeros(len(values) + _CHECK_WORDS, _word(bits))
    words[: len(values)] = values
    return _add_masks(words, key, tag).tobytes()


def combine(key: Key, ciphertexts: Sequence[memoryview], bits: int) -> bytes:
    total = np.frombuffer(ciphertexts[0], _word(bits)).copy()
    for ciphertext in ciphertexts[1:]:
        total += np.frombuffer(ciphertext, total.dtype)
    return total.tobytes()


def decrypt(key: Key, tag: bytes, total: bytes, length: int, bits: int) -> NDArray[np.int64] | None:
    words = _add_masks(np.frombuffer(total, _word(bits)).copy(), key, tag)
    return None if words[length:].any() else words[:length].astype(np.int64)


def _word(bits: int) -> np.dtype[Any]:
    """Sums of these wrap around, which is the modular arithmetic that the masks need."""
    return np.dtype("<i4" if bits <= 32 else "<i8")


def _add_masks(words: NDArray[Any], key: Key, tag: bytes) -> NDArray[Any]:
    zeros = bytes(words.nbytes)
    stream = bytearray(words.nbytes + 15)  # the cipher wants a block to spare
    mask = np.frombuffer(stream, words.dtype, len(words))
    for other in range(key.sites):
        secret = key.secret[other * _SECRET_BYTES : (other + 1) * _SECRET_BYTES]
        stream_key = HKDF(SHA256(), 32, salt=None, info=b"stegvox masks " + tag).derive(secret)
        Cipher(algorithms.AES(stream_key), modes.CTR(bytes(16))).encryptor().update_into(zeros, stream)
        (np.subtract if other < key.party else np.add)(words, mask, out=words)
    return words
