"""Giving each frame of ordered payloads its place in time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.capture.flow import Flow
from stegvox.capture.octets import Integers, Octets, Table
from stegvox.capture.rtp import sequence_steps, timestamp_steps
from stegvox.core.codec import Codec, Payloads
from stegvox.core.frames import FrameStream, Kind, Mask

_CLOCK_SLACK_SECONDS = 3  # a network may delay a packet this long
_MAX_UNCONFIRMED_GAP_SECONDS = 3600


class Breaks(NamedTuple):
    """For each payload but the last: whether one was lost before the next, or anything else lies between."""

    missing: Mask
    interrupted: Mask


class LaidOut(NamedTuple):
    """`places` has a row for each of the streams', in bits. `is_empty` has one for each payload given."""

    streams: list[FrameStream]
    places: Integers | None
    foreign_frames: int
    spare_bytes: int
    is_empty: Mask


def lay_out(codec: Codec, name: str, flow: Flow, voice: Table, breaks: Breaks, tag_bytes: int) -> LaidOut:
    """A row for each frame and each gap. `tag_bytes` at the end of each payload are left out."""
    schema, known = codec.schemas[0], flow.formats.get(int(voice["type"][0]))
    sizes = np.maximum(voice["size"].astype(np.int64) - tag_bytes, 0)
    payloads, rows = Payloads(flow.octets.content, voice["start"], sizes), np.arange(len(voice))
    if codec.is_divisible and (sizes % schema.frame_samples).any():
        payloads, rows = _rejoined(flow, voice, sizes, schema.frame_samples) or (payloads, rows)
    is_rejoined = payloads.content is not flow.octets.content
    counts, frames, kinds, places, spare = codec.split(payloads, known.options if known else "")
    is_empty = np.zeros(len(voice), bool)
    is_empty[rows] = (counts == 0) & (not codec.is_divisible)
    if not counts.any():
        return LaidOut([], None, 0, 0, is_empty)
    rows, spare, counts = rows[counts > 0], spare[counts > 0], counts[counts > 0]
    if len(rows) < len(voice):
        missing = breaks.missing | is_empty[1:]
        breaks = Breaks(
            *(np.diff(np.r_[0, np.cumsum(mask)][rows]) > 0 for mask in (missing, breaks.interrupted))
        )
        voice = voice.take(rows)

    free = (timestamp_steps(voice) + schema.frame_samples // 2) // schema.frame_samples - counts[:-1]
    lasts = np.cumsum(counts) - 1
    # A descriptor that the next packet leaves no time for is surplus.
    if len(
        surplus := np.flatnonzero((kinds[lasts[:-1]] == Kind.SID.value) & (free == -1) & (counts[:-1] > 1))
    ):
        kept = np.delete(np.arange(len(kinds)), lasts[surplus])
        frames, kinds, places = frames[kept], kinds[kept], places[kept]
        counts[surplus], free[surplus] = counts[surplus] - 1, 0
    may_pause = kinds[np.cumsum(counts[:-1]) - 1] != Kind.SPEECH.value
    broken = breaks.missing | breaks.interrupted
    gaps = find_gaps(free, counts, voice["time"], broken, may_pause, schema.frames_per_second)

    is_speech = kinds == Kind.SPEECH.value
    foreign = np.flatnonzero(is_speech)[codec.foreign(frames if is_speech.all() else frames[is_speech])]
    kinds[foreign] = Kind.LOST
    unread = np.count_nonzero(kinds == Kind.LOST.value)
    lengths = np.ones(len(kinds), np.int64)
    if (has_gap := gaps > 0).any():
        before = np.cumsum(counts[:-1])[has_gap]
        kinds = np.insert(kinds, before, np.where(breaks.missing[has_gap], Kind.LOST, Kind.NOT_SENT))
        frames, places = np.insert(frames, before, 0, axis=0), np.insert(places, before, -1)
        lengths = np.insert(lengths, before, gaps[has_gap])
    streams = codec.to_streams(frames, kinds, np.cumsum(lengths) - lengths, name)
    spare_bytes = int(spare.sum()) * (not is_rejoined) + tag_bytes * len(voice)
    return LaidOut(streams, None if is_rejoined else places, int(unread), spare_bytes, is_empty)


def _rejoined(
    flow: Flow, voice: Table, sizes: Integers, frame_bytes: int
) -> tuple[Payloads, Integers] | None:
    """Payloads that follow on from one another as one, with the row of each first.

    None if no frame is divided.
    """
    goes_on = (timestamp_steps(voice) == sizes[:-1]) & (sequence_steps(voice) == 1)
    if not (goes_on & (sizes[:-1] % frame_bytes > 0)).any():
        return None
    firsts = np.flatnonzero(np.r_[True, ~goes_on])
    joined, sums = Octets(flow.octets.join(voice["start"], sizes).tobytes()), np.add.reduceat(sizes, firsts)
    return Payloads(joined.content, np.cumsum(sums) - sums, sums), firsts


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
