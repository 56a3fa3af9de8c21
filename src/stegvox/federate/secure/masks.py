"""Pairwise masks, after Bonawitz et al. (2017), with the pairs' secrets dealt by the authority.

Each pair of parties expands its secret and the tag into a stream; one adds it and the other subtracts it. The
coordinator is a party too, so the sum needs its key, as the paper's Dec does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.federate.secure.scheme import Key, Members

_CHECK_WORDS = 4  # zeros after the values; they come back as zeros only if every mask cancelled


def generate(modulus_bits: int) -> bytes:
    return b""


def size(key: Key, length: int, bits: int) -> int:
    return (length + _CHECK_WORDS) * _word(bits).itemsize


def encrypt(key: Key, tag: bytes, members: Members, values: NDArray[np.int64], bits: int) -> bytes:
    words = np.zeros(len(values) + _CHECK_WORDS, _word(bits))
    words[: len(values)] = values
    return _add_masks(words, key, tag, members).tobytes()


def combine(key: Key, ciphertexts: Sequence[memoryview], bits: int) -> bytes:
    total = np.frombuffer(ciphertexts[0], _word(bits)).copy()
    for ciphertext in ciphertexts[1:]:
        total += np.frombuffer(ciphertext, total.dtype)
    return total.tobytes()


def decrypt(
    key: Key, tag: bytes, members: Members, total: bytes, length: int, bits: int
) -> NDArray[np.int64] | None:
    words = _add_masks(np.frombuffer(total, _word(bits)).copy(), key, tag, members)
    return None if words[length:].any() else words[:length].astype(np.int64)


def _word(bits: int) -> np.dtype[Any]:
    """Sums of these wrap around, which is the modular arithmetic that the masks need."""
    return np.dtype("<i4" if bits <= 32 else "<i8")


def _add_masks(words: NDArray[Any], key: Key, tag: bytes, members: Members) -> NDArray[Any]:
    zeros = bytes(words.nbytes)
    stream = bytearray(words.nbytes + 15)  # the cipher wants a block to spare
    mask = np.frombuffer(stream, words.dtype, len(words))
    for sign, pair in key.pair_streams(tag, members):
        pair.update_into(zeros, stream)
        (np.add if sign > 0 else np.subtract)(words, mask, out=words)
    return words
