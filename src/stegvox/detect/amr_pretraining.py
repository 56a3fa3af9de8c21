"""The recipe for the shipped AMR detectors: every lesson and rate, on a pool of varied calls in one mode."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stegvox.amr.frames import MODES, of_speech
from stegvox.amr.subframes import NARROW_12_2
from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.files import PathLike, Paths, as_paths, checkpoint_for
from stegvox.core.frames import Fields, FrameStream, Kind
from stegvox.core.progress import track
from stegvox.data.amr_covers import unspoken_call, varied_call
from stegvox.data.amr_tampering import METHODS, tamper
from stegvox.data.clips import MISSING, UNKNOWN_METHOD
from stegvox.data.varied import Corpus
from stegvox.detect.amr_lessons import CLIP_FRAMES, AmrSyllabus, lossy
from stegvox.detect.amr_pair_fitting import fitted_pair_count
from stegvox.detect.calibration import Tally
from stegvox.detect.detector import Detector, Evidence, load_detector
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import build_network, name_for
from stegvox.detect.pretraining import on_all_cores, take_what_fits, train_rounds
from stegvox.detect.steps import examine
from stegvox.detect.surveying import find_even_odds
from stegvox.detect.training import CHECKPOINT

_POOL_FRAMES, _CLIPS_PER_ROUND = 400, 1000
# Rare sounds decide where the thresholds lie, so most calls are short and there are many of them.
_CALL_FRAMES = (3200, *[800] * 4, *[400] * 15)
_RATES = np.arange(1, 10) / 9
_RESPONSES, _LEAST_PRESENT = 270, 0.9
_ODDS_FRAMES = (5, 12, 25, 50, 100, CLIP_FRAMES)
_POOL, _CLEAN, _SURVEY, _UNSPOKEN = 1, 2, 3, 4  # keep the random draws apart from training's


def pretrain_amr(
    speech: Paths,
    *,
    codec: str = NARROW_12_2,
    noise: Paths = (),
    out: PathLike,
    rounds: int,
    covers: int = 2400,
    start: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> Detector:
    """Train `amrnet` for the mode `codec` on nine tenths of the speakers, and calibrate it on the rest.

    Encoding is slow, so `covers` calls of eight seconds are made once, and half as many to calibrate on.
    `start` is an amrnet of any mode to begin from. An interrupted run resumes from `out`.checkpoint.
    """
    inputs = [*as_paths(speech), *as_paths(noise), *as_paths(start or ())]
    path, name = checkpoint_for(out, force=force, inputs=inputs), name_for("amrnet", codec.lower())
    network = build_network(name, CLIP_FRAMES, seed=seed)
    if start is not None:
        take_what_fits(network, load_detector(start, model="amrnet").weights)
    codec = network.codec
    trained, held_out = Corpus.read(speech, noise, sample_rate=MODES[codec].schema.sample_rate).split(seed)
    pool = training_pool(trained, codec, covers, seed)
    checkpoint = Checkpoint(CHECKPOINT, path, fingerprint([pool, *network.weights().values()], seed))
    train_rounds(
        network, AmrSyllabus(codec, pool), checkpoint, rounds=rounds, covers=_CLIPS_PER_ROUND, seed=seed
    )
    network.pairs = fitted_pair_count(pool, covers, codec, seed)

    how = {"how": "pretrain", "seed": seed, "start": start and Path(start).name, "rounds": rounds}
    detector = export_detector(network, name, how | {"covers": covers, "speakers": len(trained.speech)})
    calls = [
        varied_call(
            held_out,
            codec,
            _CALL_FRAMES[index % len(_CALL_FRAMES)],
            np.random.default_rng([seed, _CLEAN, index]),
        )
        for index in track(range(covers // 2), "Encoding")
    ]
    detector = surveyed(detector, calls, seed)
    detector.save(out, force=force)
    checkpoint.remove()
    return detector


def training_pool(corpus: Corpus, codec: str, covers: int, seed: int) -> Fields:
    """(calls, frames, fields). For every three varied calls there is one of two sounds other than speech."""
    calls = on_all_cores(lambda random: varied_call(corpus, codec, _POOL_FRAMES, random), covers, seed, _POOL)
    halves = on_all_cores(
        lambda random: unspoken_call(corpus.noise, codec, _POOL_FRAMES // 2, random),
        covers // 3 * 2,
        seed,
        _UNSPOKEN,
    )
    return np.concatenate([*calls, *halves]).reshape(-1, *calls[0].shape)


def as_stream(codec: str, fields: Fields) -> FrameStream:
    """MISSING frames count as lost."""
    kinds = np.where(fields[:, 0] == MISSING, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    return replace(of_speech(codec, fields.clip(0)), kinds=kinds)


def surveyed(detector: Detector, calls: list[Fields], seed: int) -> Detector:
    """`detector` with a calibration on clean `calls`, and on every lesson at each rate."""
    codec, random = detector.shape.codec, np.random.default_rng([seed, _SURVEY])
    lessons = sorted(set(detector.shape.channel_names) - {UNKNOWN_METHOD})
    tally = Tally.empty(detector.shape.channels, lessons)
    for call in track(calls, "Calibrating"):
        _add_once(tally, *examine(detector, as_stream(codec, lossy(call, random))).by_second())

    clean, stego = [], []
    covers = [
        call[-CLIP_FRAMES:] for call in calls if (call[-CLIP_FRAMES:, 0] != MISSING).mean() > _LEAST_PRESENT
    ]
    for index, cover in enumerate(track(covers[:_RESPONSES], "Measuring methods")):
        rate = _RATES[index % len(_RATES)]
        clean.append(detector.evidence(cover[None])[0])
        for lesson in (*lessons, UNKNOWN_METHOD):
            fields, as_encoder = cover.copy(), lesson in METHODS and random.random() < 0.5
            tamper(fields, codec, lesson, rate, random, as_encoder=as_encoder)
            evidence = detector.evidence((np.hstack([fields, cover]) if as_encoder else fields)[None])
            # Less what this sound scores anyway, which would be noise in so few clips.
            tally.add_stego(evidence.mean(axis=1) - clean[-1].mean(axis=0), lesson, rate)
            stego += [evidence[0]] * (lesson in METHODS)
    detector = detector.calibrated(tally.vector, lessons)
    calibration = detector.require_calibration()
    even_odds = [
        (frames / detector.shape.frames_per_second, find_even_odds(clean, stego, frames, calibration.shares))
        for frames in _ODDS_FRAMES
        if stego
    ]
    calibration = replace(
        calibration.with_bend(tally),
        shifts=calibration.shifts + calibration.median[-1],
        even_odds=np.reshape(even_odds, (-1, 2)),
    )
    return replace(detector, calibration=calibration)


def _add_once(tally: Tally, evidence: Evidence, step_seconds: float) -> None:
    """Each call counts once at each length. By its windows, one long odd sound would be the whole tail."""
    own = Tally.empty(evidence.shape[1], ())
    own.add_clean(evidence, step_seconds)
    tally.extent += own.extent / np.maximum(own.extent[:, :1], 1)
    tally.histograms += own.histograms / np.maximum(own.histograms.sum(axis=2, keepdims=True), 1)
