"""Putting a stream's packets in order, and its frames in time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Kind, Mask
from stegvox.g729.frames import FRAME_BYTES, FRAME_SAMPLES, FRAMES_PER_SECOND
from stegvox.streams.capture.octets import Integers
from stegvox.streams.capture.rtp import Batch, Table, ends_with_sid, sequence_steps, timestamp_steps

_MAX_DROPOUT, _MAX_MISORDER = 3000, 100  # RFC 3550, A.1
_MIN_RESTART_STEP = 8  # a shorter step back is reordering
_MAX_PACKET_SAMPLES = 20 * FRAME_SAMPLES
_CLOCK_SLACK = 3 * FRAMES_PER_SECOND  # a network may delay a packet this long
_MAX_UNCONFIRMED_GAP = 3600 * FRAMES_PER_SECOND


class Ordered(NamedTuple):
    """A stream's packets as they were sent, each once."""

    batch: Batch
    lost: Integers  # just before each packet
    restarted: Mask  # where the sender starts counting anew
    conflicts: int = 0  # packets dropped as copies, whose frames differ from the one kept


class Rows(NamedTuple):
    """A `Stream` whose frames are still packed."""

    packed: Bytes
    kinds: NDArray[np.uint8]
    positions: Integers


def put_in_order(batch: Batch) -> Ordered:
    steps = sequence_steps(batch.headers)
    if (steps > 0).all() and (steps <= _MAX_DROPOUT).all():
        return Ordered(batch, np.r_[0, steps - 1], np.zeros(len(steps) + 1, bool))
    distinct, takes, conflicts = _drop_copies(batch, steps)
    headers = batch.headers.take(distinct)
    counts = np.r_[0, np.cumsum(sequence_steps(headers))]
    runs = np.r_[
        0, np.cumsum(_jumps(headers) | _counts_again(counts, np.diff(counts)) | (np.diff(takes) != 0))
    ]
    # A later run sorts after an earlier one, whatever its numbers.
    _, order = np.unique(runs * (np.ptp(counts) + 1) + counts, return_index=True)
    restarted = np.diff(runs[order]) != 0
    lost = (np.diff(counts[order]) - 1) * ~restarted
    conflicts += len(distinct) - len(order)
    return Ordered(batch.take(distinct[order]), np.r_[0, lost], np.r_[False, restarted], conflicts)


def _drop_copies(batch: Batch, steps: Integers) -> tuple[Integers, Integers, int]:
    """Keep one packet for each pair of sequence number and timestamp, as RTP receivers do.

    A sender that resets both makes several takes of the same stretch. They must not be spliced, so the
    longest is kept whole. Returns the kept packets, the take of each, and the number of conflicts.
    """
    headers, counts = batch.headers, batch.headers["frames"].astype(np.int64)
    marks = headers["timestamp"].astype(np.int64) << 16 | headers["sequence"]
    digests = np.zeros(len(marks), np.uint64)
    digests[counts > 0] = batch.frames[(np.cumsum(counts) - counts)[counts > 0], :8].view(np.uint64)[:, 0]
    _, kept, labels = np.unique(marks, return_index=True, return_inverse=True)
    takes = np.zeros(len(marks), np.int64)
    if (digests != digests[kept][labels]).any():
        takes[1:] = np.cumsum(_counts_again(marks, steps))
        order = np.lexsort((counts == 0, -np.bincount(takes)[takes]))
        kept = order[np.unique(marks[order], return_index=True)[1]]
    conflicts = int(np.count_nonzero((digests != digests[kept][labels]) & (counts > 0)))
    kept = np.sort(kept)
    return kept, takes[kept], conflicts


def _counts_again(numbers: Integers, steps: Integers) -> Mask:
    """The steps back after which, before the next such step, several numbers come a second time."""
    repeated = np.ones(len(numbers), bool)
    repeated[np.unique(numbers, return_index=True)[1]] = False
    back = steps <= -_MIN_RESTART_STEP
    stretches = np.cumsum(back)
    return back & (np.bincount(stretches, repeated[1:])[stretches] > 1)


