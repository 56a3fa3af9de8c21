"""Data hidden in and between the packets of any codec, encrypted or not. Each module is one kind of check."""

from stegvox.detect.detector import Detector
from stegvox.scanning.analyser import Analyser, Examination
from stegvox.scanning.analysers.packets import (
    csrc,
    dtmf,
    extension,
    flags,
    order,
    padding,
    parity,
    rtcp,
    silence,
    surplus,
    timestamp,
    timing,
    trailer,
)
from stegvox.scanning.clues import WEIGHT, examination_of
from stegvox.scanning.voice import Voice
from stegvox.streams.track import Track

_OF_STREAM = (padding, extension, csrc, rtcp, dtmf, silence, surplus)
_OF_PASSAGE = (trailer, timestamp, flags, parity, order, timing)


def analysers(model: Detector | None) -> list[Analyser]:
    return [PacketAnalyser()]


class PacketAnalyser:
    name, reads_payload, weight = "packets", False, WEIGHT

    def applies(self, track: Track) -> bool:
        return track.flow is not None

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        voices = [Voice(passage) for passage in track.passages if not passage.is_echo]
        clues = [clue for check in _OF_STREAM for clue in check.clues(voices[0])]
        clues += [
            clue for voice in voices if len(voice) for check in _OF_PASSAGE for clue in check.clues(voice)
        ]
        return examination_of(track, clues, false_alarm_rate)
