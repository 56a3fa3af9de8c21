"""Scanning an audio file: for a hider's header, and with the `waveform` detector."""

import math
from dataclasses import replace

import numpy as np

from stegvox.audio import open_audio, read_blocks
from stegvox.detect.calibration import Calibration
from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps
from stegvox.files import PathLike
from stegvox.hide.header import NewerCarrierError
from stegvox.hide.lsb import to_pcm16
from stegvox.hide.model import shipped_hider
from stegvox.hide.receiver import find_mark
from stegvox.hide.recordings import Tape, spans, true_length
from stegvox.scan.result import INCONCLUSIVE, STEGO, ScanResult
from stegvox.scan.tracks import judged
from stegvox.scan.verdict import DEFAULT_FALSE_ALARM_RATE, score_of

_BATCH_SAMPLES, _STEADY_CLIPS = 1 << 20, 4
_HEADER_SURPRISE = 30 * math.log(2)  # a few tries at a CRC of 32 bits


def scan_pcm(
    path: PathLike, detector: Detector, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
) -> ScanResult:
    """The detector's verdict, unless the file holds a hider's header, which settles it."""
    result = judge_pcm(path, detector, false_alarm_rate)
    try:
        mark = find_mark(path)
        if mark is None:
            return result
        hider, seconds = shipped_hider(mark.header.identity), mark.header.samples / mark.header.rate
        method, note = (
            hider.name if hider else None,
            f"holds the header of a hidden recording of {seconds:.1f} s",
        )
    except NewerCarrierError:
        method, note = None, "holds the header of a newer stegvox's hider"
    surprise = max(result.surprise, _HEADER_SURPRISE)
    return replace(
        result,
        verdict=STEGO,
        score=score_of(surprise),
        surprise=surprise,
        method=method,
        reason=None,
        notes=(note,),
    )


def judge_pcm(
    path: PathLike, detector: Detector, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
) -> ScanResult:
    """The detector's verdict alone, on the most suspicious channel."""
    with open_audio(path) as audio:
        rate, samples = audio.samplerate, true_length(path)
    result = ScanResult(str(path), None, "pcm", samples, 0, samples / rate, INCONCLUSIVE)
    channels = [steps for steps in _examine(path, samples, detector) if len(steps)]
    if not channels:
        return replace(result, reason=f"less than {detector.shape.clip_length / rate:.2g} s of sound")
    detector = replace(detector, calibration=_held_to_short_windows(detector.require_calibration()))
    # The channels share the false-alarm rate.
    results = [judged(result, steps, detector, false_alarm_rate / len(channels)) for steps in channels]
    result = max(results, key=lambda candidate: candidate.surprise)
    surprise = result.surprise - math.log(len(channels))
    return replace(result, score=score_of(surprise), surprise=surprise)


def _held_to_short_windows(calibration: Calibration) -> Calibration:
    """A data set's covers get another noise every few clips, which averages out. A file's noise does not."""
    kept = calibration.seconds <= _STEADY_CLIPS
    tables = {name: getattr(calibration, name)[kept] for name in ("seconds", "median", "shoulder", "tail")}
    # Log-odds pass t with a chance near exp(-t): a lighter tail only means that no cover came close.
    return replace(calibration, **tables | {"tail": np.maximum(tables["tail"], 1)})


def _examine(path: PathLike, samples: int, detector: Detector) -> list[Steps]:
    """A step for each clip of each channel, at the file's own rate, since resampling would erase low bits."""
    length = detector.shape.clip_length
    with open_audio(path) as audio:
        rate, channels, count = audio.samplerate, audio.channels, samples // length
    tape = Tape(read_blocks(path), row=(channels,))
    evidence = np.zeros((channels, count, detector.shape.channels), np.float32)
    sounding = np.zeros((channels, count), bool)
    for start, stop in spans(count, max(_BATCH_SAMPLES // (length * channels), 1)):
        clips = to_pcm16(tape.read(start * length, stop * length).T).reshape(channels, -1, length)
        sounding[:, start:stop] = kept = clips.min(axis=2) < clips.max(axis=2)
        evidence[:, start:stop][kept] = detector.evidence(clips[kept]).mean(axis=1)
    starts = np.arange(count) * length / rate
    # Calibration counts a clip as one second.
    return [
        Steps(e[kept], starts[kept], starts[kept] + length / rate, 1.0)
        for e, kept in zip(evidence, sounding, strict=True)
    ]
