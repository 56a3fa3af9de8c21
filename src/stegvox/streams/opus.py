"""The framing of Opus packets (RFC 6716, 3)."""

import numpy as np

from stegvox.capture.octets import Integers, Octets, Table
from stegvox.capture.rtp import sequence_steps, timestamp_steps
from stegvox.core.frames import Mask

CLOCK = 48_000
MANY_FRAMES, PADDED = 3, 0x40  # the code whose second byte counts the frames, and that byte's flag
FIRST_CELT = 16 << 3  # the first bytes from here on have no SILK layer
_FRAME_TICKS = np.array([480, 960, 1920, 2880] * 3 + [480, 960] * 2 + [120, 240, 480, 960] * 4)
_MAX_TICKS, _MAX_PADDING_COUNTS = 5760, 8


def ticks(octets: Octets, starts: Integers) -> Integers:
    first, second = np.divmod(octets.number(starts, 2), 256)
    frames = np.choose(first & 3, [1, 2, 2, second & 0x3F])
    lengths: Integers = _FRAME_TICKS[first >> 3] * frames
    return lengths


def padding(octets: Octets, starts: Integers) -> tuple[Integers, Integers]:
    """The bytes of padding at each packet's end, and the bytes after the second that say so (3.2.5)."""
    first, second = np.divmod(octets.number(starts, 2), 256)
    goes_on = (first & 3 == MANY_FRAMES) & (second & PADDED > 0)
    sizes, counts = np.zeros_like(starts), np.zeros_like(starts)
    while goes_on.any() and counts.max() < _MAX_PADDING_COUNTS:
        values = octets.number(starts + 2 + counts)
        sizes += goes_on * np.minimum(values, 254)
        counts += goes_on
        goes_on &= values == 255
    return sizes, counts


def is_well_formed(octets: Octets, starts: Integers, sizes: Integers) -> Mask:
    """By those rules of 3.4 that the first bytes decide."""
    first, second = np.divmod(octets.number(starts, 2), 256)
    if not (codes := first & 3).any():
        return sizes > 0
    lengths, left = ticks(octets, starts), sizes - 2 - sum(padding(octets, starts))
    is_even = (second > 0x7F) | (left % np.maximum(second & 0x3F, 1) == 0)
    fits = [sizes > 0, sizes % 2 == 1, second <= sizes - 2, (left >= 0) & is_even]
    is_formed: Mask = np.choose(codes, fits) & (lengths > 0) & (lengths <= _MAX_TICKS)
    return is_formed


def resembles(octets: Octets, payloads: Table) -> bool:
    """Whether most last as long as their timestamps say, and start with one of a few bytes."""
    follows = sequence_steps(payloads) == 1
    lengths = ticks(octets, payloads["start"])[:-1]
    agrees = (np.abs(lengths - timestamp_steps(payloads)) < lengths // 4)[follows]
    favourites = np.sort(np.bincount(octets.number(payloads["start"])))[-8:].sum()
    return len(agrees) >= 10 and agrees.mean() > 0.7 and favourites > 0.7 * len(payloads)
