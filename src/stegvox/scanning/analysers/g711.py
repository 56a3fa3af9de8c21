"""G.711 in either law, through a `g711net` model."""

from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.frames import FrameStream
from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.detect.detector import DEFAULT_MODELS, Detector
from stegvox.detect.steps import Steps
from stegvox.scanning.analyser import Analyser, Examination, Finding
from stegvox.scanning.analysers.model import ModelAnalyser, shipped, weigh
from stegvox.streams.track import Track

_WHY = {
    "g711-lsb": "the lowest bit is unrelated to the sound in {:.0%} of the samples",
    "g711-matching": "about {:.0%} of the samples seem to have been moved to a level of a chosen parity",
    "zero-sign": "the sign of zero is unrelated to the sound in {:.0%} of the zeros",
}
_WHY_UNKNOWN = "the low bits of its samples are noisier than any encoder or line leaves them"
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
        return replace(
            examination,
            findings=tuple(_explained(one, steps, stream, detector) for one in examination.findings),
        )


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
