"""A `robust` carrier in a call's decoded sound or in an audio file, found by its pilot without its key."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import mono_blocks, resampled
from stegvox.detect.detector import Detector
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.modems import pilot
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.streams.decoding import decode_track, is_playable
from stegvox.streams.track import Track

# Codecs that keep a waveform well enough to carry the pilot. The rest model speech, and no secret survives.
_PLAIN_CODECS = ("pcmu", "pcma", "l16", "l24", "l8")
_SLOW_CODECS = ("g722", "g726-32", "g726-40", "aal2-g726-32", "aal2-g726-40", "dvi4", "opus", "mpa")
_SLOW_WINDOWS = 3  # from the start of such a stream, since decoding all of it would be most of a scan's time
_WHY = "its sound repeats a faint pattern every 0.512 s, as the pilot of a `robust` carrier does"
_WHY_OPEN = "its sound holds the pilot of a `robust` carrier that was hidden without a key"


def analysers(model: Detector | None) -> list[Analyser]:
    return [CarrierAnalyser()]


class CarrierAnalyser:
    name, reads_payload, weight = "carrier", False, 0.05

    def applies(self, track: Track) -> bool:
        return track.audio is not None or (track.codec in _PLAIN_CODECS + _SLOW_CODECS and is_playable(track))

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        windows = list(islice(_windows(track), _SLOW_WINDOWS if track.codec in _SLOW_CODECS else None))
        if not windows:
            return Examination()
        tests = math.log(2 * len(windows))
        surprises = [max(evidence.keyed, evidence.open) - tests for _, evidence in windows]
        surprise, segments = max(surprises), list[Segment]()
        if surprise < -math.log(false_alarm_rate):
            return Examination(surprise)
        for (span, _), own in zip(windows, surprises, strict=True):
            if own >= -math.log(false_alarm_rate):
                start = segments.pop().start if segments and segments[-1].end >= span.start else span.start
                segments.append(replace(span, start=start, score=score_of(surprise)))
        is_open = max(evidence.open for _, evidence in windows) - tests >= -math.log(false_alarm_rate)
        finding = Finding(surprise, _WHY_OPEN if is_open else _WHY, "robust", segments=tuple(segments))
        return Examination(surprise, (finding,))


def _windows(track: Track) -> Iterator[tuple[Segment, pilot.Evidence]]:
    """The last window reaches back, so that it is as long as the others."""
    rate, blocks = _sound(track)
    period = round(pilot.PERIOD_SECONDS * rate)
    size, length = (
        pilot.WINDOW_PERIODS * period,
        round((track.seconds if track.audio else track.own_seconds) * rate),
    )
    buffer = BlockBuffer(blocks)
    for _, stop in spans(length if length >= pilot.LEAST_PERIODS * period else 0, size):
        start = max(stop - size, 0)
        span = Segment(round(start / rate, 3), round(stop / rate, 3), 0)
        yield span, pilot.examine(buffer.read(start, stop + 2), period)


def _sound(track: Track) -> tuple[int, Iterator[NDArray[Any]]]:
    """At a rate where the pilot's period is a whole number of samples."""
    if track.audio is not None:
        rate = 8_000 if track.audio.rate <= 8_000 else pilot.RATE
        return rate, mono_blocks(track.audio.path, rate)
    own, blocks = decode_track(track)
    rate = 8_000 if own <= 8_000 else pilot.RATE
    return rate, blocks if own == rate else resampled(
        (block.astype(np.float32) for block in blocks), own, rate
    )
