"""Scanning files: reading their streams, running the detector and judging each."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from stegvox.detect.calibration import Calibration, Tally
from stegvox.detect.detector import Detector, load_detector
from stegvox.detect.steps import Steps, examine
from stegvox.errors import StegvoxError
from stegvox.files import PathLike, as_paths, check_output, find_files, is_companion
from stegvox.g729.frames import FRAMES_PER_SECOND
from stegvox.progress import log, track
from stegvox.scan.result import CLEAN, INCONCLUSIVE, STEGO, UNSUPPORTED, ScanResult
from stegvox.scan.verdict import DEFAULT_FALSE_ALARM_RATE, judge, score_of, timeline
from stegvox.streams.reader import read_streams
from stegvox.streams.track import NotG729Error, Track

Paths = PathLike | Iterable[PathLike]
ErrorHandler = Callable[[StegvoxError], None]

_TIMELINE_POINTS = 120
_MIN_CALIBRATION_STREAMS, _MIN_CALIBRATION_SECONDS = 20, 600


def scan(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    on_error: ErrorHandler | None = None,
) -> Iterator[ScanResult]:
    """Yield a result for each stream of each capture, G.729 file or folder. "-" is standard input.

    `false_alarm_rate` is the share of clean streams that may be flagged, whatever their length. A file that
    cannot be read raises its error, unless `on_error` takes it; then the other files are still scanned.
    """
    if not 0 < false_alarm_rate <= 0.5:
        raise StegvoxError(f"the false-alarm rate must be above 0 and at most 0.5, not {false_alarm_rate:g}")
    detector = _detector(model)
    return _results(paths, detector, false_alarm_rate, on_error or _raise)


def _results(
    paths: Paths, detector: Detector, false_alarm_rate: float, on_error: ErrorHandler
) -> Iterator[ScanResult]:
    workers, waiting = os.cpu_count() or 1, deque[Future[ScanResult] | StegvoxError]()

    def finished(keep: int) -> Iterator[ScanResult]:
        while len(waiting) > keep:
            if isinstance(entry := waiting.popleft(), StegvoxError):
                on_error(entry)
            else:
                yield entry.result()

    with ThreadPoolExecutor(workers) as pool:
        for found in _tracks(paths, detector, waiting.append):
            waiting.append(pool.submit(scan_track, found, detector, false_alarm_rate))
            yield from finished(keep=workers)
        yield from finished(keep=0)


def calibrate(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Fit a detector's thresholds to traffic that is known to be clean. With `out`, write the new model."""
    if out is not None:
        check_output(out, force=force)
    detector = _detector(model)
    tally, streams, seconds = Tally.empty(detector.shape.channels), 0, 0.0
    for found in track(_tracks(paths, detector, _raise), "Calibrating"):
        if found.frames is not None:
            evidence, step_seconds = examine(detector, found.frames).by_second()
            tally.add_clean(evidence, step_seconds)
            streams, seconds = streams + bool(len(evidence)), seconds + len(evidence) * step_seconds
    if streams < _MIN_CALIBRATION_STREAMS or seconds < _MIN_CALIBRATION_SECONDS:
        raise StegvoxError(
            f"calibration needs at least {_MIN_CALIBRATION_STREAMS} G.729 streams and {_MIN_CALIBRATION_SECONDS} s "
            f"of speech, but these files hold {streams} and {seconds:.0f} s; add more clean traffic"
        )
    training = {**detector.training, "recalibrated_on": {"streams": streams, "seconds": seconds}}
    detector = replace(detector, calibration=_calibration(detector).refitted(tally), training=training)
    if out is not None:
        detector.save(out, force=force)
    return detector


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
    if frames < FRAMES_PER_SECOND:
        return replace(result, verdict=INCONCLUSIVE, reason="less than a second of speech frames")
    calibration, steps = _calibration(detector), examine(detector, stream)
    if len(steps) * steps.seconds >= 0.75:  # a few frames repeat by chance, and a part step is dropped
        return _judged(result, steps, calibration, false_alarm_rate)

    reason = "nearly all frames repeat earlier ones, as in digital silence"
    if not detector.shape.per_frame:
        reason = (
            f"no {detector.shape.clip_length} frames in a row without a gap or a repeat, as this model needs"
        )
    surprise = judge(examine(detector, stream, strictly=False), calibration).surprise
    return replace(result, verdict=INCONCLUSIVE, reason=reason, score=score_of(surprise), surprise=surprise)


def _judged(
    result: ScanResult, steps: Steps, calibration: Calibration, false_alarm_rate: float
) -> ScanResult:
    finding = judge(steps, calibration, false_alarm_rate)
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


def _detector(model: PathLike | Detector | None) -> Detector:
    return model if isinstance(model, Detector) else load_detector(model or "codecnet")


def _calibration(detector: Detector) -> Calibration:
    if detector.calibration is None:
        raise StegvoxError(f"this {detector.model} model has no calibration, so it cannot give a verdict")
    return detector.calibration


def _raise(error: StegvoxError) -> None:
    raise error


def _tracks(paths: Paths, detector: Detector, on_error: ErrorHandler) -> Iterator[Track]:
    for named in as_paths(paths):
        try:
            files = find_files(named)
        except StegvoxError as error:
            on_error(error)
            continue
        for file in files:
            try:
                for found in read_streams(file):
                    if found.frames is not None:
                        found.frames.require(detector.shape.fields, file, f"the {detector.model} model")
                    yield found
            except NotG729Error as error:
                if file != named and is_companion(file):
                    log.warning("Skipped %s: it is not a capture or G.729", file)
                else:
                    on_error(error)
            except StegvoxError as error:
                on_error(error)
            except OSError as error:
                on_error(StegvoxError(f"{file}: {error.strerror}"))
