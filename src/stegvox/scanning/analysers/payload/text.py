"""Payloads of text, in any codec."""

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.clues import Floats
from stegvox.scanning.content import IS_PRINTABLE
from stegvox.scanning.voice import Voice

_LEAST_BYTES, _JUDGED_BYTES, _HEADER_BYTES = 10, 64, 2
_HIGH_BITS = np.uint64(0x8080808080808080)
_EVIDENCE_PER_BYTE = 0.6  # 0.96 against random bytes, but a codec's are not quite that


def text_evidence(voice: Voice) -> tuple[Integers, Floats]:
    """The rows that hold text, and how surely."""
    words = voice.flow.octets.gather(voice.starts + _HEADER_BYTES, "<u8")
    rows, evidence = _ascii(voice, np.flatnonzero(words & _HIGH_BITS == 0))
    # Each byte that starts a character of UTF-8 is followed by one that continues it.
    starting, continuing = (words & bits << 1 & _HIGH_BITS for bits in (words, ~words))
    may_be = (starting << 8 & ~continuing == 0) & (np.bitwise_count(starting) > 1) & voice.is_whole
    others = [
        row
        for row in np.flatnonzero(may_be & (voice.sizes >= 2 * _LEAST_BYTES)).tolist()
        if _is_utf8(voice, row)
    ]
    sizes = np.minimum(voice.sizes[others], _JUDGED_BYTES)
    return np.concatenate([rows, np.array(others, int)]), np.concatenate(
        [evidence, _EVIDENCE_PER_BYTE * sizes]
    )


def _is_utf8(voice: Voice, row: int) -> bool:
    """Its ends may cut a character. A tone repeats a few bytes."""
    start, size = voice.starts[row], min(voice.sizes[row], _JUDGED_BYTES)
    text = voice.flow.octets.content[start : start + size].decode(errors="replace")[_HEADER_BYTES + 1 : -1]
    return "\ufffd" not in text and "".join(text.split()).isprintable() and len(set(text)) > len(text) / 3


def _ascii(voice: Voice, rows: Integers) -> tuple[Integers, Floats]:
    """After their first bytes, and perhaps ending in zeros.

    Quiet or deep sound can be printable, but does not leap between letters and the spaces or digits below.
    """
    octets = voice.flow.octets
    rows = rows[voice.is_whole[rows] & (voice.sizes[rows] >= _LEAST_BYTES)]
    table = octets.gather(voice.starts[rows] + _HEADER_BYTES, f"V{_JUDGED_BYTES}").view(np.uint8)
    table = table.reshape(-1, _JUDGED_BYTES)
    words = table.view("<u8")
    is_worth = ((words[:, 1] & _HIGH_BITS == 0) | (voice.sizes[rows] < 18)) & (~words & _HIGH_BITS >> 1).any(
        axis=1
    )
    if not is_worth.any():
        return rows[:0], np.zeros(0)
    rows, table = rows[is_worth], table[is_worth]
    inside = np.arange(_JUDGED_BYTES) < voice.sizes[rows, None] - _HEADER_BYTES
    is_text = np.logical_and.accumulate(IS_PRINTABLE[table] & inside, axis=1)
    lengths = is_text.sum(axis=1)
    is_all = (is_text | ~inside | (table == 0)).all(axis=1) | (lengths >= _JUDGED_BYTES // 2)
    rows, table, is_text, lengths = rows[is_all], table[is_all], is_text[is_all], lengths[is_all]
    steps = np.abs(np.diff(table.astype(np.int16)))
    leaps = ((np.diff(table < 0x40)) & (steps >= 0x20) & is_text[:, 1:]).sum(axis=1)
    letters = np.count_nonzero(np.diff(np.sort(table * is_text)), axis=1)
    is_varied = (leaps >= np.maximum(lengths / 16, 1)) & (letters >= np.minimum(lengths / 2.5, 12))
    return rows[is_varied], _EVIDENCE_PER_BYTE * lengths[is_varied]
