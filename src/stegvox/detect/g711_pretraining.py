"""The recipe for the shipped `g711net`: varied covers and embedders, made afresh each round."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.files import PathLike, Paths, as_paths, checkpoint_for
from stegvox.core.frames import Fields
from stegvox.core.progress import log, track
from stegvox.data.clips import COVER, MISSING, UNKNOWN_METHOD, Clips, join
from stegvox.data.g711_covers import carried, talker, varied_g711
from stegvox.data.g711_stego import LSB, MATCHING, METHODS, ZERO_SIGN, embed_somehow
from stegvox.data.signals import Random
from stegvox.data.varied import Corpus
from stegvox.detect.calibration import TAIL_SHARE, Calibration, Tally
from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.g711_steps import SECOND, examine_g711
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import build_network
from stegvox.detect.training import CHECKPOINT, epoch_seed
from stegvox.g711.companding import to_stream
from stegvox.g711.levels import FRAME_SAMPLES, SAMPLE_RATE, SCHEMA

MODEL = "g711net"
_CLIP_FRAMES = 5 * SECOND
_DECAY_SHARE = 0.6  # of the rounds, at the end, in which the learning rate falls to zero
_CALIBRATION_SECONDS, _CALIBRATION_CALLS = 10, 8  # calls for each of a round's covers
_FAR_SHARE = 0.0025
_LEAST_TAIL = 1.0  # true log-odds pass t with a chance below exp(-t), but perhaps not far below
_LEAST_CHANGES = 40  # in a clip; fewer carry nothing worth the name
_TRAINING, _VALIDATION, _CALIBRATION = range(3)  # keep the random draws apart


def pretrain_g711(
    speech: Paths,
    *,
    noise: Paths = (),
    out: PathLike,
    rounds: int,
    covers: int = 1000,
    seed: int = 0,
    force: bool = False,
) -> Detector:
    """Train `g711net` on nine tenths of the speakers, and calibrate it on the rest.

    Each round makes `covers` new five-second sounds. An interrupted run resumes from `out`.checkpoint.
    """
    checkpoint = checkpoint_for(out, force=force, inputs=[*as_paths(speech), *as_paths(noise)])
    corpus = Corpus.read(speech, noise)
    trained, held_out = corpus.split(seed)
    learner = Learner(build_network(MODEL, _CLIP_FRAMES, seed=seed))
    run = fingerprint(
        [np.array([len(samples) for samples in (*corpus.speech, *corpus.noise)])], MODEL, seed, covers
    )
    progress = Checkpoint(CHECKPOINT, checkpoint, run)
    finished = progress.resume(lambda arrays, facts: learner.load_state(arrays) or facts["rounds"]) or 0  # type: ignore[func-returns-value]

    def make(corpus: Corpus, *numbers: int) -> Clips:
        return join([_variants(corpus, np.random.default_rng([seed, *numbers, at])) for at in range(covers)])

    validation = make(held_out, _VALIDATION)
    for done in range(finished, rounds):
        rate = learner.network.learning_rate * min((rounds - done) / (_DECAY_SHARE * rounds + 1), 1)
        loss = learner.train_epoch(
            make(trained, _TRAINING, done), seed=epoch_seed(seed, done), learning_rate=rate
        )
        log.info("Round %d of %d: loss %.4f", done + 1, rounds, loss)
        if done % 10 == 9 or done == rounds - 1:
            loss, _, count = learner.validate(validation)
            log.info("Validation loss %.4f", loss / count)
        progress.save(learner.state(), {"rounds": done + 1})

    how = {
        "how": "pretrain",
        "seed": seed,
        "rounds": rounds,
        "covers": covers,
        "speakers": len(trained.speech),
    }
    detector = _calibrated(
        export_detector(learner.network, MODEL, how), held_out, _CALIBRATION_CALLS * covers, seed
    )
    detector.save(out, force=force)
    progress.remove()
    return detector


def _variants(corpus: Corpus, random: Random) -> Clips:
    """One sound over three chains of equipment, since sounds cost the most to make."""
    sound = talker(corpus, _CLIP_FRAMES * FRAME_SAMPLES, random)
    other = str(random.choice([LSB, MATCHING, ZERO_SIGN, ZERO_SIGN, UNKNOWN_METHOD]))
    return join([_pair(carried(sound, random), method, random) for method in (LSB, MATCHING, other)])


def _pair(cover: Fields, stego_method: str, random: Random) -> Clips:
    """A cover and a stego copy. Some are cut short, and some hold only a burst."""
    length = len(cover) if random.random() < 0.9 else random.integers(1, _CLIP_FRAMES // SECOND) * SAMPLE_RATE
    parts = []
    for method in (COVER, stego_method):
        rate = 0 if method == COVER else _draw_rate(method, random)
        fields = cover.copy() if method == COVER else embed_somehow(cover, method, rate, random)
        if random.random() < 0.3:
            start, stop = np.sort(random.integers(-len(cover) // 2, 3 * len(cover) // 2, 2).clip(0))
            fields[:start], fields[stop:] = cover[:start], cover[stop:]
        changed = fields != cover
        changed[length:], fields[length:] = False, MISSING
        if method == COVER or changed.sum() >= _LEAST_CHANGES:
            shape = (1, _CLIP_FRAMES, FRAME_SAMPLES)
            labels = {"method": method, "rate": rate, "carrying": changed.reshape(shape).any(axis=2)}
            parts.append(
                Clips.alike(fields.reshape(shape), source="", known_fields=(), codec=SCHEMA.codec, **labels)
            )
    return join(parts)


def _draw_rate(method: str, random: Random) -> float:
    """Most often where the method is on the edge of being found."""
    least = {LSB: 0.04, MATCHING: 0.3}.get(method, 0.3)
    return min(least ** random.uniform(-0.3 if method == MATCHING else -0.15, 1), 1.0)


def _calibrated(detector: Detector, corpus: Corpus, calls: int, seed: int) -> Detector:
    """Measure the detector on clean calls, and on each method at each rate."""
    tally, calls_seen = Tally.empty(detector.shape.channels, METHODS), []
    for index in track(range(calls), "Calibrating"):
        random = np.random.default_rng([seed, _CALIBRATION, index])
        fields = varied_g711(corpus, _CALIBRATION_SECONDS * SAMPLE_RATE, random)
        calls_seen.append(examine_g711(detector, to_stream(fields)).evidence)
        tally.add_clean(calls_seen[-1], 1)
        method, rate = (*METHODS, UNKNOWN_METHOD)[index % 4], (index % 9 + 1) / 9
        cover = fields[: _CLIP_FRAMES * FRAME_SAMPLES]
        if (
            np.count_nonzero((stego := embed_somehow(cover, method, rate, random, plainly=True)) != cover)
            >= _LEAST_CHANGES
        ):
            tally.add_stego(detector.evidence(to_stream(stego).fields[None]).mean(axis=1), method, rate)
    detector = detector.calibrated(tally.vector, METHODS)
    return replace(
        detector, calibration=_fitted_far_out(detector.require_calibration(), np.array(calls_seen))
    )


def _fitted_far_out(calibration: Calibration, evidence: NDArray[np.float32]) -> Calibration:
    """With the tail through the most suspicious few of (calls, seconds, channels), where thresholds lie.

    The top tenth mostly shows how far beyond doubt a call is clean, which would make the tail far too wide.
    """
    shoulder, tail = calibration.shoulder.copy(), calibration.tail.copy()
    for scale, seconds in enumerate(calibration.seconds.round().astype(int)):
        means = sliding_window_view(evidence, seconds, axis=1).mean(axis=3).reshape(-1, evidence.shape[2])
        top = np.sort(means, axis=0)[-max(round(_FAR_SHARE * len(means)), 2) :]
        tail[scale] = np.maximum(top.mean(axis=0) - top[0], _LEAST_TAIL)
        shoulder[scale] = top[0] - tail[scale] * np.log(TAIL_SHARE / _FAR_SHARE)
    return replace(calibration, shoulder=shoulder, tail=tail)
