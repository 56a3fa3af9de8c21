"""Running one cell: deal the speakers to the sites, train, and score on each site's kind of test clip."""

import shutil
import time
from dataclasses import asdict
from typing import Any

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.data.clips import Clips
from stegvox.data.splits import split
from stegvox.detect.learner import Learner
from stegvox.detect.metrics import measure
from stegvox.federate.plan import Plan
from stegvox.study.fedspy.grid import Cell, Setting
from stegvox.study.fedspy.speech import language_of
from stegvox.study.fedspy.store import Store
from stegvox.study.regimes import Trained, train_regime


def run_cell(cell: Cell, store: Store) -> Cell:
    """Put the result in `store`, and return the cell, so that a pool can tell which has finished."""
    began = time.process_time()
    shares = deal(cell.setting, store, cell.seed)
    plan = Plan(
        cell.model,
        shares[0].clip_length,
        rounds=cell.max_epochs,
        momentum=cell.momentum,
        seed=cell.seed,
        precision=cell.precision,
        centring=cell.centring,
    )
    trained = train_regime(cell.regime, shares, plan, store.checkpoints(cell))
    tests = tests_of(cell.setting, store)
    result = {
        "site_pairs": [len(share) // 2 for share in shares],
        "networks": [_score(one, tests) for one in trained],
        "cpu_seconds": time.process_time() - began,
    }
    store.save(cell, result, [one.network.weights() for one in trained])
    shutil.rmtree(store.checkpoints(cell))
    return cell


def deal(setting: Setting, store: Store, seed: int) -> list[Clips]:
    """Each site's clips. No two sites share a speaker."""
    datasets = {hiding: store.dataset(hiding, setting.pairs, test=False) for hiding in set(setting.hidings)}
    languages = site_languages(setting, store)
    speakers: dict[int, set[str]] = {}
    for language in dict.fromkeys(languages):
        sites = [site for site, own in enumerate(languages) if own == language]
        pool = _in_language(datasets[setting.hidings[0]], language)
        name = ", ".join(store.speech.languages) if language is None else store.speech.languages[language]
        groups = group_speakers(pool, name, [setting.shares[site] for site in sites], seed)
        speakers.update(zip(sites, groups, strict=True))
    return [
        datasets[hiding][np.array([source in speakers[site] for source in datasets[hiding].sources])]
        for site, hiding in enumerate(setting.hidings)
    ]


def group_speakers(clips: Clips, name: str, shares: list[int], seed: int) -> list[set[str]]:
    """At least two for each site, however small its share: one to train on and one to validate on."""
    if (count := len(set(clips.sources))) < 2 * len(shares):
        raise StegvoxError(
            f"{name}: {count} speakers to train on are too few for {len(shares)} sites of two or more; "
            "add speakers, or choose other experiments with --only"
        )
    groups = [set(part.sources) for part in split(clips, shares, seed=seed)]
    while len(smallest := min(groups, key=len)) < 2:
        largest = max(groups, key=len)
        smallest.add(min(largest))
        largest -= smallest
    return groups


def site_languages(setting: Setting, store: Store) -> list[int | None]:
    """The language that each site is confined to, if any."""
    count = len(store.speech.languages)
    return [site % count if setting.by_language else None for site in range(len(setting.shares))]


def _in_language(clips: Clips, language: int | None) -> Clips:
    if language is None:
        return clips
    return clips[np.array([language_of(source) == language for source in clips.sources])]


def tests_of(setting: Setting, store: Store) -> list[Clips]:
    """A test set for each kind of site. Site `n` is of kind `n` modulo their number."""
    kinds = dict.fromkeys(zip(setting.hidings, site_languages(setting, store), strict=True))
    return [
        _in_language(store.dataset(hiding, setting.test_pairs, test=True), language)
        for hiding, language in kinds
    ]


def _score(trained: Trained, tests: list[Clips]) -> dict[str, Any]:
    learner, schedule = Learner(trained.network), trained.schedule
    return {
        "tests": [asdict(measure(learner.log_odds(test).numpy(), test)) for test in tests],
        "losses": schedule.losses,
        "accuracies": schedule.accuracies,
        "best_epoch": schedule.best_epoch,
    }
