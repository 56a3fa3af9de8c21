"""Judging one G.729 stream."""

from dataclasses import replace

from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps, examine
from stegvox.g729.frames import FRAMES_PER_SECOND
from stegvox.scan.result import CLEAN, INCONCLUSIVE, STEGO, UNSUPPORTED, ScanResult
from stegvox.scan.verdict import DEFAULT_FALSE_ALARM_RATE, judge, score_of, timeline
from stegvox.streams.track import Track

_TIMELINE_POINTS = 120
_LEAST_SECONDS = 0.75  # what remains of a second, since a few frames repeat and a part step is dropped
_NOTED_SHARE = 0.25


def scan_track(
    found: Track, detector: Detector, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
) -> ScanResult:
    """Judge one stream."""
    stream = found.frames
    frames, seconds = (0, 0.0) if stream is None else (stream.speech_frames, stream.seconds)
    result = ScanResult(
        found.file,
        found.rtp,
        found.codec,
        frames,
        found.lost_packets,
        seconds,
        UNSUPPORTED,
        reason=found.reason,
        call=found.call,
        notes=found.notes,
    )
    if stream is None:
        return result
    stream.require(detector.shape.fields, found.file, f"the {detector.model} model")
    if frames < FRAMES_PER_SECOND:
        return replace(result, verdict=INCONCLUSIVE, reason="less than a second of speech frames")
    calibration, steps = detector.require_calibration(), examine(detector, stream)
    examined = len(steps) * steps.seconds
    why = "exact repeats, as in digital silence or a loop"
    if detector.shortest_run > 1:
        why += f", or runs shorter than {detector.shortest_run} frames"
    if examined >= _LEAST_SECONDS:
        if (left_out := frames / FRAMES_PER_SECOND - examined) > max(1, _NOTED_SHARE * examined):
            result = replace(result, notes=(*result.notes, f"{left_out:.0f} s gave no evidence: {why}"))
        return judged(result, steps, detector, false_alarm_rate)

    reason = f"all but a moment of it is {why}"
    surprise = judge(examine(detector, stream, strictly=False), calibration).surprise
    return replace(result, verdict=INCONCLUSIVE, reason=reason, score=score_of(surprise), surprise=surprise)


def judged(result: ScanResult, steps: Steps, detector: Detector, false_alarm_rate: float) -> ScanResult:
    """`result`, with the verdict that `steps` lead to."""
    calibration = detector.require_calibration()
    finding = judge(steps, calibration, false_alarm_rate, detector.shape.medium)
    return replace(
        result,
        verdict=STEGO if finding.flagged else CLEAN,
        score=score_of(finding.surprise),
        method=finding.method,
        rate=finding.rate,
        segments=finding.segments,
        surprise=finding.surprise,
        timeline=timeline(steps, calibration, _TIMELINE_POINTS),
    )
