"""The recipe for the shipped `codecnet`: every method, rate and kind of cover, made afresh each round."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.files import PathLike, Paths, checkpoint_for
from stegvox.core.frames import Kind
from stegvox.core.progress import log, track
from stegvox.data.clips import COVER, MISSING, Clips, join
from stegvox.data.signals import Random
from stegvox.data.varied import Corpus, embed_at_random, scattered_or_burst, varied_cover, with_loss
from stegvox.detect.calibration import Tally
from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.learner import Learner
from stegvox.detect.models.codecnet import CodecNet
from stegvox.detect.models.network import build_network
from stegvox.detect.steps import examine
from stegvox.detect.training import CHECKPOINT, epoch_seed
from stegvox.g729.frames import Stream

Made = TypeVar("Made")

_CLIP_FRAMES = 200
_COVERS_PER_ROUND = 1500
_DECAY_SHARE = 0.5  # of the rounds, at the end, in which the learning rate falls to zero
_CALIBRATION_FRAMES = 6400
_TRAINING, _VALIDATION, _CALIBRATION, _RESPONSE = range(4)  # keep the random draws apart


def pretrain(
    speech: Paths,
    *,
    noise: Paths = (),
    out: PathLike,
    rounds: int,
    covers: int = _COVERS_PER_ROUND,
    seed: int = 0,
    force: bool = False,
) -> Detector:
    """Train `codecnet` on nine tenths of the speakers, and calibrate it on the rest.

    Each round makes `covers` new two-second covers. An interrupted run resumes from `out`.checkpoint.
    """
    checkpoint = checkpoint_for(out, force=force)
    corpus = Corpus.read(speech, noise)
    trained, held_out = corpus.split(seed)
    learner, finished = Learner(build_network("codecnet", _CLIP_FRAMES, seed=seed)), 0
    run = fingerprint([np.array([len(samples) for samples in (*corpus.speech, *corpus.noise)])], seed, covers)
    progress = Checkpoint(CHECKPOINT, checkpoint, run)
    finished = progress.resume(lambda arrays, facts: learner.load_state(arrays) or facts["rounds"]) or 0  # type: ignore[func-returns-value]

    def make(corpus: Corpus, *numbers: int) -> Clips:
        return join(_on_all_cores(lambda random: _variants(corpus, random), covers, seed, *numbers))

    # Making clips costs more than training on them, so each serves in two rounds.
    validation, older = make(held_out, _VALIDATION), make(trained, _TRAINING, finished)
    for done in range(finished, rounds):
        newer = make(trained, _TRAINING, done + 1)
        rate = learner.network.learning_rate * min((rounds - done) / (_DECAY_SHARE * rounds + 1), 1)
        learner.train_epoch(join([older, newer]), seed=epoch_seed(seed, done), learning_rate=rate)
        older = newer
        if done % 5 == 4 or done == rounds - 1:
            loss, _, count = learner.validate(validation)
            log.info("Round %d of %d: validation loss %.4f", done + 1, rounds, loss / count)
        progress.save(learner.state(), {"rounds": done + 1})

    how = {
        "how": "pretrain",
        "seed": seed,
        "rounds": rounds,
        "covers": covers,
        "speakers": len(trained.speech),
    }
    detector = export_detector(learner.network, "codecnet", how)
    # Roughly first, since examining a stream needs to know what clean speech scores.
    detector = _calibrated(detector.calibrated(detector.tally(validation)), held_out, covers, seed)
    detector.save(out, force=force)
    checkpoint.unlink(missing_ok=True)
    return detector


def _on_all_cores(make: Callable[[Random], Made], count: int, *numbers: int) -> list[Made]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(lambda index: make(np.random.default_rng([*numbers, index])), range(count)))


def _variants(corpus: Corpus, random: Random) -> Clips:
    """One cover, and stego copies of it. The hardest method comes most often."""
    warm_up = random.choice([0, 50, 50, 50])  # calls start with the encoder at rest, but most clips do not
    cover = varied_cover(corpus, _CLIP_FRAMES + warm_up, random)
    loss = random.choice([0, 0.03, 0.1, 0.6], p=[0.8, 0.1, 0.07, 0.03]) * random.uniform(0.3, 1.2)
    parts = []
    for method in (COVER, COVER, "cnv-substitute", "cnv", random.choice(["cnv", "pms", "pulse-lsb"])):
        rate = 0 if method == COVER else _draw_rate(method, random)
        carrying = scattered_or_burst(cover.speech_frames, rate, random)
        fields = cover.stream.fields if method == COVER else embed_at_random(cover, method, carrying, random)
        fields = with_loss(fields[warm_up:], loss, random)
        labels = carrying[warm_up:] & (fields[:, 0] != MISSING)
        parts.append(
            Clips.alike(fields[None], source="", method=str(method), rate=rate, carrying=labels[None])
        )
    return join(parts)


def _draw_rate(method: str, random: Random) -> float:
    """From 5% to 100%, and most often where the method is on the edge of being found."""
    skew = {"cnv-substitute": 4, "cnv": 2.2}.get(method, 0.7)
    return min(0.05 + 1.05 * random.random() ** skew, 1.0)


def _calibrated(detector: Detector, corpus: Corpus, calls: int, seed: int) -> Detector:
    """Measure the detector on clean calls, some lossy or looped, and on each method at each rate."""
    tally = Tally.empty(detector.shape.channels)
    for index in track(range(calls), "Calibrating"):
        random = np.random.default_rng([seed, _CALIBRATION, index])
        fields = varied_cover(corpus, _CALIBRATION_FRAMES, random).stream.fields
        fields = with_loss(fields, random.choice([0, 0, 0, 0.05, 0.3]) * random.random(), random)
        kinds = np.where(fields[:, 0] == MISSING, Kind.LOST, Kind.SPEECH).astype(np.uint8)
        tally.add_clean(*examine(detector, Stream(fields, kinds, np.arange(len(fields)))).by_second())

        cover, rate = varied_cover(corpus, 2 * _CLIP_FRAMES, random), (index % 9 + 1) / 9
        for method in CodecNet.methods:
            stego = embed_at_random(cover, method, random.random(cover.speech_frames) < rate, random)
            tally.add_stego(detector.evidence(stego[None]).mean(axis=1), method, rate)
    return detector.calibrated(tally.vector)
