"""Judging one G.729 stream."""

from dataclasses import replace

from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps, examine
from stegvox.g729.frames import FRAMES_PER_SECOND
from stegvox.scan.result import CLEAN, INCONCLUSIVE, STEGO, UNSUPPORTED, ScanResult
from stegvox.scan.verdict import DEFAULT_FALSE_ALARM_RATE, judge, score_of, timeline
from stegvox.streams.track import Track

_TIMELINE_POINTS = 120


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
    if len(steps) * steps.seconds >= 0.75:  # a few frames repeat by chance, and a part step is dropped
        return judged(result, steps, detector, false_alarm_rate)

    reason = "nearly all frames repeat earlier ones, as in digital silence"
    if detector.shortest_run > 1:
        reason = f"under a second lies in runs of {detector.shortest_run} frames with no gap or repeat"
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
