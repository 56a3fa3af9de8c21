"""A trained detector as an analyser of a codec's frames."""

import functools
from dataclasses import dataclass, replace
from typing import Self

from stegvox.core.frames import FrameStream
from stegvox.core.progress import log, printable
from stegvox.detect.detector import DEFAULT_MODELS, Detector, load_detector, shipped_path
from stegvox.detect.explanation import explain
from stegvox.detect.steps import Steps, examine
from stegvox.scanning.analyser import Analyser, Examination, Finding
from stegvox.scanning.windows import judge, timelines
from stegvox.streams.track import Track

_TIMELINE_POINTS = 120
_LEAST_SECONDS = 0.75  # what remains of a second, since a few frames repeat and a part step is dropped
_NOTED_SHARE = 0.25


def analysers(model: Detector | None) -> list[Analyser]:
    return [ModelAnalyser.of("g729", model)]


@functools.cache
def shipped(name: str) -> Detector:
    return load_detector(shipped_path(name))


@dataclass(frozen=True)
class ModelAnalyser:
    """It is named after its codec. Without a `model`, the shipped one loads when a stream first needs it."""

    name: str
    model: Detector | None = None
    reads_payload = True
    weight = 1.0

    @classmethod
    def of(cls, codec: str, model: Detector | None) -> Self:
        """With `model` if that reads `codec`."""
        if model is None or model.shape.codec != codec:
            return cls(codec)
        log.info(
            "This %s model is known to find %s.",
            model.model,
            printable(", ".join(model.finds)) or "no named method",
        )
        return cls(codec, model)

    def applies(self, track: Track) -> bool:
        return track.frames is not None and track.frames.codec == self.name

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        detector, stream = self.model or shipped(DEFAULT_MODELS[self.name]), track.frames
        assert isinstance(stream, FrameStream)
        stream.require(detector.shape.fields, track.file, f"the {detector.model} model")
        if stream.speech_frames < stream.schema.frames_per_second:
            return Examination(shortfall="less than a second of speech frames")
        steps = examine(detector, stream)
        examined = len(steps) * steps.seconds
        why = "exact repeats, as in digital silence or a loop"
        if detector.shortest_run > 1:
            why += f", or runs shorter than {detector.shortest_run} frames"
        if examined < _LEAST_SECONDS:
            surprise = judge(
                examine(detector, stream, strictly=False), detector.require_calibration()
            ).surprise
            return Examination(surprise, shortfall=f"all but a moment of it is {why}")
        examination = weigh(steps, detector, false_alarm_rate)
        if (left_out := stream.speech_frames / stream.schema.frames_per_second - examined) > max(
            1, _NOTED_SHARE * examined
        ):
            return replace(examination, notes=(f"{left_out:.0f} s gave no evidence: {why}",))
        return examination


def weigh(steps: Steps, detector: Detector, false_alarm_rate: float) -> Examination:
    """What a detector's `steps` along a stream amount to."""
    calibration = detector.require_calibration()
    judged = judge(steps, calibration, false_alarm_rate)
    tested = calibration.responsive_channels.tolist()
    if judged.inside is None:
        return Examination(
            judged.surprise, timelines=timelines(steps, calibration, _TIMELINE_POINTS, {"": tested})
        )
    told = explain(
        judged.inside.mean(axis=0), len(judged.inside) * steps.seconds, detector.shape, calibration
    )
    finding = Finding(judged.surprise, told.why, told.method, told.rate, judged.segments, told.fields)
    groups = {"": tested} | {
        channel.name: [index]
        for index, channel in enumerate(detector.shape.outputs)
        if channel.name not in detector.shape.methods and set(channel.fields) & set(told.fields)
    }
    return Examination(
        judged.surprise, (finding,), timelines=timelines(steps, calibration, _TIMELINE_POINTS, groups)
    )
