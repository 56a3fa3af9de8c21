"""Payloads of text, in any codec."""

import string
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.capture.octets import Integers, Octets
from stegvox.core.frames import Bytes, Mask
from stegvox.scanning.clues import Floats
from stegvox.scanning.content import IS_PRINTABLE
from stegvox.scanning.voice import Voice

_LEAST_BYTES, _JUDGED_BYTES, _HEADER_BYTES = 8, 64, 2
_HIGH_BITS = np.uint64(0x8080808080808080)
_EVIDENCE_PER_BYTE = 0.6  # 0.96 against random bytes, but a codec's are not quite that
_A_LAW_MASK = 0x55


def _styles() -> Floats:
    """(styles, 256): the log chance of each byte in prose, in capitals, in Base64, in numbers and in code."""
    kinds = np.full(256, 4)
    for kind, members in enumerate((string.ascii_lowercase, string.ascii_uppercase, string.digits, " ")):
        kinds[list(members.encode())] = kind
    shares = [
        [72, 4, 3, 15, 6],
        [4, 68, 8, 15, 5],
        [39, 39, 17, 1, 4],
        [25, 5, 55, 5, 10],
        [35, 20, 10, 5, 30],
    ]
    chances: Floats = np.log(np.divide(shares, 100 * np.bincount(kinds[IS_PRINTABLE]))[:, kinds])
    return chances


_STYLES = _styles()


def text_evidence(voice: Voice) -> Iterator[tuple[Integers, Floats]]:
    """Rows that start with text after their first bytes, or end in it, and how surely."""
    octets, sizes = voice.flow.octets, (voice.sizes - _HEADER_BYTES) * voice.is_whole
    windows = [(voice.starts + _HEADER_BYTES, sizes)]
    if (is_long := sizes > _JUDGED_BYTES + _LEAST_BYTES).any():
        windows.append((voice.starts + is_long * (voice.sizes - _JUDGED_BYTES), is_long * _JUDGED_BYTES))
    for starts, room in windows:
        words = octets.gather(starts, "<u8")
        if len(rows := np.flatnonzero((words & _HIGH_BITS == 0) & (room >= _LEAST_BYTES))):
            kept, evidence = _ascii(octets, starts[rows], room[rows])
            yield rows[kept], evidence
        rows = np.flatnonzero(_may_be_utf8(words) & (room >= 2 * _LEAST_BYTES))
        rows = rows[_may_be_utf8(octets.gather(starts[rows] + 8, "<u8"))]
        if not len(rows):
            continue
        lengths = np.minimum(room[rows], _JUDGED_BYTES)
        is_text = [
            _is_utf8(octets.content[at : at + size]) for at, size in zip(starts[rows], lengths, strict=True)
        ]
        yield rows[is_text], _EVIDENCE_PER_BYTE * lengths[is_text].astype(np.float64)


def _may_be_utf8(words: NDArray[np.uint64]) -> Mask:
    """Some bytes start a character, and each is followed by one that continues it."""
    high = words & _HIGH_BITS
    starting = high & words << 1
    may_be: Mask = (starting > 0) & (starting << 8 & ~(high ^ starting) == 0)
    return may_be


def _is_utf8(content: bytes) -> bool:
    """Its ends may cut a character. A tone repeats a few bytes."""
    text = content.decode(errors="replace").strip("\ufffd")
    is_whole = "\ufffd" not in text and len(text.encode()) >= max(len(content) - 4, 2 * _LEAST_BYTES)
    return is_whole and "".join(text.split()).isprintable() and len(set(text)) > len(text) / 3


def _ascii(octets: Octets, starts: Integers, sizes: Integers) -> tuple[Integers, Floats]:
    """Which of these are text, perhaps ending in zeros, and how surely.

    Quiet or deep sound can be printable, but does not leap between letters and the spaces or digits below.
    """
    words = octets.gather(starts, f"V{_JUDGED_BYTES}").view("<u8").reshape(len(starts), -1)
    is_plain = ((words[:, 1] | words[:, 2] * (sizes >= 24)) & _HIGH_BITS == 0) | (sizes < 16)
    rows = np.flatnonzero(is_plain & (~np.bitwise_and.reduce(words, axis=1) & _HIGH_BITS >> 1 > 0))
    table, inside = words[rows].view(np.uint8), np.arange(_JUDGED_BYTES) < sizes[rows, None]
    is_text = np.logical_and.accumulate(IS_PRINTABLE[table] & inside, axis=1)
    lengths = is_text.sum(axis=1)
    is_all = (is_text | ~inside | (table == 0)).all(axis=1) | (lengths >= _JUDGED_BYTES // 2)
    rows, table, is_text, lengths = rows[is_all], table[is_all], is_text[is_all], lengths[is_all]
    steps = np.abs(np.diff(table.astype(np.int16)))
    leaps = (np.diff(table < 0x40) & (steps >= 0x20) & is_text[:, 1:]).sum(axis=1)
    letters = np.count_nonzero(np.diff(np.sort(table * is_text)), axis=1)
    is_varied = (leaps >= np.maximum(lengths / 16, 1)) & (letters >= np.minimum(lengths / 2.5, 12))
    rows, table, is_text, lengths = rows[is_varied], table[is_varied], is_text[is_varied], lengths[is_varied]
    if not len(rows):
        return rows, np.zeros(0)
    as_text = (_STYLES[:, table] * is_text).sum(axis=2).max(axis=0)
    as_sound = np.max([_as_sound(table ^ mask, is_text) for mask in (0, _A_LAW_MASK)], axis=0)
    return rows, np.minimum(as_text - as_sound, _EVIDENCE_PER_BYTE * lengths)


def _as_sound(table: Bytes, inside: Mask) -> Floats:
    """The log chance of these bytes as levels that stay near the last one, or near their mean."""
    levels, lengths = table.astype(np.float64), inside.sum(axis=1)
    means = (levels * inside).sum(axis=1) / lengths
    errors = (np.diff(levels, prepend=levels[:, :1]), levels - means[:, None])
    spread = np.min([(np.abs(one) * inside).sum(axis=1) for one in errors], axis=0) / lengths
    chances: Floats = -lengths * np.log(2 * np.e * np.maximum(spread, 1))
    return chances
