"""Scanning an audio file: for a hider's header, and with the `waveform` detector."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.files import PathLike
from stegvox.detect.calibration import Calibration
from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps
from stegvox.scanning.analyser import Analyser, Examination, Finding
from stegvox.scanning.analysers.model import shipped, weigh
from stegvox.streams.track import Track

_BATCH_SAMPLES, _STEADY_CLIPS = 1 << 20, 4
_HEADER_SURPRISE = 30 * math.log(2)  # a few tries at a CRC of 32 bits


def analysers(model: Detector | None) -> list[Analyser]:
    return [HeaderAnalyser(), WaveformAnalyser(model if model and model.shape.codec == "pcm" else None)]


class HeaderAnalyser:
    name, reads_payload, weight = "header", False, 0.001

    def applies(self, track: Track) -> bool:
        return track.audio is not None

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        from stegvox.hiding.header import NewerCarrierError
        from stegvox.hiding.model import shipped_hider
        from stegvox.hiding.receiver import find_mark

        try:
            if (mark := find_mark(track.file)) is None:
                return Examination()
            hider, seconds = shipped_hider(mark.header.identity), mark.header.samples / mark.header.rate
            method, why = (
                hider.name if hider else None,
                f"holds the header of a hidden recording of {seconds:.1f} s",
            )
        except NewerCarrierError:
            method, why = None, "holds the header of a newer stegvox's hider"
        return Examination(_HEADER_SURPRISE, (Finding(_HEADER_SURPRISE, why, method),), notes=(why,))


@dataclass(frozen=True)
class WaveformAnalyser:
    """Judges the most suspicious channel."""

    model: Detector | None = None
    name, reads_payload, weight = "waveform", True, 1.0

    def applies(self, track: Track) -> bool:
        return track.audio is not None

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        detector = self.model or shipped("waveform")
        channels = [steps for steps in _examine(track.file, track.frame_count, detector) if len(steps)]
        if not channels:
            assert track.audio is not None
            return Examination(
                shortfall=f"less than {detector.shape.clip_length / track.audio.rate:.2g} s of sound"
            )
        detector = replace(detector, calibration=_held_to_short_windows(detector.require_calibration()))
        # The channels share the false-alarm rate.
        results = [weigh(steps, detector, false_alarm_rate / len(channels)) for steps in channels]
        result = max(results, key=lambda candidate: candidate.surprise)
        return replace(result, surprise=result.surprise - math.log(len(channels)))


def _held_to_short_windows(calibration: Calibration) -> Calibration:
    """A data set's covers get another noise every few clips, which averages out. A file's noise does not."""
    kept = calibration.seconds <= _STEADY_CLIPS
    tables = {name: getattr(calibration, name)[kept] for name in ("seconds", "median", "shoulder", "tail")}
    # Log-odds pass t with a chance near exp(-t): a lighter tail only means that no cover came close.
    return replace(calibration, **tables | {"tail": np.maximum(tables["tail"], 1)})


def _examine(path: PathLike, samples: int, detector: Detector) -> list[Steps]:
    """A step for each clip of each channel, at the file's own rate, since resampling would erase low bits."""
    from stegvox.core.audio import open_audio, read_blocks
    from stegvox.hiding.lsb import to_pcm16
    from stegvox.hiding.recordings import Tape, spans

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
