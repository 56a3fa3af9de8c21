"""The paper's four ways to train on several sites' data, side by side on one test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from stegvox.data.clips import Clips, as_clips, join
from stegvox.data.splits import split_sites, split_validation
from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.metrics import evaluate
from stegvox.detect.models.network import build_network
from stegvox.detect.schedule import DEFAULT_EPOCHS
from stegvox.detect.training import fit, train
from stegvox.errors import StegvoxError
from stegvox.federate.plan import Plan
from stegvox.federate.simulation import simulate_sites
from stegvox.files import PathLike
from stegvox.progress import log

REGIMES = ("local", "FedSteg", "FedSpy", "central")
_FEDSTEG_EPOCHS = 10  # at each site, before FedSteg's only aggregation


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
    training, test = as_clips(training)[0], as_clips(test)[0]
    shares = split_sites(training, clients, seed=seed)
    for regime in (spellings[regime.lower()] for regime in regimes):
        log.info("Training %s: %s", model, regime)
        if regime == "FedSpy":
            detectors = [simulate_sites(shares, Plan(model, training.clip_length, rounds=epochs, seed=seed))]
        elif regime == "FedSteg":
            detectors = _fedsteg(shares, model, epochs, seed)
        else:
            owners = shares if regime == "local" else [join(shares)]
            detectors = [train(clips, model=model, epochs=epochs, seed=seed) for clips in owners]
        scores = [evaluate(detector, test) for detector in detectors]
        means = (
            fmean(getattr(score, name) for score in scores) for name in ("accuracy", "fpr", "fnr", "auc")
        )
        yield Outcome(regime, next(means), next(means), next(means), next(means), detectors)


def _fedsteg(shares: list[Clips], model: str, epochs: int, seed: int) -> list[Detector]:
    """FedSteg (Yang et al., 2020): one global round, then each site tunes the head on its own clips."""
    length = shares[0].clip_length
    plan = Plan(model, length, rounds=1, local_epochs=min(_FEDSTEG_EPOCHS, epochs), momentum=0, seed=seed)
    shared, detectors = simulate_sites(shares, plan).weights, []
    for share in shares:
        network = build_network(model, length, seed=seed)
        network.load_weights(shared)
        for name, layer in network.named_parameters():
            layer.requires_grad_(name.startswith(network.head))
        fit(network, *split_validation(share, seed=seed), epochs=epochs, seed=seed)
        detectors.append(export_detector(network, model, {"how": "FedSteg"}))
    return detectors


def format_outcomes(outcomes: Sequence[Outcome]) -> str:
    rows = [f"{o.regime:8}  {o.accuracy:8.2%}  {o.fpr:7.2%}  {o.fnr:7.2%}  {o.auc:6.4f}" for o in outcomes]
    return "\n".join([f"{'training':8}  {'accuracy':>8}  {'FPR':>7}  {'FNR':>7}  {'AUC':>6}", *rows])
