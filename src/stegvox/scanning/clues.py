"""What a rule found in a stream's packets, and how that becomes an `Examination`.

A rule's surprise is not calibrated as a network's is. It is a likelihood ratio against a generous model of
honest equipment, or `rule_surprise` where no such equipment is known to break the rule at all.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.scanning.analyser import Examination, Finding, Segment, score_of
from stegvox.scanning.content import quoted
from stegvox.streams.track import Track

Floats = NDArray[np.float64]

WEIGHT = 0.1  # of an analyser of rules, against 1 for a network
_RULE_SURPRISE = 12.0
_CHECKS_COST = 3.0  # a stream meets about twenty checks
_PAUSE_SECONDS, _LEAST_SEGMENT_SECONDS, _MAX_SEGMENTS = 3.0, 0.02, 200


class Clue(NamedTuple):
    """`times` are those of the packets that carry, on the capture's clock. The rest is as in a `Finding`."""

    surprise: float
    why: str
    method: str | None
    field: str
    times: Floats
    recovered: bytes = b""


def rule_surprise(bits: float) -> float:
    """Of a broken rule that lets this much through."""
    return _RULE_SURPRISE + _CHECKS_COST + 2 * math.log1p(bits)


def strongest_stretch(evidence: Floats) -> tuple[float, slice]:
    """The run of log likelihood ratios with the greatest sum, and that sum less the cost of the search."""
    sums = np.concatenate([[0], np.cumsum(evidence)])
    gains = sums - np.minimum.accumulate(sums)
    stop = int(gains.argmax())
    return float(gains[stop]) - math.log(len(sums)), slice(int(sums[: stop + 1].argmin()), stop)


def densest(hits: Mask, honest_share: float) -> tuple[float, Mask]:
    """The surprise of the stretch with the most hits beyond their honest share, and the hits in it."""
    chosen = np.zeros(len(hits), bool)
    if not hits.any():
        return -math.inf, chosen
    shares = (min(3 * honest_share, 0.5), min(12 * honest_share, 0.9))
    surprise, stretch = max(
        (
            strongest_stretch(
                np.where(hits, math.log(share / honest_share), math.log((1 - share) / (1 - honest_share)))
            )
            for share in shares
        ),
        key=lambda found: found[0],
    )
    chosen[stretch] = hits[stretch]
    return surprise, chosen


def examination_of(track: Track, clues: Iterable[Clue], false_alarm_rate: float) -> Examination:
    weighed = [clue._replace(surprise=clue.surprise - _CHECKS_COST) for clue in clues]
    findings = [_finding(track, clue) for clue in weighed if clue.surprise > -math.log(false_alarm_rate)]
    timelines = {
        found.fields[0]: [(segment.start, segment.end, found.surprise) for segment in found.segments]
        for found in findings
    }
    if findings:
        timelines[""] = sorted(stretch for stretches in timelines.values() for stretch in stretches)
    surprise = max((clue.surprise for clue in weighed), default=-math.inf)
    return Examination(surprise, tuple(findings), timelines=timelines)


def _finding(track: Track, clue: Clue) -> Finding:
    assert track.flow is not None
    arrivals = np.sort(track.flow.packets["time"])
    times, everyone = np.sort(clue.times) - arrivals[0], arrivals - arrivals[0]
    pause = max(_PAUSE_SECONDS, (times[-1] - times[0]) / _MAX_SEGMENTS)
    is_cut = np.diff(times) > pause
    starts, ends = times[np.r_[True, is_cut]], times[np.r_[is_cut, True]]
    within = (everyone.searchsorted(ends, "right") - everyone.searchsorted(starts)).sum()
    segments = tuple(
        Segment(
            round(max(start, 0), 3), round(max(end, 0) + _LEAST_SEGMENT_SECONDS, 3), score_of(clue.surprise)
        )
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    )
    text = quoted(clue.recovered)
    return Finding(
        clue.surprise,
        f"{clue.why}: {text}" if text else clue.why,
        clue.method,
        round(len(times) / max(int(within), len(times)), 4),
        segments,
        (clue.field,),
        clue.recovered,
    )


def counted(count: SupportsInt, noun: str = "packet") -> str:
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"
