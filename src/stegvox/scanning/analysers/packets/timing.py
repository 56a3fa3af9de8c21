"""Bits in the times at which packets were sent.

A sender that spells bits leaves two distinct delays, or two distinct gaps, that are about equally common and
cannot be foretold. Honest jitter has one peak. Coarse timers and bursts leave several, but in a pattern.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stegvox.core.frames import Mask
from stegvox.scanning.clues import Clue, Floats, strongest_stretch
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice

_BLOCK, _LEAST_BLOCKS = 48, 6
_LEAST_SHIFT = 0.0014  # in seconds; many clocks tick in milliseconds
_VALLEY = 0.38  # of the way from the middle to a level
_HONEST_VALLEY, _CHANNEL_VALLEY = 0.2, 0.08  # the share of packets there: 0.25 for a bell, 0.23 if even
_STEP_VALLEY, _LEAST_TURNS = 0.16, 0.8
_LEAST_SPARSE, _EXACT = 30, 0.2
_TICKS = np.array([2, 2.5, 10 / 3, 4, 5, 8, 10, 15.6]) / 1000  # of timers, and of radio links that send again
_ONES, _EVEN_ONES = (0.35, 0.62), (0.41, 0.56)  # text has 0.45
_MAX_LAG, _MAX_CORRELATION, _MAX_BYTE_CORRELATION = 33, 0.25, 0.55
_MAX_UNEVENNESS = 0.2  # of the blocks' shifts
_LEAST_WANDER = 0.12  # of the squared drift that coin tosses average; their median is 0.45 of it


class _Levels(NamedTuple):
    surprise: float
    rows: slice
    shift: float
    places: Floats  # of each packet, where the levels are -1 and 1

    @property
    def bits(self) -> Mask:
        return self.places > 0


def clues(voice: Voice) -> Iterator[Clue]:
    if len(voice) <= _LEAST_BLOCKS * _BLOCK or not voice.usual_ticks or voice.is_video:
        return
    period = voice.usual_ticks / voice.clock
    errors = voice.gaps - voice.ticks / voice.clock
    if np.count_nonzero(np.abs(errors) > _LEAST_SHIFT / 2) < _BLOCK:
        return
    errors[np.abs(errors) > 1] = 0  # a new start of the timestamps
    delays = np.cumsum(errors)
    if found := next((one for one in _two_delays(delays) if one and not _is_a_timer(one, period)), None):
        why = f"packets are delayed by {1000 * found.shift:.1f} ms or not at all, as if by the toss of a coin"
    elif (found := _two_levels(errors)) and _wanders(errors[found.rows], found, period):
        why = f"the gaps between packets take two lengths, {1000 * found.shift:.1f} ms apart, at random"
    elif found := _sparse(delays, period):
        why = f"{found.bits.sum():,} packets, at random, are delayed by exactly {1000 * found.shift:.1f} ms"
    else:
        return
    yield Clue(found.surprise, why, "timing", "timing", voice.times[1:][found.rows], bits_of(found.bits))


def _two_delays(delays: Floats) -> Iterator[_Levels | None]:
    yield _two_levels(delays)
    yield _two_levels_by_steps(delays, 1)
    if (lag := _rhythm(delays)) > 1:
        yield _two_levels_by_steps(delays, lag)


def _two_levels(series: Floats) -> _Levels | None:
    """Each block's levels are its own quantiles, so a drifting clock and a few stragglers do no harm."""
    blocks = _in_blocks(series)
    ranked = np.sort(blocks)
    low, high = ranked[:, _BLOCK // 5, None], ranked[:, -1 - _BLOCK // 5, None]
    centred, widths = blocks - (low + high) / 2, high - low
    surprise, stretch = _emptiest(np.abs(centred) < _VALLEY / 2 * widths, widths[:, 0])
    centred = centred[stretch].ravel()
    if surprise < 0 or not _is_tossed(bits := centred > 0):
        return None
    shift = float(np.median(centred[bits]) - np.median(centred[~bits]))
    return _Levels(surprise, slice(stretch.start * _BLOCK, stretch.stop * _BLOCK), shift, 2 * centred / shift)


def _two_levels_by_steps(delays: Floats, lag: int) -> _Levels | None:
    """Where the delay also ramps and leaps, most steps still are none, or up and down in turn."""
    steps = _in_blocks(delays[lag:] - delays[:-lag])
    sizes = np.abs(steps)
    widths = np.sort(sizes)[:, 7 * _BLOCK // 10, None]
    surprise, stretch = _emptiest(np.abs(sizes - widths / 2) < _STEP_VALLEY * widths, widths[:, 0])
    if surprise < 0:
        return None
    shift = float(np.median(widths[stretch]))
    steps = steps[stretch].ravel() / shift
    steps = steps[: len(steps) // lag * lag].reshape(-1, lag)
    is_step = np.abs(steps) > 0.5
    latest = np.maximum.accumulate(is_step * np.arange(len(steps))[:, None])
    bits = np.take_along_axis(steps, latest, axis=0) > 0
    is_plain = np.abs(np.abs(steps) - 1) < 0.5
    takes_turns = (bits[1:] != bits[:-1])[is_plain[1:]].mean() > _LEAST_TURNS
    is_even = np.count_nonzero(is_plain) > 0.4 * np.count_nonzero(np.abs(steps) < 1.5)
    if not takes_turns or not is_even or not _is_tossed(bits.ravel()):
        return None
    places = np.where(bits, 1, -1) * np.where(np.abs(steps) > 1.5, 2 * np.abs(steps) - 1, 1)
    first = stretch.start * _BLOCK + lag
    return _Levels(surprise, slice(first, first + places.size), shift, places.ravel())


def _sparse(delays: Floats, period: float) -> _Levels | None:
    """A few packets with one delay that is no timer's tick, where all others are on time."""
    blocks = _in_blocks(delays)
    excess = (blocks - np.sort(blocks)[:, 2 * _BLOCK // 5, None]).ravel()
    late = excess[excess > _LEAST_SHIFT]
    if not _LEAST_SPARSE <= len(late) <= len(excess) / 2:
        return None
    shift = float(np.median(late))
    bits = np.abs(excess / shift - 1) < _EXACT
    is_between = ~bits & (excess > 2 * _EXACT * shift)
    is_tick = np.abs(np.r_[_TICKS, period] / shift - 1).min() < _EXACT / 3
    if is_tick or np.count_nonzero(is_between) > bits.sum() / 10 or _is_foreseeable(bits) or is_regular(bits):
        return None
    first, last = np.flatnonzero(bits)[[0, -1]]
    return _Levels(float(bits.sum()) / 2, slice(first, last + 1), shift, 2.0 * bits[first : last + 1] - 1)


def _rhythm(delays: Floats) -> int:
    """After how many packets a coarse timer's pattern comes round, or 1."""
    rows = np.arange(0, len(delays) - _MAX_LAG, len(delays) // 200 + 1)
    misfits = np.abs(delays[rows + np.arange(1, _MAX_LAG)[:, None]] - delays[rows]).mean(axis=1)
    return int(misfits.argmin()) + 1 if misfits.min() < 0.9 * misfits[0] else 1


def _in_blocks(series: Floats) -> Floats:
    return series[: len(series) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _emptiest(is_between: Mask, shifts: Floats) -> tuple[float, slice]:
    """The run of blocks with the fewest packets between their levels, if it is long and has one shift."""
    between = is_between.sum(axis=1)
    evidence = between * math.log(_CHANNEL_VALLEY / _HONEST_VALLEY)
    evidence += (_BLOCK - between) * math.log((1 - _CHANNEL_VALLEY) / (1 - _HONEST_VALLEY))
    evidence[shifts < _LEAST_SHIFT] = -_BLOCK / 8
    surprise, stretch = strongest_stretch(evidence)
    if surprise < 0 or stretch.stop - stretch.start < _LEAST_BLOCKS:
        return -math.inf, stretch
    narrow, usual, wide = np.percentile(shifts[stretch], [25, 50, 75])
    return surprise if wide - narrow < _MAX_UNEVENNESS * usual else -math.inf, stretch


def _is_tossed(bits: Mask) -> bool:
    return bool(_ONES[0] < bits.mean() < _ONES[1]) and not _is_foreseeable(bits)


def _is_foreseeable(bits: Mask) -> bool:
    """Text is, a little, from one byte to the next."""
    signs, lags = bits - bits.mean(), np.arange(1, _MAX_LAG)
    correlations = np.abs([signs[lag:] @ signs[:-lag] for lag in lags]) / (signs @ signs)
    is_bytewise = (lags % 8 == 0) | (lags % 7 == 0)
    limits = np.where(is_bytewise, _MAX_BYTE_CORRELATION, _MAX_CORRELATION + 0.1 * (lags > 1))
    return bool((correlations > limits).any())


def _is_a_timer(found: _Levels, period: float) -> bool:
    """A tick that divides the period splits packets evenly, while their phase lies on its edge.

    Then stragglers fall on further ticks, or the split drifts with the phase. A radio link that serves a
    sender once a period makes some packets wait for the next.
    """
    ticks = period / found.shift
    if abs(ticks - 1) < 0.1:
        return True
    if abs(ticks - round(ticks)) > 0.05 * ticks:
        return False
    stragglers = found.places[np.abs(found.places) > 1.6]
    if len(stragglers) > 2 and (np.abs(stragglers % 2 - 1) < 0.3).mean() > 0.7:
        return True
    shares = np.array([part.mean() for part in np.array_split(found.bits, 4)])
    return not _EVEN_ONES[0] < shares.mean() < _EVEN_ONES[1] or bool(shares.var() * len(found.places) > 3)


def _wanders(errors: Floats, found: _Levels, period: float) -> bool:
    """A sender that keeps time makes up for each long gap with short ones."""
    shift, bits = found.shift, found.bits
    centres = (errors - found.places * shift / 2)[::_BLOCK]
    is_fixed = np.subtract(*np.percentile(centres, [75, 25])) < _MAX_UNEVENNESS / 2 * shift
    if not is_fixed or shift > 1.9 * period or np.count_nonzero(np.diff(bits)) > 0.58 * len(bits):
        return False
    sums = errors[: len(errors) // 24 * 24].reshape(-1, 24).sum(axis=1)
    is_compact = np.percentile(np.abs(errors - np.median(sums) / 24), 80) < shift
    return bool(is_compact and np.median(np.square(sums - sums.mean())) > _LEAST_WANDER * 24 * shift**2 / 4)
