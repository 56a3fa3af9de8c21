"""AMR and AMR-WB: a network for each mode that has one, and checks of padding and silence for every mode."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, NARROW, AmrStream
from stegvox.core.frames import Kind
from stegvox.detect.detector import DEFAULT_MODELS, Detector
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.scanning.analysers.model import ModelAnalyser
from stegvox.scanning.clues import WEIGHT, counted, densest, rule_surprise
from stegvox.scanning.content import is_regular
from stegvox.streams.track import Track

_LEAST_CHANGES, _CHECKS_COST = 16, math.log(4)
# A descriptor is 35 bits of comfort noise, then one that is set unless it only marks the start of a pause.
_NOISE_BITS, _ENERGY_BITS, _UPDATE_FRAMES = 35, 6, 8
_FAR = 12  # steps of the energy, some 15 dB. Two in three random pairs differ by more
_HONEST_JUMPS, _HONEST_HASTE = 0.1, 0.05


class _Clue(NamedTuple):
    surprise: float
    why: str
    field: str
    rows: NDArray[np.intp]


def analysers(model: Detector | None) -> list[Analyser]:
    codecs = [codec for codec in MODES if codec in DEFAULT_MODELS or (model and model.shape.codec == codec)]
    return [*(ModelAnalyser.of(codec, model) for codec in codecs), FrameAnalyser()]


class FrameAnalyser:
    """It sees the frames of all the modes at once."""

    name, reads_payload, weight = "amr-frames", False, WEIGHT

    def applies(self, track: Track) -> bool:
        return isinstance(track.frames, AmrStream)

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        stream = track.frames
        assert isinstance(stream, AmrStream)
        clues = [
            clue._replace(surprise=clue.surprise - _CHECKS_COST)
            for clue in (*_padding(stream), *_silence(stream))
        ]
        findings = []
        for surprise, why, field, rows in clues:
            if surprise > -math.log(false_alarm_rate):
                edges = (
                    stream.positions[rows[[0, -1]]] + [0, 1]
                ) / stream.schema.frames_per_second + track.offset
                segment = Segment(float(edges[0]), float(edges[1]), score_of(surprise))
                findings.append(Finding(surprise, why, segments=(segment,), fields=(field,)))
        return Examination(max((clue.surprise for clue in clues), default=-math.inf), tuple(findings))


def _padding(stream: AmrStream) -> Iterator[_Clue]:
    """Padding that is set but always the same, or follows a fixed pattern, holds nothing."""
    padding = stream.set_padding() * (stream.kinds != Kind.LOST)
    if np.count_nonzero(padding) < _LEAST_CHANGES // 2:
        return
    types, changes = stream.stored[:, 0] >> 3 & 15, 0
    for frame_type in np.unique(types[padding > 0]):
        own = padding[(types == frame_type) & (stream.kinds != Kind.LOST)]
        if not is_regular(own):
            changes += int(np.count_nonzero(np.diff(own)))
    if changes >= _LEAST_CHANGES:
        rows = np.flatnonzero(padding)
        why = f"{counted(len(rows), 'frame')} have padding bits that are set, and keep changing"
        yield _Clue(rule_surprise(changes), why, "padding bits", rows)


def _silence(stream: AmrStream) -> Iterator[_Clue]:
    """Descriptors describe a room, so each is like the last, and come every eighth frame (TS 26.093, 5.1)."""
    rows = np.flatnonzero(stream.stored[:, 0] >> 3 & 15 == len(stream.band.modes))
    rows = rows[stream.kinds[rows] == Kind.SID]
    if len(rows) < 2:
        return
    bits = np.unpackbits(stream.stored[rows, 1:6], axis=1)
    rows, noise = rows[bits[:, _NOISE_BITS] == 1], bits[bits[:, _NOISE_BITS] == 1, :_NOISE_BITS]
    is_new = np.diff(noise, axis=0, prepend=2).any(axis=1)  # a gateway may send the last one again
    rows, end = rows[is_new], _NOISE_BITS - (stream.band is not NARROW)
    energies = noise[is_new, end - _ENERGY_BITS : end] @ 2 ** np.arange(_ENERGY_BITS)[::-1]
    surprise, chosen = densest(abs(np.diff(energies)) > _FAR, _HONEST_JUMPS)
    why = f"{counted(chosen.sum(), 'silence descriptor')} describe no steady background"
    yield _Clue(surprise, why, "silence descriptor", rows[1:][chosen])

    is_one_pause = np.diff(np.cumsum(stream.stored[:, 0] >> 3 & 15 < len(stream.band.modes))[rows]) == 0
    is_early = np.diff(stream.positions[rows]) < _UPDATE_FRAMES // 2
    surprise, chosen = densest(is_early & is_one_pause, _HONEST_HASTE)
    why = f"{counted(chosen.sum(), 'silence descriptor')} come far sooner than an encoder sends them"
    yield _Clue(surprise, why, "silence descriptor", rows[1:][chosen])
