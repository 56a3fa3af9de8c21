"""The low bits of timestamps.

Honest steps are a packet's length, a pause, a pattern left by resampling, or readings of a wall clock. Those
last follow the packets' arrival, are often whole milliseconds, and now and then stray far.
"""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.clues import Clue, Floats, densest
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import BYTES_PER_TICK

_LEAST_ODD, _HONEST_SHARE = 16, 0.02
_FRAME_SECONDS = 0.0025  # Opus's shortest, which divides all others'
_MAX_TAIL = (
    3.4  # the largest errors over the mean one: 3 at most where bits were put in, 4 and more by chance
)


def clues(voice: Voice) -> Iterator[Clue]:
    if (
        not (length := voice.usual_ticks)
        or np.count_nonzero(voice.ticks % length) < _LEAST_ODD
        or voice.is_video
    ):
        return
    ticks, arrived = voice.ticks, voice.gaps * voice.clock
    errors = ticks - length
    is_pause = (errors > length / 2) & (arrived > length + errors / 2)
    is_judged = voice.follows & (np.abs(errors) < 1 << 17)
    if voice.codec in BYTES_PER_TICK and not voice.track.is_encrypted:
        lengths = voice.sizes / BYTES_PER_TICK[voice.codec]
        is_judged &= (lengths[:-1] == length) & (lengths[1:] == length) | (ticks != lengths[:-1]) & (
            ticks != lengths[1:]
        )
    frame, millisecond = round(_FRAME_SECONDS * voice.clock), voice.clock // 1000
    is_odd = is_judged & ~is_pause & (errors % length != 0) & (errors % frame != 0)
    if 2 * np.count_nonzero(errors[is_odd] % max(millisecond, 1)) < is_odd.sum():
        is_odd &= errors % max(millisecond, 1) != 0
    surprise, chosen = densest(is_odd, _HONEST_SHARE)
    if chosen.sum() < _LEAST_ODD:
        return
    first, last = np.flatnonzero(chosen)[[0, -1]]
    series = (errors * chosen)[first : last + 1]
    if is_regular(series) or _follows_arrival(errors[chosen], arrived[chosen]) or _strays(errors[chosen]):
        return
    width = max(int(np.percentile(np.abs(errors[chosen]), 99)).bit_length(), 1)
    stamps = voice.rows["timestamp"][first : last + 2].astype(np.int64)
    offsets = (stamps - stamps[0] + length // 2) % length
    recovered = bits_of(offsets - offsets.min(), width) if np.ptp(offsets) < 1 << width else b""
    why = (
        f"{chosen.sum():,} timestamps are off by up to {np.abs(errors[chosen]).max()} ticks, unlike any clock"
    )
    yield Clue(surprise, why, "timestamp", "timestamp", voice.times[1:][chosen], recovered)


def _follows_arrival(errors: Integers, arrived: Floats) -> bool:
    """Whether a packet that is stamped a tick later also arrives about a tick later."""
    low, high = np.percentile(arrived, [2, 98])
    x, y = errors - errors.mean(), arrived.clip(low, high)
    if not (spread := float(x @ x)):
        return False
    slope = x @ y / spread
    return bool(slope > 0.4 and slope > 3 * (y - slope * x).std() / spread**0.5)


def _strays(errors: Integers) -> bool:
    sizes = np.sort(np.abs(errors))
    return bool(sizes[-1 - max(len(sizes) // 300, 2)] > _MAX_TAIL * sizes.mean())
