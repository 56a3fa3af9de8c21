"""RTP payloads of AMR and AMR-WB, bandwidth-efficient and octet-aligned (RFC 4867, 4.3 and 4.4)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import GOOD, Band
from stegvox.core.arrays import at_every_byte
from stegvox.core.codec import Split
from stegvox.core.frames import Bytes, Mask

Integers = NDArray[np.int64]

_MAX_FRAMES = 50  # in a payload
_NO_MODE_REQUEST, _SAMPLE_PAYLOADS = 15, 200


class _Contents(NamedTuple):
    """What payloads' tables of contents say.

    The first three have a row per frame of the payloads that `fit`.
    """

    owners: Integers
    entries: Integers
    places: Integers  # in bits
    fit: Mask
    ends: Integers  # of each payload's frames, in bits
    own_sizes: Integers


def split(band: Band, content: bytes, starts: Integers, sizes: Integers, options: str) -> Split:
    """In the packing that more payloads fit, or on a tie in that of SDP's `options`.

    Misfits have no frames.
    """
    announced, sample = (
        "octet-align=1" in options.replace(" ", ""),
        slice(None, None, len(starts) // _SAMPLE_PAYLOADS + 1),
    )

    def merit(aligned: bool) -> tuple[int, int]:
        """At 4.75 kbit/s both have one size, but the wrong one finds damaged frames or set padding."""
        tried = _contents(band, content, starts[sample], sizes[sample], aligned)
        return int(tried.fit.sum()), int(np.count_nonzero(tried.entries & (7 if aligned else 4) == GOOD))

    is_aligned = max((announced, not announced), key=merit)
    found = _contents(band, content, starts, sizes, is_aligned)
    types, width = found.entries >> 3 & 15, band.width
    lengths = band.bits[types] + is_aligned * (-band.bits[types] % 8)
    rows = np.zeros((len(types), width), np.uint8)
    rows[:, 0] = found.entries & (0x7F if is_aligned else 0x7C)
    octets = at_every_byte(content, f"V{width - 1}")[found.places >> 3].view(np.uint8).reshape(-1, width - 1)
    if is_aligned:
        rows[:, 1:-1] = octets[:, :-1]
    else:
        shifts = (found.places & 7).astype(np.uint8)[:, None]
        rows[:, 1:-1] = octets[:, :-1] << shifts | octets[:, 1:] >> 1 >> 7 - shifts
    kept_bits = np.clip(np.arange(8 * width)[:, None] - 8 * np.arange(width - 2), 0, 8)
    rows[:, 1:-1] &= (0xFF00 >> kept_bits & 0xFF).astype(np.uint8)[lengths]
    spare = (
        _bits(content, 8 * starts + 4, 4)
        if is_aligned
        else _bits(content, found.ends, 8) >> 8 - -found.ends % 8
    )
    counts = np.bincount(found.owners, minlength=len(starts))
    rows[(np.cumsum(counts) - 1)[found.fit], -1] = spare[found.fit]
    return Split(counts, rows, band.kinds(rows[:, 0]), found.places, sizes * ~found.fit)


def count_fitting(band: Band, content: bytes, starts: Integers, sizes: Integers) -> int:
    """How many payloads have the size that their table of contents implies, in the better packing."""
    return max(int(_contents(band, content, starts, sizes, aligned).fit.sum()) for aligned in (False, True))


def own_sizes(band: Band, content: bytes, starts: Integers, sizes: Integers) -> Integers:
    """The bytes that each payload's table of contents accounts for, or 0 where it cannot be true."""
    packings = (_contents(band, content, starts, sizes, aligned).own_sizes for aligned in (False, True))
    return max(packings, key=lambda own: int((own == sizes).sum() + (4 * (sizes - own) < own).sum()))


def _bits(content: bytes, places: Integers, count: int) -> Integers:
    words = at_every_byte(content, ">u2")
    return np.asarray(
        words[np.minimum(places >> 3, len(words) - 1)].astype(np.int64) >> 16 - count - (places & 7)
        & (1 << count) - 1
    )


def _contents(band: Band, content: bytes, starts: Integers, sizes: Integers, is_aligned: bool) -> _Contents:
    entry_bits, ends = 8 if is_aligned else 6, 8 * starts + (8 if is_aligned else 4)
    rows, fit, levels = np.arange(len(starts)), np.ones(len(starts), bool), []
    for _ in range(_MAX_FRAMES):
        entries = _bits(content, ends[rows], 8)
        ends[rows] += entry_bits
        fit[rows] &= band.bits[entries >> 3 & 15] >= 0
        levels.append((rows, entries))
        if not len(rows := rows[(entries >= 0x80) & fit[rows]]):
            break
    fit[rows], places = False, []
    for rows, entries in levels:
        places.append(ends[rows])
        bits = band.bits[entries >> 3 & 15]
        ends[rows] += bits + is_aligned * (-bits % 8)
    own = (ends + 7) // 8 - starts
    own *= fit & (own <= sizes)
    fit &= (own == sizes) & (own > 0)
    owners, entries = (np.concatenate(column) for column in zip(*levels, strict=True))
    order = np.argsort(owners, kind="stable")
    order = order[fit[owners[order]]]
    return _Contents(owners[order], entries[order], np.concatenate(places)[order], fit, ends, own)


def join(band: Band, frames: list[bytes], *, is_aligned: bool = True) -> bytes:
    """A payload of stored frames."""
    entries = [frame[0] & 0x7C | 0x80 * (place < len(frames) - 1) for place, frame in enumerate(frames)]
    if is_aligned:
        return bytes([_NO_MODE_REQUEST << 4, *entries]) + b"".join(frame[1:] for frame in frames)

    def bits_of(content: bytes, count: int) -> Bytes:
        return np.unpackbits(np.frombuffer(content, np.uint8), count=count)

    parts = [bits_of(bytes([_NO_MODE_REQUEST << 4]), 4), *(bits_of(bytes([entry]), 6) for entry in entries)]
    parts += [bits_of(frame[1:], band.bits[frame[0] >> 3 & 15]) for frame in frames]
    return np.packbits(np.concatenate(parts)).tobytes()
