"""The recipe for the shipped `codecnet`: every lesson, rate and kind of cover, made afresh each round."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch

from stegvox.core.archive import Arrays
from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, checkpoint_for, find_files
from stegvox.core.frames import Fields, Mask
from stegvox.core.progress import log
from stegvox.data.clips import MISSING
from stegvox.data.signals import Random
from stegvox.data.varied import Corpus
from stegvox.detect.detector import Detector, load_detector
from stegvox.detect.export import export_detector
from stegvox.detect.learner import Learner
from stegvox.detect.lessons import CLIP_FRAMES, LESSONS, Syllabus
from stegvox.detect.models.network import Batch, Network, build_network
from stegvox.detect.surveying import surveyed
from stegvox.detect.training import CHECKPOINT, epoch_seed
from stegvox.detect.trust import fit_trust
from stegvox.streams.reader import read_stream

Made = TypeVar("Made")

NETWORK = "codecnet-2"
_COVERS_PER_ROUND, _BATCH_CLIPS = 800, 32
_LEARNING_RATE, _MATRIX_PACES = 3e-3, {"spectral": 1.5, "excitation": 3.0}
_DECAY_SHARE = 0.8  # of the rounds, at the end, in which the learning rate falls to zero
_TRAINING = 0  # keeps the random draws apart from calibration's


class ClipSource(Protocol):
    def clips(self, channels: Sequence[str], random: Random) -> tuple[Fields, Mask]:
        """Variants of one cover, and (clips, frames, channels) of what each channel should find."""


def pretrain(
    speech: Paths,
    *,
    noise: Paths = (),
    out: PathLike,
    rounds: int,
    covers: int = _COVERS_PER_ROUND,
    streams: Paths = (),
    start: PathLike | None = None,
    leave_out: Collection[str] = (),
    seed: int = 0,
    force: bool = False,
) -> Detector:
    """Train `codecnet` on nine tenths of the speakers and `streams`, and calibrate it on the rest.

    Each round makes `covers` new covers of four seconds. `streams` are clean G.729 files from other encoders.
    `start` is a codecnet whose weights to begin from, as far as they fit. `leave_out` names methods not to
    teach. An interrupted run resumes from `out`.checkpoint.
    """
    inputs = [*as_paths(speech), *as_paths(noise), *as_paths(streams), *as_paths(start or ())]
    path = checkpoint_for(out, force=force, inputs=inputs)
    if unknown := sorted(set(leave_out) - set(LESSONS)):
        raise StegvoxError(f"'{unknown[0]}' is not taught; choose from {', '.join(LESSONS)}")
    network = build_network(NETWORK, CLIP_FRAMES, seed=seed)
    if start is not None:
        take_what_fits(network, load_detector(start, model="codecnet").weights)
    corpus, others = Corpus.read(speech, noise), [_read_frames(file) for file in find_files(streams)]
    trained, held_out = (
        Syllabus(speakers, part, leave_out)
        for speakers, part in zip(
            corpus.split(seed), (others[len(others) // 10 :], others[: len(others) // 10]), strict=True
        )
    )
    lengths = np.array([*map(len, corpus.speech), *map(len, corpus.noise), *map(len, others)])
    run = fingerprint([lengths, *network.weights().values()], seed, covers, sorted(leave_out))
    checkpoint = Checkpoint(CHECKPOINT, path, run)
    train_rounds(network, trained, checkpoint, rounds=rounds, covers=covers, seed=seed)

    how = {
        "how": "pretrain",
        "seed": seed,
        "start": start and Path(start).name,
        "rounds": rounds,
        "covers": covers,
        "speakers": len(trained.corpus.speech),
        "streams": len(trained.streams),
        "left_out": sorted(leave_out),
    }

    fit_trust(network, export_detector(network, NETWORK, how), trained, covers, seed)
    detector = surveyed(export_detector(network, NETWORK, how), held_out, covers, seed)
    detector.save(out, force=force)
    checkpoint.remove()
    return detector


def take_what_fits(network: Network, weights: Arrays) -> None:
    own = network.weights()
    fits = {
        name: weight for name, weight in weights.items() if name in own and own[name].shape == weight.shape
    }
    network.load_weights(own | fits)


def _read_frames(path: Path) -> Fields:
    stream = read_stream(path)
    return np.where(stream.is_speech[:, None], stream.fields, np.int16(MISSING))


def train_rounds(
    network: Network, syllabus: ClipSource, checkpoint: Checkpoint, *, rounds: int, covers: int, seed: int
) -> None:
    matrices = {
        name: _MATRIX_PACES[name.partition(".")[0]]
        for name in network.weights()
        if name.endswith(("mix.weight", "entry.weight"))
    }
    learner, channels = Learner(network, matrices), [channel.name for channel in network.channels()]

    def restore(arrays: Arrays, facts: dict[str, Any]) -> int:
        learner.load_state(arrays)
        return int(facts["rounds"])

    def make(number: int) -> list[tuple[Fields, Mask]]:
        return on_all_cores(lambda random: syllabus.clips(channels, random), covers, seed, _TRAINING, number)

    finished = checkpoint.resume(restore) or 0
    older = make(finished) if finished < rounds else []  # each clip serves in two rounds, to save making more
    for done in range(finished, rounds):
        newer = make(done + 1)
        inputs, labels = map(np.concatenate, zip(*older, *newer, strict=True))
        loss = learner.train_on(
            lambda rows: Batch(inputs[rows], np.zeros(len(rows), np.int64), labels[rows]),  # noqa: B023
            len(inputs),
            seed=epoch_seed(seed, done),
            learning_rate=_LEARNING_RATE
            * min((done + 1) / 2, (rounds - done) / (_DECAY_SHARE * rounds + 1), 1),
            batch_clips=_BATCH_CLIPS,
        )
        older = newer
        log.info("Round %d of %d: loss %.3f", done + 1, rounds, loss)
        checkpoint.save(learner.state(), {"rounds": done + 1})


def on_all_cores(make: Callable[[Random], Made], count: int, *numbers: int) -> list[Made]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(lambda index: make(np.random.default_rng([*numbers, index])), range(count)))
