"""The paper's four ways to train on several sites' data, side by side on one test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.data.clips import Clips, as_clips
from stegvox.data.splits import split_sites
from stegvox.detect.detector import Detector, check_clips
from stegvox.detect.metrics import evaluate
from stegvox.detect.models.network import find_network
from stegvox.detect.schedule import DEFAULT_EPOCHS
from stegvox.federate.plan import Plan
from stegvox.study.regimes import REGIMES, train_regime


@dataclass(frozen=True)
class Outcome:
    """Where each site ends with its own model, the figures are means over the sites."""

    regime: str
    accuracy: float
    fpr: float
    fnr: float
    auc: float
    detectors: list[Detector]


def compare(
    training: PathLike | Clips,
    test: PathLike | Clips,
    *,
    model: str,
    regimes: Sequence[str] = REGIMES,
    clients: int = 4,
    epochs: int = DEFAULT_EPOCHS,
    seed: int = 0,
) -> Iterator[Outcome]:
    """Deal `training` to `clients` sites by speaker, train under each regime, and score on `test`."""
    spellings = {regime.lower(): regime for regime in REGIMES}
    if unknown := [regime for regime in regimes if regime.lower() not in spellings]:
        raise StegvoxError(f"no regime is named '{unknown[0]}'; choose from {', '.join(REGIMES)}")
    network, (training, training_name), (test, test_name) = (
        find_network(model),
        *map(as_clips, (training, test)),
    )
    for clips, name in ((training, training_name), (test, test_name)):
        check_clips(clips, name, model, codec=network.codec, fields=network.fields)
    plan = Plan(model.lower(), training.clip_length, rounds=epochs, seed=seed)
    shares = split_sites(training, clients, seed=seed)
    for regime in (spellings[regime.lower()] for regime in regimes):
        log.info("Training %s: %s", model, regime)
        detectors = [trained.detector(model, regime) for trained in train_regime(regime, shares, plan)]
        scores = [evaluate(detector, test) for detector in detectors]
        means = (
            fmean(getattr(score, name) for score in scores) for name in ("accuracy", "fpr", "fnr", "auc")
        )
        yield Outcome(regime, next(means), next(means), next(means), next(means), detectors)


def format_outcomes(outcomes: Sequence[Outcome]) -> str:
    rows = [f"{o.regime:8}  {o.accuracy:8.2%}  {o.fpr:7.2%}  {o.fnr:7.2%}  {o.auc:6.4f}" for o in outcomes]
    return "\n".join([f"{'training':8}  {'accuracy':>8}  {'FPR':>7}  {'FNR':>7}  {'AUC':>6}", *rows])
