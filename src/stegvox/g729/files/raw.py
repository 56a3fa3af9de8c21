"""Raw files: 10-byte frames with no header, known only by their pitch parity."""

import numpy as np

from stegvox.core.frames import Bytes
from stegvox.core.source import Source
from stegvox.g729 import payload
from stegvox.g729.files.limits import MAX_FRAMES, check_length
from stegvox.g729.frames import FRAME_BYTES, FRAMES_PER_SECOND, Stream

_FRAMES_TO_FORGIVE_A_CUT = 16


def resembles(head: bytes) -> bool:
    """Whether a file that starts so holds G.729 frames, aligned or not."""
    packed = payload.split_frames(head)
    failed = payload.fails_parity(payload.telling_frames(packed))
    if len(failed) and failed.mean() <= payload.BIT_ERROR_SHARE:
        return not len(head) % FRAME_BYTES or len(packed) >= _FRAMES_TO_FORGIVE_A_CUT
    return any(
        _longest_good_run(payload.split_frames(head[offset:])) >= payload.CONVINCING_FRAMES
        for offset in range(FRAME_BYTES)
    )


def _longest_good_run(packed: Bytes) -> int:
    failed = payload.fails_parity(payload.telling_frames(packed))
    return int(np.diff(np.flatnonzero(np.r_[True, failed, True])).max()) - 1


def read_raw(source: Source) -> Stream:
    return payload.to_stream(read_frames(source))


def read_frames(source: Source, size: int | None = None) -> Bytes:
    """Read `size` bytes of frames, or all that are left, and refuse them if they are out of alignment."""
    most = (MAX_FRAMES + 1) * FRAME_BYTES
    content = source.read(min(size or most, most))
    packed, spare = payload.split_frames(content), len(content) % FRAME_BYTES
    check_length(source.name, len(packed))
    if not len(packed):
        raise source.error("holds no whole frame")
    failed = payload.fails_parity(packed)
    failures = np.count_nonzero(failed)
    if failures:
        bursts = failed & payload.in_bursts(failed)
        if spare or bursts.any() or failures > payload.BIT_ERROR_SHARE * len(packed):
            first = int(np.argmax(bursts if bursts.any() else failed))
            raise source.error(
                f"the G.729 frames are damaged or lose their alignment near byte {first * FRAME_BYTES} "
                f"({first / FRAMES_PER_SECOND:.2f} s), as when a header or 2-byte silence frames are "
                "written among them; use the capture, or save the 10-byte speech frames alone"
            )
        source.notes.append(f"bit errors: the pitch parity fails in {failures} of {len(packed)} frames")
    if spare:
        source.notes.append(f"the file is cut off: its last frame has {spare} of {FRAME_BYTES} bytes")
    return packed
