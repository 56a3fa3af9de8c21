"""Calibrating a pretrained `codecnet`: on varied clean calls, and on every lesson and method at each rate."""

from dataclasses import replace

import numpy as np

from stegvox.core.arrays import grouped
from stegvox.core.frames import Fields, Kind, Mask
from stegvox.core.progress import track
from stegvox.data.clips import MISSING, UNKNOWN_METHOD
from stegvox.data.signals import Random
from stegvox.data.tampering import tamper
from stegvox.data.varied import as_some_encoder_sees, excerpt, line, with_loss
from stegvox.detect.calibration import Doubles, Tally
from stegvox.detect.detector import Detector, Evidence
from stegvox.detect.lessons import CLIP_FRAMES, LESSONS, Syllabus
from stegvox.detect.steps import examine
from stegvox.embedding.g729 import METHODS
from stegvox.g729.frames import FRAME_SAMPLES, FRAMES_PER_SECOND, Stream

# Rare sounds decide where the thresholds lie, so most calls are short and there are many of them.
_CALL_FRAMES, _CALLS_PER_COVER = (6400, *[1600] * 9), 6
_RATES = np.arange(1, 10) / 9
_COVERS_PER_RESPONSE = 4  # of a round's, for each cover that carries every lesson
_CLIP_FRAMES = (10, 25, 50, 100, 200, CLIP_FRAMES)  # at which even odds are found
_EVEN_ODDS_RATE = 0.2  # below it, one clip tells too little to place them
_ALARM_COST = 1.7  # in misses. The thin and faint stego that is measured here would pull the middle down
_CLEAN, _RESPONSE = 2, 3  # keep the random draws apart from training's


def surveyed(detector: Detector, syllabus: Syllabus, covers: int, seed: int) -> Detector:
    """`detector` with a calibration, from an amount of sound in proportion to `covers`."""
    lessons = sorted({*LESSONS, *METHODS} - {UNKNOWN_METHOD, *syllabus.left_out})
    tally = Tally.empty(detector.shape.channels, lessons)
    for index in track(range(_CALLS_PER_COVER * covers), "Calibrating"):
        random = np.random.default_rng([seed, _CLEAN, index])
        call = clean_call(syllabus, _CALL_FRAMES[index % len(_CALL_FRAMES)], random)
        tally.add_clean(*examine(detector, call).by_second())

    clean, stego = [], []
    for index in track(range(max(covers // _COVERS_PER_RESPONSE, len(_RATES))), "Measuring methods"):
        random = np.random.default_rng([seed, _RESPONSE, index])
        speech = line(excerpt(syllabus.corpus.speech, CLIP_FRAMES * FRAME_SAMPLES, random), random)
        cover, rate = as_some_encoder_sees(speech, random), _RATES[index % len(_RATES)]
        clean.append(detector.evidence(cover.stream.fields[None])[0])
        for lesson in (*lessons, UNKNOWN_METHOD):
            evidence = detector.evidence(tamper(cover, {lesson: rate}, random)[0][None])
            # Less what this sound scores anyway, which would be noise in so few clips.
            tally.add_stego(evidence.mean(axis=1) - clean[-1].mean(axis=0), lesson, rate)
            stego += [evidence[0]] * int(lesson in detector.shape.methods and rate > _EVEN_ODDS_RATE)
    return _fitted(detector, tally, clean, stego)


def _fitted(detector: Detector, tally: Tally, clean: list[Evidence], stego: list[Evidence]) -> Detector:
    detector = detector.calibrated(tally.vector, tally.methods[:-1])
    calibration = detector.require_calibration()
    even_odds = [
        (frames / FRAMES_PER_SECOND, find_even_odds(clean, stego, frames, calibration.shares, _ALARM_COST))
        for frames in _CLIP_FRAMES
        if stego
    ]
    calibration = replace(
        calibration.with_bend(tally),
        shifts=calibration.shifts + calibration.median[-1],  # they were tallied as shifts already
        even_odds=np.reshape(even_odds, (-1, 2)),
    )
    return replace(detector, calibration=calibration)


def clean_call(syllabus: Syllabus, frames: int, random: Random) -> Stream:
    cover, unsent = syllabus.cover(frames, random)
    return as_received(cover.stream.fields, unsent, random)


def as_received(fields: Fields, unsent: Mask, random: Random) -> Stream:
    """Sometimes with packets lost."""
    fields = with_loss(fields, random.choice([0, 0, 0, 0.05, 0.3]) * random.random(), random)
    kinds = np.where(unsent | (fields[:, 0] == MISSING), Kind.LOST, Kind.SPEECH).astype(np.uint8)
    return Stream(fields, kinds, np.arange(len(fields)))


def find_even_odds(
    clean: list[Evidence], stego: list[Evidence], frames: int, shares: Doubles, alarm_cost: float = 1
) -> float:
    """The summed odds that divide clips of this length with the fewest errors."""
    covers, stegos = (
        np.sort(
            np.logaddexp.reduce(grouped(np.concatenate(side), frames).mean(axis=1) + np.log(shares), axis=1)
        )
        for side in (clean, stego)
    )
    errors = np.searchsorted(stegos, covers) / len(stegos) - alarm_cost * np.arange(len(covers)) / len(covers)
    return float(np.median(covers[errors < errors.min() + 0.01]))  # the least is too flat to trust
