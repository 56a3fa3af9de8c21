"""A count of G.729's two outermost second lags, which no encoder chooses as overwriting makes it seem to.

Annex A never sends P2 = 0 or 31. The standard's main body sends them more often than their neighbours, 1 and
30. Overwriting the lowest bit of some of an Annex A stream's P2 gives a share between the two, which a
network that sees a moment at a time takes for the other encoder.
"""

import math

import numpy as np

from stegvox.detect.detector import Detector
from stegvox.g729.frames import P2
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.streams.track import Track

_OUTERMOST, _NEIGHBOURS = (0, 31), (1, 30)
_LEAST_SHARE = 0.5  # of the outermost among all four, from the main body's search
_STRAY_SHARE = 0.02  # that damaged frames may give an Annex A stream
_LONGEST_LULL = 20  # neighbours in a row. More are taken for another encoder's turn, such as a prompt
_MOST_COUNTED = 150  # an encoder's own share does not average out
_FRAMES_APART = 3  # a steady sound repeats one choice, which counts once


def analysers(model: Detector | None) -> list[Analyser]:
    return [LagAnalyser()]


class LagAnalyser:
    name, reads_payload, weight = "g729-lags", False, 0.1

    def applies(self, track: Track) -> bool:
        frames = track.frames
        return frames is not None and frames.codec == "g729" and "P2" in frames.known_fields

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        assert track.frames is not None
        indices = track.frames.fields[:, P2]
        rows = np.flatnonzero(((indices <= 1) | (indices >= 30)) & track.frames.is_speech)
        rows = rows[np.diff(rows, prepend=-_FRAMES_APART) >= _FRAMES_APART]
        outer = np.flatnonzero(np.isin(indices[rows], _OUTERMOST))
        lulls = np.diff(outer) - 1
        kept = lulls[lulls <= _LONGEST_LULL]
        count, total = len(kept), len(kept) + int(kept.sum())
        if not count or count / total >= _LEAST_SHARE:
            return Examination()
        surprise = min(
            _binomial_surprise(count / total, min(total, _MOST_COUNTED), _LEAST_SHARE),
            _binomial_surprise(len(outer) / len(rows), len(rows), _STRAY_SHARE)
            * (len(outer) > _STRAY_SHARE * len(rows)),
        )
        if surprise < -math.log(false_alarm_rate):
            return Examination(surprise)
        start, end = track.frames.positions[rows[outer[[0, -1]]]] / track.frames.schema.frames_per_second
        why = f"0 and 31 are {count / total:.0%} of P2's four outer values, which suits no pitch search"
        segment = Segment(float(start), float(end), score_of(surprise))
        return Examination(surprise, (Finding(surprise, why, None, None, (segment,), ("P2",)),))


def _binomial_surprise(share: float, trials: int, expected: float) -> float:
    """-log of the chance of a share this far to its side of `expected`, from its deviance."""
    parts = ((share, expected), (1 - share, 1 - expected))
    divergence = trials * sum(seen * math.log(seen / usual) for seen, usual in parts if seen)
    return divergence + math.log1p(math.sqrt(4 * math.pi * max(divergence, 0)))
