"""The poisoning experiment, which the paper leaves as future work: one site lies, with and without defences.

Four sites in one group tune a starting model, which other speakers trained: can the liar leave a site worse
off? Twelve sites in four groups train from nothing: do they learn as much as without the liar?
"""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from stegvox.data.clips import Clips
from stegvox.data.splits import split
from stegvox.detect.detector import Detector, load_detector
from stegvox.detect.training import train
from stegvox.federate.comparison import flagged_share, surprises_by_kind
from stegvox.federate.ledger import Ledger
from stegvox.federate.messages import FINISH
from stegvox.federate.plan import Plan
from stegvox.federate.roster import Party
from stegvox.federate.simulation import Simulation
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData
from stegvox.study.fedspy.cell import group_speakers
from stegvox.study.fedspy.grid import Scale
from stegvox.study.fedspy.liars import LIES, LyingSite
from stegvox.study.fedspy.store import Store

MODEL_NAME = "codecnet"
METHODS, RATE = ("cnv", "cnv-substitute", "pms", "pulse-lsb"), 1.0
FEDERATIONS = ((4, 1, True), (12, 4, False))  # sites, groups, and whether they tune a starting model
HONEST = "honest"
LEAST_SPEAKERS = 32

_SHARES = (0.4, 0.2, 0.4)  # of the speakers: to train the starting model, to calibrate it, and for the sites


@dataclass(frozen=True)
class Trial:
    """One run, in which the first site tells `lie`, unless that is HONEST."""

    sites: int
    groups: int
    tunes: bool
    lie: str
    defences: bool
    pairs: int
    test_pairs: int
    rounds: int
    seed: int


def plan_trials(scale: Scale, lies: Sequence[str], seed: int) -> list[Trial]:
    """What a lie does without defences is measured once, where runs are cheaper."""
    return [
        Trial(sites, groups, tunes, lie, defences, scale.pairs, scale.test_pairs, scale.max_epochs, seed)
        for (sites, groups, tunes), lie, defences in product(FEDERATIONS, (HONEST, *lies), (True, False))
        if defences or tunes or lie == HONEST
    ]


def run_trial(trial: Trial, store: Store) -> Trial:
    """Put in `store` the scores of the starting and the federated model, and who adopted it."""
    shares, start = prepare_trial(trial, store)
    lie = LIES.get(trial.lie)
    data = [SiteData(share, trusted=not trial.defences) for share in shares]
    if lie is not None:
        data[0] = SiteData(lie.spoil(shares[0]), trusted=True)

    def make_site(party: Party, own: SiteData, ledger: Ledger) -> Site:
        return LyingSite(party, own, ledger, lie) if lie and own is data[0] else Site(party, own, ledger)

    plan = Plan(MODEL_NAME, shares[0].clip_length, trial.rounds, seed=trial.seed, defences=trial.defences)
    with tempfile.TemporaryDirectory() as scratch:
        began = time.process_time()
        simulation = Simulation(
            data, plan, Path(scratch, "run"), start=start, groups=trial.groups, make_site=make_site
        )
        run = simulation.advance(FINISH).run
        federated = run.detector()
        if trial.defences:
            simulation.advance()
        seconds = time.process_time() - began

    test = store.mixed_dataset(METHODS, RATE, trial.test_pairs, test=True)
    honest = simulation.sites[lie is not None :]
    adopted = [bool(simulation.coordinator.run.adopted.get(site.party.name, True)) for site in honest]
    result = {
        "start": start and _score(load_detector(start), test),
        "federated": _score(federated, test),
        "adopted": adopted,
        "rounds_run": run.schedule.epochs,
        "rounds_undone": sum(map(bool, run.objectors)),
        "cpu_seconds": seconds,
    }
    store.save(trial, result, [])
    return trial


def prepare_trial(trial: Trial, store: Store) -> tuple[list[Clips], Path | None]:
    """The sites' clips, and the starting model's file."""
    clips = store.mixed_dataset(METHODS, RATE, trial.pairs, test=False)
    store.mixed_dataset(METHODS, RATE, trial.test_pairs, test=True)
    if not trial.tunes:
        return _deal(clips, trial), None
    first, second, rest = split(clips, _SHARES, seed=trial.seed)
    start = store.path("models", trial.pairs, trial.rounds, trial.seed)
    if not start.exists():
        trained = train(first, model=MODEL_NAME, epochs=trial.rounds, seed=trial.seed)
        trained.calibrated_on(second).save(start)
    return _deal(rest, trial), start


def _deal(clips: Clips, trial: Trial) -> list[Clips]:
    groups = group_speakers(clips, "the speech", [1] * trial.sites, trial.seed)
    return [clips[np.array([source in group for source in clips.sources])] for group in groups]


def _score(detector: Detector, test: Clips) -> dict[str, Any]:
    """The accuracy on clips, and the share of each kind of stream that is flagged."""
    accuracy = np.mean((detector.log_odds(test.inputs) > 0) == test.is_stego)
    flagged = {kind: flagged_share(one) for kind, one in surprises_by_kind(detector, test, 1.0).items()}
    return {"accuracy": float(accuracy), "flagged": flagged}
