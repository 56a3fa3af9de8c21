"""Joye and Libert's aggregation scheme (2013), with many values packed in each plaintext.

A ciphertext is (1 + mN) H(tag, block)^s mod N^2. The parties' secrets s add up to zero and N's factors are
discarded, so only the product of every party's H^s cancels. Each s is a signed sum of numbers that the party
shares with the others in the sum, so one set of keys serves any group.
"""

import hashlib
import itertools
import math
import secrets
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.jit import THREADS
from stegvox.federate.secure.scheme import Key, Members

_BLOCKS_PER_TASK = 4


def generate(modulus_bits: int) -> bytes:
    if modulus_bits % 16 or not 256 <= modulus_bits <= 8192:
        raise StegvoxError(f"a modulus of {modulus_bits} bits is not a multiple of 16 from 256 to 8192")
    return (_prime(modulus_bits // 2) * _prime(modulus_bits // 2)).to_bytes(modulus_bits // 8)


def size(key: Key, length: int, bits: int) -> int:
    return math.ceil(length / _slots(key, bits)) * 2 * len(key.public)


def encrypt(key: Key, tag: bytes, members: Members, values: NDArray[np.int64], bits: int) -> bytes:
    modulus, square = _moduli(key)
    plaintexts = _pack(values, _slots(key, bits), bits)
    pads = _pads(key, tag, members, len(plaintexts))
    return _join(key, ((1 + m * modulus) * pad % square for m, pad in zip(plaintexts, pads, strict=True)))


def combine(key: Key, ciphertexts: Sequence[memoryview], bits: int) -> bytes:
    _, square = _moduli(key)
    total = _split(key, ciphertexts[0])
    for ciphertext in ciphertexts[1:]:
        total = [a * b % square for a, b in zip(total, _split(key, ciphertext), strict=True)]
    return _join(key, total)


def decrypt(
    key: Key, tag: bytes, members: Members, total: bytes, length: int, bits: int
) -> NDArray[np.int64] | None:
    modulus, square = _moduli(key)
    slots = _slots(key, bits)
    offset = _offset(slots, bits)
    blocks = _split(key, memoryview(total))
    plaintexts = []
    for block, pad in zip(blocks, _pads(key, tag, members, len(blocks)), strict=True):
        plaintext, remainder = divmod(block * pad % square, modulus)
        plaintexts.append(int((plaintext + offset) % modulus))
        if remainder != 1 or plaintexts[-1].bit_length() > slots * bits:
            return None
    return _unpack(plaintexts, slots, bits)[:length]


def _prime(bits: int) -> int:
    """A random prime whose top two bits are set, so that a product of two has exactly twice the bits."""
    while not gmpy2.is_prime(candidate := secrets.randbits(bits) | 3 << (bits - 2) | 1, 40):
        pass
    return candidate


def _moduli(key: Key) -> tuple[Any, Any]:
    modulus = gmpy2.mpz.from_bytes(key.public)
    return modulus, modulus * modulus


def _exponent(key: Key, tag: bytes, members: Members) -> Any:
    if key.exponent:
        return gmpy2.mpz.from_bytes(key.exponent, signed=True)
    zeros = bytes(2 * len(key.public))
    return sum(
        sign * gmpy2.mpz.from_bytes(pair.update(zeros)) for sign, pair in key.pair_streams(tag, members)
    )


def _pads(key: Key, tag: bytes, members: Members, blocks: int) -> list[Any]:
    """H(tag, block)^s for each block. This is nearly all of the work; gmpy2 does it without the GIL."""
    _, square = _moduli(key)
    exponent = _exponent(key, tag, members)

    def some_pads(first: int) -> Any:
        bases = []
        for block in range(first, min(first + _BLOCKS_PER_TASK, blocks)):
            hashed = hashlib.shake_256(b"stegvox paillier " + tag + block.to_bytes(8))
            base = gmpy2.mpz.from_bytes(hashed.digest(2 * len(key.public) + 16)) % square
            bases.append(gmpy2.invert(base, square) if exponent < 0 else base)
        return gmpy2.powmod_base_list(bases, abs(exponent), square)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(itertools.chain.from_iterable(pool.map(some_pads, range(0, blocks, _BLOCKS_PER_TASK))))


def _slots(key: Key, bits: int) -> int:
    return (8 * len(key.public) - 1) // bits


def _offset(slots: int, bits: int) -> int:
    """Half of every slot's range. Adding it turns signed slots into unsigned digits."""
    return sum(1 << (slot * bits + bits - 1) for slot in range(slots))


def _pack(values: NDArray[np.int64], slots: int, bits: int) -> list[int]:
    """Each block's sum of value * 2^(slot * bits). Signed slots need no guard bits when blocks are added."""
    digits = (np.pad(values, (0, -len(values) % slots)) + (1 << (bits - 1))).astype("<u8")
    digit_bits = np.unpackbits(digits.view(np.uint8).reshape(-1, 8), axis=1, count=bits, bitorder="little")
    blocks = np.packbits(digit_bits.reshape(-1, slots * bits), axis=1, bitorder="little")
    offset = _offset(slots, bits)
    return [int.from_bytes(block.tobytes(), "little") - offset for block in blocks]


def _unpack(plaintexts: list[int], slots: int, bits: int) -> NDArray[np.int64]:
    mask, half = (1 << bits) - 1, 1 << (bits - 1)
    shifts = range(0, slots * bits, bits)
    return np.array([(block >> shift & mask) - half for block in plaintexts for shift in shifts], np.int64)


def _join(key: Key, blocks: Iterable[Any]) -> bytes:
    return b"".join(block.to_bytes(2 * len(key.public)) for block in blocks)


def _split(key: Key, ciphertext: memoryview) -> list[Any]:
    width = 2 * len(key.public)
    return [
        gmpy2.mpz.from_bytes(bytes(ciphertext[at : at + width])) for at in range(0, len(ciphertext), width)
    ]
