"""Payloads of text, in any codec."""

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.clues import Floats
from stegvox.scanning.content import IS_PRINTABLE
from stegvox.scanning.voice import Voice

_LEAST_BYTES, _JUDGED_BYTES, _HEADER_BYTES = 10, 64, 2
_HIGH_BITS = 0x8080808080808080 - 2**64
_EVIDENCE_PER_BYTE = 0.6  # 0.96 against random bytes, but a codec's are not quite that


def text_evidence(voice: Voice) -> tuple[Integers, Floats]:
    """The rows that hold text after their first bytes, perhaps ending in zeros, and how surely.

    Quiet or deep sound can be printable, but does not leap between letters and the spaces or digits below.
    """
    octets = voice.flow.octets
    rows = np.flatnonzero(octets.gather(voice.starts + _HEADER_BYTES, "i8") & _HIGH_BITS == 0)
    rows = rows[voice.is_whole[rows] & (voice.sizes[rows] >= _LEAST_BYTES)]
    table = octets.gather(voice.starts[rows] + _HEADER_BYTES, f"V{_JUDGED_BYTES}").view(np.uint8)
    table = table.reshape(-1, _JUDGED_BYTES)
    is_worth = (table[:, :16] < 0x40).any(axis=1) | (table[:, 16:] == 0x20).any(axis=1)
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
