"""Running the cells that are not in the cache yet, a process for each core."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import joblib
import torch

from stegvox.core.progress import log
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import build_network
from stegvox.study.fedspy.cell import deal, run_cell, tests_of
from stegvox.study.fedspy.grid import Cell, Hiding
from stegvox.study.fedspy.poisoning import Trial, prepare_trial, run_trial
from stegvox.study.fedspy.store import Store
from stegvox.study.regimes import FEDSTEG, FEDSTEG_EPOCHS

_GPU_WORKERS = 4  # the networks are small, so one alone leaves a GPU idle
_PROBE_PAIRS = 128
# For the estimate: the usual number of epochs, the cost of scoring a clip beside that of training on it, and
# a cell's fixed cost.
_USUAL_EPOCHS, _SCORING_SHARE, _FIXED_SECONDS = 25, 0.35, 1.0


def run_cells(cells: Sequence[Cell], store: Store) -> None:
    wanted = list(dict.fromkeys(cells))
    missing = [cell for cell in wanted if not store.has(cell)]
    if not missing:
        return
    with _processes(len(missing)) as workers:
        costs = _estimate_seconds(missing, store)
        log.info(
            "%d of %d cells to train: roughly %d min in %d processes. Repeat the command to resume.",
            len(missing),
            len(wanted),
            math.ceil(max(sum(costs.values()) / workers, *costs.values()) / 60),
            workers,
        )
        # Built here, so that no two workers race, and so that unfit speech is refused before any training.
        for setting in dict.fromkeys(cell.setting for cell in missing):
            deal(setting, store, seed=0)
            tests_of(setting, store)
        longest_first = sorted(missing, key=costs.__getitem__, reverse=True)
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        for done, cell in enumerate(parallel(joblib.delayed(run_cell)(c, store) for c in longest_first), 1):
            log.info("Cell %d of %d: %s, %s", done, len(missing), cell.model, cell.regime)


def run_trials(trials: Sequence[Trial], store: Store) -> None:
    if not (missing := [trial for trial in trials if not store.has(trial)]):
        return
    for trial in {trial.sites: trial for trial in missing}.values():  # so that no two workers race
        prepare_trial(trial, store)
    with _processes(len(missing)):
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        for done, trial in enumerate(parallel(joblib.delayed(run_trial)(t, store) for t in missing), 1):
            log.info("Poisoning %d of %d: %d sites, %s", done, len(missing), trial.sites, trial.lie)


@contextmanager
def _processes(jobs: int) -> Iterator[int]:
    workers = min(joblib.cpu_count(), _GPU_WORKERS if torch.cuda.is_available() else jobs)
    with joblib.parallel_config("loky", n_jobs=workers, inner_max_num_threads=1), warnings.catch_warnings():
        # Between two jobs, joblib replaces a worker whose memory has grown. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield workers


def _estimate_seconds(cells: Sequence[Cell], store: Store) -> dict[Cell, float]:
    store.dataset(Hiding(), _PROBE_PAIRS, test=False)
    models = list(dict.fromkeys(cell.model for cell in cells))
    probes = joblib.Parallel()(joblib.delayed(_seconds_per_clip)(model, store) for model in models)
    pace = dict(zip(models, probes, strict=True))
    return {cell: _FIXED_SECONDS + pace[cell.model] * _clips_trained(cell) for cell in cells}


def _seconds_per_clip(model: str, store: Store) -> float:
    clips = store.dataset(Hiding(), _PROBE_PAIRS, test=False)
    learner = Learner(build_network(model, clips.clip_length, seed=0))
    for _ in range(2):  # the first compiles
        began = time.perf_counter()
        learner.train_epoch(clips, seed=0, learning_rate=0)
    return (time.perf_counter() - began) / len(clips)


def _clips_trained(cell: Cell) -> float:
    epochs: float = min(cell.max_epochs, _USUAL_EPOCHS)
    if cell.regime == FEDSTEG:
        epochs = min(cell.max_epochs, FEDSTEG_EPOCHS) + _SCORING_SHARE * epochs
    return 2 * (
        epochs * cell.setting.pairs + _SCORING_SHARE * len(cell.setting.shares) * cell.setting.test_pairs
    )