def _jumps(headers: Table) -> Mask:
    """The steps between sequence numbers that are too long for loss or reordering."""
    steps = sequence_steps(headers)
    samples_per_packet = timestamp_steps(headers) / np.where(steps, steps, np.inf)
    time_agrees = (samples_per_packet >= FRAME_SAMPLES / 2) & (samples_per_packet <= 4 * _MAX_PACKET_SAMPLES)
    return ((steps > _MAX_DROPOUT) | (steps < -_MAX_MISORDER)) & ~time_agrees


def extra_frames(headers: Table) -> Integers:
    """The frames that timestamps leave free between each packet and the next; negative for an overlap."""
    counts: Integers = headers["frames"][:-1]
    return (timestamp_steps(headers) + FRAME_SAMPLES // 2) // FRAME_SAMPLES - counts


def lay_out(voice: Batch, missing: Mask, interrupted: Mask, garbled: Mask) -> Rows:
    """Give each frame of ordered G.729 packets its place in time, with a row for each gap.

    Args:
        missing: for each packet but the last, whether one was lost before the next.
        interrupted: likewise, whether anything else shows that the next does not follow on.
        garbled: the frames to count as lost.
    """
    headers = voice.headers
    counts, gaps = headers["frames"], np.r_[_gaps(headers, missing | interrupted), 0]
    has_gap = gaps > 0
    frame_ends = np.cumsum(counts + has_gap, dtype=np.int64) - has_gap  # a packet holds at most 150 frames
    gap_rows, sid_rows, gaps = frame_ends[has_gap], frame_ends[ends_with_sid(headers)] - 1, gaps[has_gap]
    is_frame = np.ones(frame_ends[-1], bool)
    is_frame[gap_rows] = False
    del frame_ends

    packed = np.zeros((len(is_frame), FRAME_BYTES), np.uint8)
    packed.view(f"V{FRAME_BYTES}")[:, 0][is_frame] = voice.frames.view(f"V{FRAME_BYTES}")[:, 0]
    kinds = np.zeros(len(packed), np.uint8)
    kinds[is_frame] = np.where(garbled, np.uint8(Kind.LOST), np.uint8(Kind.SPEECH))
    kinds[sid_rows] = Kind.SID
    kinds[gap_rows] = np.where(missing[has_gap[:-1]], Kind.LOST, Kind.NOT_SENT)
    positions = np.ones(len(packed), np.int64)
    positions[0], positions[gap_rows + 1] = 0, gaps
    return Rows(packed, kinds, np.cumsum(positions, out=positions))


def _gaps(headers: Table, broken: Mask) -> Integers:
    """The frames between each packet and the next: by timestamps, unless the capture's clock objects."""
    stamped = extra_frames(headers)
    flowing = ~broken & ~ends_with_sid(headers)[:-1]
    timestamps_work = 2 * np.count_nonzero(stamped[flowing]) <= max(int(flowing.sum()), 4)
    times = headers["time"].copy()
    before, middle, after = times[:-2], times[1:-1], times[2:]
    times[1:-1] = np.clip(middle, np.minimum(before, after), np.maximum(before, after))  # ignore a stray time
    elapsed = np.clip(np.diff(times) * FRAMES_PER_SECOND - headers["frames"][:-1], 0, 2**31)
    elapsed = elapsed.round().astype(np.int64)
    gaps: Integers
    if not timestamps_work:
        gaps = np.minimum(elapsed, _MAX_UNCONFIRMED_GAP) * (~flowing | (elapsed > _CLOCK_SLACK))
    elif times[0] == times[-1]:  # the capture has no clock
        gaps = np.where((stamped >= 0) & (stamped <= _MAX_UNCONFIRMED_GAP), stamped, 1)
    else:
        agreed = (stamped >= 0) & (np.abs(stamped - elapsed) <= _CLOCK_SLACK)
        gaps = np.where(agreed, stamped, np.clip(elapsed, 1, _MAX_UNCONFIRMED_GAP))
    return np.maximum(gaps, broken)
