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
from stegvox.scanning.content import bits_of
from stegvox.scanning.voice import Voice

_BLOCK, _LEAST_BLOCKS = 48, 3
_LEAST_SHIFT = 0.0014  # in seconds; many clocks tick in milliseconds
_VALLEY = 0.45  # of the way from the middle to a level
_HONEST_VALLEY, _CHANNEL_VALLEY = 0.2, 0.08  # the share of packets there: 0.24 for a bell, 0.225 if even
_MAX_LAG, _MAX_CORRELATION = 32, 0.55
_MAX_SWITCHES = 0.6
_LEAST_WANDER = 0.12  # of the squared drift that coin tosses average; their median is 0.45 of it


class _Levels(NamedTuple):
    surprise: float
    rows: slice
    shift: float
    bits: Mask


def clues(voice: Voice) -> Iterator[Clue]:
    if len(voice) <= _LEAST_BLOCKS * _BLOCK or not voice.usual_ticks or voice.is_video:
        return
    period = voice.usual_ticks / voice.clock
    errors = voice.gaps - voice.ticks / voice.clock
    if np.count_nonzero(np.abs(errors) > _LEAST_SHIFT / 2) < _BLOCK:
        return
    errors[np.abs(errors) > 1] = 0  # a new start of the timestamps
    delays = np.cumsum(errors)
    if (found := _two_levels(delays)) and not _is_batched(found, period):
        why = f"packets are delayed by {1000 * found.shift:.1f} ms or not at all, as if by the toss of a coin"
    elif (found := _two_levels(errors)) and _wanders(errors[found.rows], found):
        why = f"the gaps between packets take two lengths, {1000 * found.shift:.1f} ms apart, at random"
    else:
        return
    yield Clue(found.surprise, why, "timing", "timing", voice.times[1:][found.rows], bits_of(found.bits))


def _two_levels(series: Floats) -> _Levels | None:
    """Each block's levels are its quartiles, so a drifting clock and a few stragglers do no harm."""
    blocks = series[: len(series) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    ranked = np.sort(blocks)
    low, high = ranked[:, _BLOCK // 5, None], ranked[:, -1 - _BLOCK // 5, None]
    places = (2 * blocks - low - high) / np.maximum(high - low, 1e-9)
    between = np.count_nonzero(np.abs(places) < _VALLEY * 0.85, axis=1)
    evidence = between * math.log(_CHANNEL_VALLEY / _HONEST_VALLEY)
    evidence += (_BLOCK - between) * math.log((1 - _CHANNEL_VALLEY) / (1 - _HONEST_VALLEY))
    evidence[(high - low)[:, 0] < _LEAST_SHIFT] = -evidence.max(initial=1) - 1
    surprise, stretch = strongest_stretch(evidence)
    if surprise < 0 or stretch.stop - stretch.start < _LEAST_BLOCKS:
        return None
    bits = places[stretch].ravel() > 0
    if not 0.35 < bits.mean() < 0.65 or _is_foreseeable(bits):
        return None
    rows = slice(stretch.start * _BLOCK, stretch.stop * _BLOCK)
    centred = (blocks - (low + high) / 2)[stretch].ravel()
    return _Levels(surprise, rows, float(np.median(centred[bits]) - np.median(centred[~bits])), bits)


def _is_foreseeable(bits: Mask) -> bool:
    signs = bits - bits.mean()
    return any(
        abs(signs[lag:] @ signs[:-lag]) > _MAX_CORRELATION * (signs @ signs) for lag in range(1, _MAX_LAG)
    )


def _is_batched(found: _Levels, period: float) -> bool:
    """A radio link that serves a sender once a period makes some packets wait for the next."""
    return abs(found.shift / period - 1) < 0.1


def _wanders(errors: Floats, found: _Levels) -> bool:
    """A sender that keeps time makes up for each long gap with short ones."""
    if np.count_nonzero(np.diff(found.bits)) > _MAX_SWITCHES * len(errors):
        return False
    shift = found.shift
    sums = errors[: len(errors) // 24 * 24].reshape(-1, 24).sum(axis=1)
    is_compact = np.percentile(np.abs(errors - np.median(sums) / 24), 90) < shift
    return bool(is_compact and np.median(np.square(sums - sums.mean())) > _LEAST_WANDER * 24 * shift**2 / 4)
