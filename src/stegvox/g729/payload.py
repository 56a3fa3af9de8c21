"""Packed frames: telling G.729 from other bytes by its pitch parity, and turning them into a `Stream`."""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Kind, Mask
from stegvox.g729.frames import (
    FIELD_NAMES,
    FRAME_BYTES,
    PITCH_PARITY,
    SID_BYTES,
    SID_FIELD_BITS,
    Stream,
    unpack,
)

CONVINCING_FRAMES = 36  # other bytes pass this many parity checks once in 7e10 tries
BIT_ERROR_SHARE = 0.02  # of frames; more parity failures than this are not stray bit errors
_BURST_FAILURES, _BURST_FRAMES = 4, 24
_CONVINCING_LAGS, _UNPACK_FRAMES = 10, 1 << 14


def split_frames(content: bytes | Bytes) -> Bytes:
    """View the whole frames of `content` as (frames, 10)."""
    octets = np.frombuffer(content, np.uint8)
    return octets[: len(octets) - len(octets) % FRAME_BYTES].reshape(-1, FRAME_BYTES)


def is_erased(packed: Bytes) -> Mask:
    """Recorders write a frame of zeros in place of a lost one. No encoder does: its parity is wrong."""
    erased: Mask = packed[:, 2] | packed[:, 3] == 0
    erased[erased] = ~packed[erased].any(axis=1)
    return erased


def fails_parity(packed: Bytes) -> Mask:
    """Whether each frame's P0 contradicts its P1, as half of all other bytes do. Erased frames do not."""
    failed: Mask = PITCH_PARITY.take(packed[:, 2] << 2) != packed[:, 3] >> 5 & 1
    return failed & ~is_erased(packed)


def in_bursts(failed: Mask) -> Mask:
    """The frames in and around stretches where parity fails too often for stray bit errors."""
    failures = np.flatnonzero(failed)
    first, last = failures[: 1 - _BURST_FAILURES], failures[_BURST_FAILURES - 1 :]
    dense = last - first < _BURST_FRAMES
    edges = np.zeros(len(failed) + 1, np.int32)
    np.add.at(edges, np.maximum(first[dense] - _BURST_FRAMES, 0), 1)
    np.add.at(edges, np.minimum(last[dense] + _BURST_FRAMES, len(failed)), -1)
    return np.cumsum(edges[:-1], dtype=np.int32) > 0


def telling_frames(packed: Bytes) -> Bytes:
    """The frames whose parity is evidence: each distinct frame once, in order, without filler.

    Silence and steady tones in other formats repeat a few bytes, which may pass every time.
    """
    _, firsts = np.unique(np.ascontiguousarray(packed).view(f"V{FRAME_BYTES}"), return_index=True)
    distinct = packed[np.sort(firsts)]
    byte_values = 1 + np.count_nonzero(np.diff(np.sort(distinct)), axis=1)
    return np.compress(byte_values > 3, distinct, axis=0)


def is_surely_g729(packed: Bytes) -> bool:
    """Whether these frames can be nothing else, whatever their header or payload type suggests."""
    telling = telling_frames(packed)
    # In a steady tone, another codec's bits at the lag's place may hardly change, and so pass every time.
    is_varied = len(telling) >= CONVINCING_FRAMES and len(np.unique(telling[:, 2] >> 2)) >= _CONVINCING_LAGS
    return is_varied and bool(fails_parity(telling).mean() <= BIT_ERROR_SHARE)


def to_stream(
    packed: Bytes, kinds: NDArray[np.uint8] | None = None, positions: NDArray[np.int64] | None = None
) -> Stream:
    """Unpack a row of bytes for each row of a stream. By default all are speech, with no gaps."""
    kinds = np.zeros(len(packed), np.uint8) if kinds is None else kinds
    kinds = np.where(np.equal(kinds, Kind.SPEECH) & is_erased(packed), np.uint8(Kind.LOST), kinds)
    fields = np.empty((len(packed), len(FIELD_NAMES)), np.int16)
    for start in range(0, len(packed), _UNPACK_FRAMES):  # in blocks that stay in the processor's cache
        fields[start : start + _UNPACK_FRAMES] = unpack(packed[start : start + _UNPACK_FRAMES])
    fields[np.flatnonzero(kinds)] = 0
    if len(sids := np.flatnonzero(np.equal(kinds, Kind.SID))):
        fields[sids, : len(SID_FIELD_BITS)] = unpack(packed[sids, :SID_BYTES], SID_FIELD_BITS)
    return Stream(fields, kinds, np.arange(len(packed)) if positions is None else positions)
