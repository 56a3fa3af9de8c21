"""Training a detector on one machine: epochs until the validation loss stops falling, resumably."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.files import PathLike, checkpoint_for
from stegvox.core.progress import log
from stegvox.data.clips import Clips, as_clips
from stegvox.data.splits import split_validation
from stegvox.detect.centring import best_shifts
from stegvox.detect.detector import Detector, check_clips, load_detector
from stegvox.detect.export import export_detector
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import Network, build_network, name_for
from stegvox.detect.rehearsal import rehearsed
from stegvox.detect.schedule import DEFAULT_EPOCHS, Schedule

CHECKPOINT = Format("training checkpoint", 1)


def train(
    dataset: PathLike | Clips,
    *,
    model: str,
    out: PathLike | None = None,
    epochs: int = DEFAULT_EPOCHS,
    seed: int = 0,
    frame_labels: bool = True,
    start: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Train on nine tenths of the speakers and keep the epoch that does best on the rest.

    With `out`, the model is written there, and a run that was interrupted resumes from `out`.checkpoint.
    `start` names a model file whose weights to begin from.
    """
    inputs = [path for path in (dataset, start) if isinstance(path, str | os.PathLike)]
    checkpoint = None if out is None else checkpoint_for(out, force=force, inputs=inputs)
    clips, name = as_clips(dataset)
    clips = clips if frame_labels else clips.without_frame_labels()
    origin = None if start is None else load_detector(start, model=model)
    build = name_for(model, clips.codec) if origin is None else origin.shape.network
    network = build_network(build, clips.clip_length, seed=seed)
    check_clips(clips, name, model, codec=network.codec, fields=network.fields)
    if origin is not None:
        network.load_weights(origin.weights)
        clips = rehearsed(clips, build, origin.lessons, seed=seed)
    training, validation = split_validation(clips, seed=seed)
    share = 1 if origin is None else network.tuning_share
    schedule = fit(
        network, training, validation, epochs=epochs, seed=seed, checkpoint=checkpoint, rate_share=share
    )

    how = {
        "how": "central",
        "seed": seed,
        "start": start and Path(start).name,
        **describe(training, validation),
    }
    detector = export_detector(network, build, {**how, **asdict(schedule)})
    detector = detector.calibrated_on(validation)
    if out is not None and checkpoint is not None:
        detector.save(out, force=force)
        checkpoint.unlink(missing_ok=True)
    return detector


def describe(training: Clips, validation: Clips) -> dict[str, Any]:
    """What a model file says of its data."""
    return {
        "data": training.recipe,
        "training_clips": len(training),
        "validation_clips": len(validation),
        "frame_labels": training.carrying is not None,
    }


def epoch_seed(*numbers: int) -> int:
    """One seed from a run's seed, an epoch and, in a federation, a site."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def fit(
    network: Network,
    training: Clips,
    validation: Clips,
    *,
    epochs: int = DEFAULT_EPOCHS,
    seed: int = 0,
    checkpoint: Path | None = None,
    rate_share: float = 1,
) -> Schedule:
    """Train `network` in place, and leave it with the weights of its best epoch."""
    learner, schedule, best = (
        Learner(network),
        Schedule(rate_share * network.learning_rate),
        network.weights(),
    )
    run = fingerprint([*best.values(), training.inputs, training.is_stego], seed, training.carrying is None)
    progress = Checkpoint(CHECKPOINT, checkpoint, run)

    def restore(arrays: Arrays, facts: dict[str, Any]) -> tuple[Schedule, Arrays]:
        learner.load_state(arrays)
        log.info("Resuming after epoch %d", len(facts["schedule"]["losses"]))
        return Schedule(**facts["schedule"]), below("best", arrays)

    schedule, best = progress.resume(restore) or (schedule, best)
    schedule.max_epochs = epochs

    while not schedule.finished:
        learner.train_epoch(
            training, seed=epoch_seed(seed, schedule.epochs), learning_rate=schedule.learning_rate
        )
        if network.centred:
            network.shift(best_shifts(learner.loss_slopes(validation)))
        loss, correct, count = learner.validate(validation)
        if schedule.record(loss / count, correct / count):
            best = network.weights()
        if checkpoint is not None:
            progress.save(learner.state() | prefixed("best", best), {"schedule": asdict(schedule)})
        log.info(
            "Epoch %d: validation loss %.4f, accuracy %.2f%%",
            schedule.epochs,
            loss / count,
            100 * correct / count,
        )
    network.load_weights(best)
    return schedule
