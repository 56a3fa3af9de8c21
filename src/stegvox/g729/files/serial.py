"""The ITU serial format: for each frame a sync word, a bit count, and a 16-bit word for each bit."""

import re

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Kind
from stegvox.core.source import Source
from stegvox.g729 import payload
from stegvox.g729.files.limits import check_length
from stegvox.g729.frames import FRAME_BYTES, Stream

_SYNC, _SYNC_ERASED = 0x6B21, 0x6B20
_ZERO, _ONE = 0x7F, 0x81  # any other word erases its frame
_KIND_OF_BIT_COUNT = {80: Kind.SPEECH, 16: Kind.SID, 15: Kind.SID, 0: Kind.NOT_SENT}
_START = re.compile(rb"[\x20\x21]\x6b(\0\0[\x20\x21]\x6b|[^\0]\0([\0\x7f\x81]\0){3})")


def resembles(head: bytes) -> bool:
    return bool(_START.match(head))


def read_serial(source: Source) -> Stream:
    parts, frames = [], 0
    words = np.zeros(0, np.uint16)
    while block := source.read():
        words = np.concatenate([words, np.frombuffer(block, "<u2", len(block) // 2)])
        starts = np.flatnonzero((words[:-1] == _SYNC) | (words[:-1] == _SYNC_ERASED))
        counts = words[starts + 1].astype(np.int64)
        ends = np.r_[0, starts + 2 + counts]
        sound = (starts == ends[:-1]) & np.isin(counts, list(_KIND_OF_BIT_COUNT))
        if not sound.all() or len(words) - ends[-1] > 1:
            raise source.error(
                f"the ITU serial data is damaged, or is not 8 kbit/s G.729, near frame "
                f"{frames + np.argmin(np.r_[sound, False]) + 1}"
            )
        whole = np.count_nonzero(ends[1:] <= len(words))
        parts.append(_frames(words, starts[:whole], counts[:whole]))
        words = words[ends[whole] :]
        check_length(source.name, frames := frames + int(whole))
    if not frames:
        raise source.error("holds no whole frame")
    if len(words):
        source.notes.append("the file is cut off in the middle of a frame")
    packed, kinds = zip(*parts, strict=True)
    return payload.to_stream(np.concatenate(packed), np.concatenate(kinds))


def file_bytes(packed: Bytes) -> bytes:
    bits = np.where(np.unpackbits(packed, axis=1), _ONE, _ZERO)
    return np.hstack([np.tile([_SYNC, 8 * FRAME_BYTES], (len(bits), 1)), bits]).astype("<u2").tobytes()


def _frames(
    words: NDArray[np.uint16], starts: NDArray[np.int64], counts: NDArray[np.int64]
) -> tuple[Bytes, NDArray[np.uint8]]:
    kinds = np.select([counts == count for count in _KIND_OF_BIT_COUNT], list(_KIND_OF_BIT_COUNT.values()))
    packed = np.zeros((len(starts), FRAME_BYTES), np.uint8)
    sent = np.flatnonzero(counts)
    places = np.arange(8 * FRAME_BYTES)
    bits = np.where(
        places < counts[sent, None], words.take(starts[sent, None] + 2 + places, mode="clip"), _ZERO
    )
    packed[sent] = np.packbits(bits == _ONE, axis=1)
    kinds[sent[((bits != _ZERO) & (bits != _ONE)).any(axis=1)]] = Kind.LOST
    kinds[words[starts] == _SYNC_ERASED] = Kind.LOST
    return packed, kinds.astype(np.uint8)
