"""The low bits of timestamps.

Honest steps are a packet's length, a pause, a pattern left by resampling, or readings of a wall clock. Those
last follow the packets' arrival, are often whole milliseconds, and now and then stray far.
"""

import math
from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.clues import Clue, Floats, densest
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import BYTES_PER_TICK

_LEAST_ODD, _HONEST_SHARE = 16, 0.02
_SLIGHT_TICKS = 3
_FRAME_SECONDS = 0.0025  # Opus's shortest, which divides all others'
_FOLLOWING, _LEAP = 0.4, 8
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
    grid = math.gcd(length, voice.clock // 100)
    folded = (errors + grid // 2) % grid - grid // 2
    is_slight = (np.abs(folded) <= _SLIGHT_TICKS) & (
        grid > 8 * _SLIGHT_TICKS
    )  # but a talkspurt may start anywhere
    errors, is_pause = np.where(is_slight, folded, errors), is_pause & ~is_slight
    arrived -= ticks - errors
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
    if is_regular((errors * chosen)[first : last + 1][is_judged[first : last + 1]]):
        return
    slope, doubt = _slope(errors[chosen], arrived[chosen])
    if slope > max(_FOLLOWING, doubt) or _tail(errors[chosen]) > _MAX_TAIL + (slope + doubt < _FOLLOWING):
        return
    width = max(int(np.percentile(np.abs(errors[chosen]), 99)).bit_length(), 1)
    stamps = voice.rows["timestamp"][first : last + 2].astype(np.int64)
    offsets = (stamps - stamps[0] + length // 2) % length
    recovered = bits_of(offsets - offsets.min(), width) if np.ptp(offsets) < 1 << width else b""
    why = (
        f"{chosen.sum():,} timestamps are off by up to {np.abs(errors[chosen]).max()} ticks, unlike any clock"
    )
    yield Clue(surprise, why, "timestamp", "timestamp", voice.times[1:][chosen], recovered)


def _slope(errors: Integers, arrived: Floats) -> tuple[float, float]:
    """How much later a packet arrives that is stamped a tick later, and three standard errors of that."""
    x, y = errors - errors.mean(), arrived.clip(*np.percentile(arrived, [2, 98]))
    if not (spread := float(x @ x)):
        return 0, np.inf
    slope = x @ y / spread
    return float(slope), float(3 * (y - slope * x).std() / spread**0.5)


def _tail(errors: Integers) -> float:
    """Leaps that are far from all the rest have another cause."""
    sizes = np.sort(np.abs(errors))
    leaps = np.flatnonzero(sizes[1:] > _LEAP * sizes[:-1]) + 1
    sizes = sizes[: leaps[leaps > 0.85 * len(sizes)].min(initial=len(sizes))]
    return float(sizes[-1 - max(len(sizes) // 300, 2)] / sizes.mean())
