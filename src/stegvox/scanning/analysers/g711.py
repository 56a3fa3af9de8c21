"""G.711 in either law, through a `g711net` model."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stegvox.core.arrays import true_runs
from stegvox.core.frames import FrameStream
from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.detect.calibration import Calibration
from stegvox.detect.detector import DEFAULT_MODELS, Detector
from stegvox.detect.steps import Steps
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.scanning.analysers.model import ModelAnalyser, shipped, weigh
from stegvox.streams.track import Track

_WHY = {
    "g711-lsb": "the lowest bit is unrelated to the sound in {:.0%} of the samples",
    "g711-matching": "its noise is that of steps that set the lowest bit in up to {:.0%} of the samples",
    "zero-sign": "the sign of zero is unrelated to the sound in {:.0%} of the zeros",
}
_WHY_UNKNOWN = "the low bits of its samples are noisier than any encoder or line leaves them"
_BURST_SECONDS, _STEADY_SECONDS = 3, 30
_BURST_SHARE = (
    0.25  # of the false-alarm rate: that of the shared windows, whose thresholds lie above this one
)
_NAMING_LEAD = 1.0  # in log-odds, over every other method


def analysers(model: Detector | None) -> list[Analyser]:
    return [G711Analyser.of("g711", model)]


@dataclass(frozen=True)
class G711Analyser(ModelAnalyser):
    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        from stegvox.detect.g711_steps import SECOND, examine_g711, suits

        detector, stream = self.model or shipped(DEFAULT_MODELS[self.name]), track.frames
        assert stream is not None
        if not suits(detector) or stream.speech_frames < SECOND:
            return super().examine(track, false_alarm_rate)
        steps = examine_g711(detector, stream)
        examination = weigh(steps, detector, false_alarm_rate)
        if not examination.findings and len(steps) > _STEADY_SECONDS:
            burst = _strongest_burst(steps, detector.require_calibration())
            findings = (burst,) if burst.surprise > -math.log(false_alarm_rate) else ()
            examination = replace(
                examination, surprise=max(examination.surprise, burst.surprise), findings=findings
            )
        return replace(
            examination,
            findings=tuple(_explained(one, steps, stream, detector) for one in examination.findings),
        )


def _strongest_burst(steps: Steps, calibration: Calibration) -> Finding:
    """False alarms come from a line's state, which lasts, so a call has fewer chances than windows."""
    tested = calibration.responsive_channels
    means = sliding_window_view(steps.evidence, _BURST_SECONDS, axis=0).mean(axis=2, dtype=float)
    shares = calibration.shares[tested] * _BURST_SHARE / (1 + len(steps) / _STEADY_SECONDS)
    surprises = calibration.surprise(means, _BURST_SECONDS)[:, tested] + np.log(shares)
    start, column = np.unravel_index(surprises.argmax(), surprises.shape)
    surprise, channel = float(surprises.max()), tested[column]
    runs = true_runs(steps.evidence[:, channel] >= means[start, channel] / 2)
    segments = (
        Segment(float(steps.starts[first]), float(steps.ends[stop - 1]), score_of(surprise))
        for first, stop in runs
    )
    return Finding(surprise, _WHY_UNKNOWN, segments=tuple(segments))


def _explained(finding: Finding, steps: Steps, stream: FrameStream, detector: Detector) -> Finding:
    """The network's log-odds level off as the rate rises, so the rate is measured on the samples."""
    from stegvox.detect.g711_rates import estimate_rate

    times = stream.positions / stream.schema.frames_per_second
    inside, rows = np.zeros(len(steps), bool), np.zeros(len(times), bool)
    for segment in finding.segments:
        inside |= (segment.start <= steps.starts) & (steps.ends <= segment.end)
        rows[slice(*np.searchsorted(times, [segment.start, segment.end]))] = True
    tested = detector.require_calibration().responsive_channels
    evidence = steps.evidence[inside].mean(axis=0)[tested]
    method = detector.shape.channel_names[tested[evidence.argmax()]]
    if method == UNKNOWN_METHOD or np.count_nonzero(evidence > evidence.max() - _NAMING_LEAD) > 1:
        return replace(finding, why=_WHY_UNKNOWN, method=None, rate=None, fields=())
    rate = estimate_rate(stream.fields[rows & stream.is_speech].ravel(), method)
    return replace(finding, why=_WHY[method].format(rate), method=method, rate=rate, fields=())
