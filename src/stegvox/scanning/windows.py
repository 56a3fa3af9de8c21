"""From evidence along a stream to a verdict, calibrated for its length.

Thin embedding throughout shows in the whole stream's mean, and a burst in one window's. Both are tested, and
the false-alarm rate is shared between all the tests, so it holds however long the stream is.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stegvox.core.arrays import true_runs
from stegvox.detect.calibration import Calibration, Doubles
from stegvox.detect.steps import Steps
from stegvox.scanning.analyser import Segment, Timeline, score_of

DEFAULT_FALSE_ALARM_RATE = 0.001

_WHOLE_STREAM_SHARE = 0.75  # of the false-alarm rate; the windows share the rest
_SHORTEST_WINDOW_SECONDS = 2
_SEGMENT_FALSE_ALARM_RATE = 0.02  # of each further segment in a stream that is flagged
_SWITCH_COST = 4.0  # in log-likelihood, of starting or ending a segment


@dataclass(frozen=True)
class Judgement:
    """`surprise` is -log of the chance that a clean stream looks this suspicious."""

    surprise: float
    flagged: bool
    segments: tuple[Segment, ...] = ()
    inside: Doubles | None = None  # (steps, channels): the evidence in the segments


def judge(
    steps: Steps,
    calibration: Calibration,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
) -> Judgement:
    sums = np.cumsum(np.pad(steps.evidence, ((1, 0), (0, 0))), axis=0, dtype=float)
    channels = calibration.responsive_channels
    log_shares = np.log(calibration.shares[channels])
    lengths = _window_lengths(steps, calibration)
    shares = {len(steps): _WHOLE_STREAM_SHARE if lengths else 1.0}
    for length in lengths:  # windows that overlap by more than half add few false alarms of their own
        shares[length] = (1 - _WHOLE_STREAM_SHARE) / len(lengths) / (2 * len(steps) / length - 1)

    best, window = -math.inf, (0, 0, 0)
    for length, share in shares.items():
        means = (sums[length:] - sums[:-length]) / length
        surprises = calibration.surprise(means, length * steps.seconds)[:, channels] + log_shares
        start, column = divmod(int(surprises.argmax()), len(channels))
        if (surprise := surprises.max() + math.log(share)) > best:
            best, window = float(surprise), (start, start + length, int(channels[column]))
    if best < -math.log(false_alarm_rate):
        return Judgement(best, flagged=False)

    segments, spans = [], []
    for start, stop in _locate(steps, calibration, *window):
        mean, length = steps.evidence[start:stop].mean(axis=0), stop - start
        surprise = (calibration.surprise(mean, length * steps.seconds)[channels] + log_shares).max()
        surprise -= math.log(len(steps) / length)  # it might have been anywhere
        holds_window = start < window[1] and window[0] < stop
        if holds_window or surprise > -math.log(_SEGMENT_FALSE_ALARM_RATE):
            spans.append((start, stop))
            score = score_of(best if holds_window else float(surprise))
            segments.append(Segment(float(steps.starts[start]), float(steps.ends[stop - 1]), score))
    inside = np.concatenate([steps.evidence[start:stop] for start, stop in spans], dtype=float)
    return Judgement(best, True, tuple(segments), inside)


def timelines(
    steps: Steps, calibration: Calibration, points: int, groups: Mapping[str, list[int]]
) -> dict[str, Timeline]:
    """For each group of channels, at most `points` stretches with the surprise of each on its own."""
    size = max(math.ceil(len(steps) / points), round(1 / steps.seconds), 1)
    starts = np.arange(max(len(steps) // size, 1)) * size
    stops = np.append(starts[1:], len(steps))
    means = np.add.reduceat(steps.evidence, starts) / (stops - starts)[:, None]
    surprises = calibration.surprise(means, size * steps.seconds)
    edges = steps.starts[starts].tolist(), steps.ends[stops - 1].tolist()
    return {
        name: list(zip(*edges, surprises[:, channels].max(axis=1).tolist(), strict=True))
        for name, channels in groups.items()
    }


def _window_lengths(steps: Steps, calibration: Calibration) -> list[int]:
    """In steps, doubling up to the longest calibrated window or half of the stream."""
    longest = min(len(steps) / 2, max(calibration.seconds[-1], 4 * _SHORTEST_WINDOW_SECONDS) / steps.seconds)
    lengths = max(round(_SHORTEST_WINDOW_SECONDS / steps.seconds), 1) << np.arange(12)
    return [int(length) for length in lengths if length <= longest]


def _locate(
    steps: Steps, calibration: Calibration, start: int, stop: int, channel: int
) -> list[tuple[int, int]]:
    """The stretches that are more like the most suspicious window than like clean speech."""
    evidence, clean = steps.evidence[:, channel].astype(float), calibration.median[-1, channel]
    variance = (
        calibration.spread_at(calibration.seconds[0])[channel] ** 2 * calibration.seconds[0] / steps.seconds
    )
    spans = [around := (start, stop)]
    for _ in range(2):  # the second pass starts from a better level than one window's
        inside = evidence[slice(*around)]
        # Capped, so that a faint stretch is not lost beside a strong one.
        shift = min(inside.mean() - clean, 3 * math.sqrt(variance))
        noise = max(variance, min(inside.var(), shift**2 / 3))
        found = _best_spans(shift * (evidence - clean - shift / 2) / noise)
        overlaps = [min(span[1], stop) - max(span[0], start) for span in found]
        if max(overlaps, default=0) <= 0:
            break
        spans, around = found, found[int(np.argmax(overlaps))]
    return spans


def _best_spans(gains: Doubles) -> list[tuple[int, int]]:
    """The spans whose summed `gains`, less a cost for each edge inside the stream, are greatest (Viterbi)."""
    lead, leads = 0.0, []  # of being inside a span over being outside
    for gain in gains.tolist():
        lead = min(max(lead, -_SWITCH_COST), _SWITCH_COST) + gain
        leads.append(lead)
    inside, states = leads[-1] > 0, []
    for lead in reversed(leads):
        inside = lead > 0 if abs(lead) > _SWITCH_COST else inside
        states.append(inside)
    return [(int(start), int(stop)) for start, stop in true_runs(states[::-1])]
