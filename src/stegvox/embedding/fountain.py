"""A random linear fountain code over GF(2): any set of its bits a little larger than the message restores it.

The message is dealt byte by byte into a power of two of blocks, of at most 512 bits each. Bit j of a carrier
is the parity of a pseudo-random subset of block j. A block is padded with zeros, so its length need not be
known.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.core.jit import kernel, step
from stegvox.embedding.coders import Bits

Words = NDArray[np.uint64]
Slots = NDArray[np.int64]

_WORDS = 8
_BLOCK_BYTES, _BLOCK_BITS = 8 * _WORDS, 64 * _WORDS
_SPARE_CHECKS = 24  # bits that must agree with a solved block

_GOLDEN, _MIX, _REMIX = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_LOWEST_BIT = np.argsort((np.uint64(1) << np.arange(64, dtype=np.uint64)) * _DE_BRUIJN >> np.uint64(58))


def encode(message: bytes, slots: Slots, seed: np.uint64) -> Bits:
    """The bit for each of a carrier's `slots`."""
    blocks = 1 << ((len(message) - 1) // _BLOCK_BYTES).bit_length()
    dealt = np.frombuffer(message.ljust(blocks * _BLOCK_BYTES, b"\0"), np.uint8).reshape(-1, blocks).T
    return _parities(dealt.copy().view("<u8"), slots, seed)


def decode(bits: Bits, slots: Slots, seeds: Words) -> Iterator[bytes]:
    """The padded message for each number of blocks that fits the bits. Only a tag can tell which is right."""
    for power in range((2 * len(bits) // _BLOCK_BITS).bit_length() or 1):
        blocks = np.zeros((1 << power, _WORDS), np.uint64)
        if _solve(bits, slots, seeds, np.flatnonzero(slots % len(blocks) == 0), blocks[:1]):
            order = np.argsort((slots % len(blocks)).astype(np.uint32), kind="stable")
            if len(blocks) == 1 or _solve_all(bits, slots, seeds, order, blocks):
                yield blocks.astype("<u8").view(np.uint8).T.tobytes()


def _solve_all(bits: Bits, slots: Slots, seeds: Words, order: Slots, blocks: Words) -> bool:
    ends = np.bincount(slots % len(blocks), minlength=len(blocks)).cumsum()
    return all(
        _solve(bits, slots, seeds, own, blocks[at : at + 1])
        for at, own in enumerate(np.split(order, ends[:-1]))
    )


@step
def _subset(seed: np.uint64, slot: int, word: int) -> np.uint64:
    """SplitMix64."""
    mixed = seed + np.uint64(slot * _WORDS + word + 1) * _GOLDEN
    mixed = (mixed ^ mixed >> np.uint64(30)) * _MIX
    mixed = (mixed ^ mixed >> np.uint64(27)) * _REMIX
    return np.uint64(mixed ^ mixed >> np.uint64(31))


@step
def _parity(word: np.uint64) -> np.uint64:
    for shift in (32, 16, 8, 4, 2, 1):
        word ^= word >> np.uint64(shift)
    return word & np.uint64(1)


@kernel
def _parities(blocks: Words, slots: Slots, seed: np.uint64) -> Bits:
    bits = np.empty(len(slots), np.int8)
    for at, slot in enumerate(slots):
        total = np.uint64(0)
        for word in range(_WORDS):
            total ^= _subset(seed, slot, word) & blocks[slot & len(blocks) - 1, word]
        bits[at] = _parity(total)
    return bits


@kernel
def _solve(bits: Bits, slots: Slots, seeds: Words, own: Slots, block: Words) -> bool:
    """Gaussian elimination from the lowest column, with free unknowns at zero. False if the bits disagree."""
    rows, values = np.zeros((_BLOCK_BITS, _WORDS), np.uint64), np.full(_BLOCK_BITS, -1, np.int8)
    row = np.empty(_WORDS, np.uint64)
    for at in own[: _BLOCK_BITS + _SPARE_CHECKS]:
        for word in range(_WORDS):
            row[word] = _subset(seeds[at], slots[at], word)
        value, first = bits[at], 0
        while first < _WORDS:
            if not row[first]:
                first += 1
                continue
            lowest = row[first] & (~row[first] + np.uint64(1))
            pivot = 64 * first + _LOWEST_BIT[lowest * _DE_BRUIJN >> np.uint64(58)]
            if values[pivot] < 0:
                values[pivot] = value
                for word in range(_WORDS):
                    rows[pivot, word] = row[word]
                break
            value ^= values[pivot]
            for word in range(_WORDS):
                row[word] ^= rows[pivot, word]
        if first == _WORDS and value:
            return False
    for word in range(_WORDS):
        block[0, word] = 0
    for pivot in range(_BLOCK_BITS - 1, -1, -1):
        total = np.uint64(values[pivot] == 1)
        for word in range(_WORDS):
            total ^= rows[pivot, word] & block[0, word]
        block[0, pivot // 64] |= _parity(total) << np.uint64(pivot % 64)
    return True
