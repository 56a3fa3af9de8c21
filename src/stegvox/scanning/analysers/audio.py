"""Scanning an audio file: for a hider's open header, and with the `waveform` detector."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.audio import AudioFile, read_blocks, to_pcm16
from stegvox.detect.calibration import Calibration
from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.scanning.analyser import Analyser, Examination, Finding
from stegvox.scanning.analysers.model import shipped, weigh
from stegvox.streams.track import Track

_BATCH_SAMPLES, _STEADY_CLIPS = 1 << 20, 4
_HEADER_SURPRISE = 30 * math.log(2)  # a few tries at a CRC of 32 bits
_SURVIVE_CODECS = ("robust", "paper", "unknown")
_WHY = {
    "faint": "its quietest sounds lie on noise like that of `faint`",
    "clear": "it has a white hiss like that of `clear`",
    "robust": "it has a band of hiss like that of `robust`",
    "paper": "it is distorted as by the networks of `paper`",
    "lsb": "the low bits of its samples look replaced",
    "byte-lsb": "the lowest bit of every byte looks replaced, which moves samples by 256",
    None: "its noise floor or its low bits are unlike those of clean recordings",
}


def analysers(model: Detector | None) -> list[Analyser]:
    return [HeaderAnalyser(), WaveformAnalyser(model if model and model.shape.codec == "pcm" else None)]


def audio_of(track: Track) -> AudioFile:
    assert track.audio is not None
    return track.audio


class HeaderAnalyser:
    """Finds only carriers that were hidden without a key."""

    name, reads_payload, weight = "header", False, 0.001

    def applies(self, track: Track) -> bool:
        return track.audio is not None

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        from stegvox.hiding.header import DamagedCarrierError, NewerCarrierError
        from stegvox.hiding.model import shipped_hider
        from stegvox.hiding.receiver import find_lock

        try:
            if (lock := find_lock(audio_of(track), None, opening_only=True)) is None:
                return Examination()
            header = lock.sealed.header
            method = hider.name if (hider := shipped_hider(header.identity)) else None
            why = f"holds the header of a hidden recording of {header.samples / header.rate:.1f} s"
        except DamagedCarrierError:  # only its pilot is left, which the `carrier` analyser finds
            return Examination()
        except NewerCarrierError:
            method, why = None, "holds the header of a newer stegvox's hider"
        return Examination(_HEADER_SURPRISE, (Finding(_HEADER_SURPRISE, why, method),))


@dataclass(frozen=True)
class WaveformAnalyser:
    """Judges the most suspicious channel."""

    model: Detector | None = None
    name, reads_payload, weight = "waveform", True, 1.0

    def applies(self, track: Track) -> bool:
        return track.audio is not None

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        detector, audio = self.model or shipped("waveform"), audio_of(track)
        channels = [steps for steps in _examine(audio, detector) if len(steps)]
        if not channels:
            return Examination(
                shortfall=f"less than {detector.shape.clip_length / audio.rate:.2g} s of sound"
            )
        detector = replace(detector, calibration=held_to_short_windows(detector.require_calibration()))
        # The channels share the false-alarm rate.
        results = [weigh(steps, detector, false_alarm_rate / len(channels)) for steps in channels]
        result = max(results, key=lambda candidate: candidate.surprise)
        findings = tuple(replace(found, why=_WHY.get(found.method, _WHY[None])) for found in result.findings)
        return replace(result, surprise=result.surprise - math.log(len(channels)), findings=findings)


def held_to_short_windows(calibration: Calibration) -> Calibration:
    """A data set's covers get another noise every few clips, which averages out. A file's noise does not."""
    kept = calibration.seconds <= _STEADY_CLIPS
    tables = {name: getattr(calibration, name)[kept] for name in ("seconds", "median", "shoulder", "tail")}
    # Log-odds pass t with a chance near exp(-t): a lighter tail only means that no cover came close.
    return replace(calibration, **tables | {"tail": np.maximum(tables["tail"], 1)})


def _examine(audio: AudioFile, detector: Detector) -> list[Steps]:
    """A step for each clip of each channel, at the file's own rate, since resampling would erase low bits."""
    length, channels = detector.shape.clip_length, audio.channels
    buffer, count = BlockBuffer(read_blocks(audio.path), row=(channels,)), audio.samples // length
    evidence = np.zeros((channels, count, detector.shape.channels), np.float32)
    sounding = np.zeros((channels, count), bool)
    for start, stop in spans(count, max(_BATCH_SAMPLES // (length * channels), 1)):
        clips = to_pcm16(buffer.read(start * length, stop * length).T).reshape(channels, -1, length)
        sounding[:, start:stop] = kept = clips.min(axis=2) < clips.max(axis=2)
        evidence[:, start:stop][kept] = detector.evidence(clips[kept]).mean(axis=1)
    if not audio.is_exact:  # a decoder made these low bits, so nothing can have been put in them
        lost = [name not in _SURVIVE_CODECS for name in detector.shape.channel_names]
        evidence[..., lost] = np.minimum(evidence, detector.require_calibration().median[0])[..., lost]
    starts = np.arange(count) * length / audio.rate
    # Calibration counts a clip as one second.
    return [
        Steps(e[kept], starts[kept], starts[kept] + length / audio.rate, 1.0)
        for e, kept in zip(evidence, sounding, strict=True)
    ]
