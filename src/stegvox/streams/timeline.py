"""Giving each frame of ordered payloads its place in time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.capture.flow import Flow
from stegvox.capture.octets import Integers, Table, spans
from stegvox.capture.rtp import sequence_steps, timestamp_steps
from stegvox.core.codec import Codec
from stegvox.core.frames import FrameStream, Kind, Mask

_CLOCK_SLACK_SECONDS = 3  # a network may delay a packet this long
_MAX_UNCONFIRMED_GAP_SECONDS = 3600


class Breaks(NamedTuple):
    """For each payload but the last: whether one was lost before the next, or anything else lies between."""

    missing: Mask
    interrupted: Mask


class LaidOut(NamedTuple):
    stream: FrameStream
    places: Integers | None
    foreign_frames: int
    surplus_bytes: int


def lay_out(codec: Codec, name: str, flow: Flow, voice: Table, breaks: Breaks, tag_bytes: int) -> LaidOut:
    """A row for each frame and each gap. `tag_bytes` at the end of each payload are left out."""
    schema, octets, size = codec.schema, flow.octets, codec.frame_bytes
    starts, sizes = voice["start"], np.maximum(voice["size"].astype(np.int64) - tag_bytes, 0)
    ticks, times, is_rejoined = timestamp_steps(voice), voice["time"], False
    if codec.is_divisible and (sizes % size).any():
        goes_on = (ticks == sizes[:-1]) & (sequence_steps(voice) == 1)
        if is_rejoined := bool((goes_on & (sizes[:-1] % size > 0)).any()):
            firsts = np.flatnonzero(np.r_[True, ~goes_on])
            octets = type(octets)(octets.join(starts, sizes).tobytes())
            sizes, times, ticks = (
                np.add.reduceat(sizes, firsts),
                times[firsts],
                timestamp_steps(voice.take(firsts)),
            )
            starts, breaks = np.cumsum(sizes) - sizes, Breaks(*(mask[firsts[1:] - 1] for mask in breaks))
    speech, spare = np.divmod(sizes, size)
    free = (ticks + schema.frame_samples // 2) // schema.frame_samples - speech[:-1]
    # A descriptor that the next packet leaves no time for is surplus.
    has_sid = (spare == codec.sid_bytes) & (spare > 0) & (np.r_[free != 0, True] | (speech == 0))
    counts = speech + has_sid
    broken = breaks.missing | breaks.interrupted
    gaps = np.r_[
        find_gaps(free - has_sid[:-1], counts, times, broken, has_sid[:-1], schema.frames_per_second), 0
    ]

    places = spans(starts, speech, size)
    frames = octets.rows(places, size)
    foreign, has_gap = codec.foreign(frames), gaps > 0
    ends = np.cumsum(counts + has_gap) - has_gap
    kinds, positions = np.zeros(ends[-1], np.uint8), np.ones(ends[-1] + 1, np.int64)
    kinds[ends[has_sid] - 1] = Kind.SID
    kinds[ends[has_gap]] = np.where(breaks.missing[has_gap[:-1]], Kind.LOST, Kind.NOT_SENT)
    positions[0], positions[ends[has_gap] + 1] = 0, gaps[has_gap]
    speech_rows, packed = np.flatnonzero(kinds == Kind.SPEECH.value), frames
    if len(speech_rows) < len(kinds):
        packed = np.zeros((len(kinds), size), np.uint8)
        packed.view(f"V{size}")[speech_rows, 0] = frames.view(f"V{size}")[:, 0]
    if has_sid.any():
        packed[ends[has_sid] - 1, : codec.sid_bytes] = octets.rows(
            (starts + size * speech)[has_sid], codec.sid_bytes
        )
    kinds[speech_rows[foreign]] = Kind.LOST
    stream = codec.to_stream(packed, kinds, np.cumsum(positions[:-1]), name)
    places = places[stream.is_speech[speech_rows]]
    surplus = int(spare[~has_sid].sum()) * (not is_rejoined) + tag_bytes * len(voice)
    return LaidOut(stream, None if is_rejoined else places, int(foreign.sum()), surplus)


def find_gaps(
    stamped: Integers,
    lengths: Integers,
    times: NDArray[np.float64],
    broken: Mask,
    may_pause: Mask,
    per_second: int,
) -> Integers:
    """The time between each payload and the next: as `stamped`, unless the capture's clock objects.

    `stamped`, the payloads' `lengths` and the result are in units of which there are `per_second`.
    """
    slack, longest = _CLOCK_SLACK_SECONDS * per_second, _MAX_UNCONFIRMED_GAP_SECONDS * per_second
    flowing = ~broken & ~may_pause
    timestamps_work = 2 * np.count_nonzero(stamped[flowing]) <= max(int(flowing.sum()), 4)
    times = times.copy()
    before, middle, after = times[:-2], times[1:-1], times[2:]
    times[1:-1] = np.clip(middle, np.minimum(before, after), np.maximum(before, after))  # ignore a stray time
    elapsed = np.clip(np.diff(times) * per_second - lengths[:-1], 0, 2**40).round().astype(np.int64)
    gaps: Integers
    if not timestamps_work:
        gaps = np.minimum(elapsed, longest) * (~flowing | (elapsed > slack))
    elif times[0] == times[-1]:  # the capture has no clock
        gaps = np.where((stamped >= 0) & (stamped <= longest), stamped, 1)
    else:
        agreed = (stamped >= 0) & (np.abs(stamped - elapsed) <= slack)
        gaps = np.where(agreed, stamped, np.clip(elapsed, 1, longest))
    return np.maximum(gaps, broken)
