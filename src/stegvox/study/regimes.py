"""The paper's four ways to train on several sites' data. All use the same clips to train and to validate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from stegvox.data.clips import Clips, join
from stegvox.data.splits import split_validation
from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import Network, build_network
from stegvox.detect.schedule import Schedule
from stegvox.detect.training import describe, fit
from stegvox.federate.plan import Plan
from stegvox.federate.simulation import train_sites
from stegvox.federate.weights import to_network

REGIMES = LOCAL, FEDSTEG, FEDSPY, CENTRAL = "local", "FedSteg", "FedSpy", "central"
FEDSTEG_EPOCHS = 10  # at each site, before FedSteg's only aggregation


@dataclass(frozen=True)
class Trained:
    """A network at its best epoch, and the clips that led to it."""

    network: Network
    schedule: Schedule
    training: Clips
    validation: Clips

    def detector(self, model: str, regime: str) -> Detector:
        facts = {"how": regime, **describe(self.training, self.validation), **asdict(self.schedule)}
        detector = export_detector(self.network, model, facts)
        return detector.calibrated_on(self.validation)


def train_regime(
    regime: str, shares: Sequence[Clips], plan: Plan, checkpoints: Path | None = None
) -> list[Trained]:
    """One network for all sites, or under local and FedSteg one for each. `plan.rounds` limits epochs too.

    An interrupted run resumes from the folder `checkpoints`.
    """

    def checkpoint(name: str) -> Path | None:
        return checkpoints and checkpoints / name

    own = [split_validation(share, seed=plan.seed) for share in shares]
    pooled = join([training for training, _ in own]), join([validation for _, validation in own])
    if regime == FEDSPY:
        run = train_sites(shares, plan, checkpoint("federation"))
        return [Trained(to_network(plan, run.weights), run.schedule, *pooled)]

    splits = [pooled] if regime == CENTRAL else own
    if regime == FEDSTEG:
        networks = _after_one_round(shares, plan, checkpoint("federation"))
    else:
        networks = [build_network(plan.model, plan.clip_length, seed=plan.seed) for _ in splits]
    trained = []
    for site, (network, split) in enumerate(zip(networks, splits, strict=True)):
        schedule = fit(network, *split, epochs=plan.rounds, seed=plan.seed, checkpoint=checkpoint(str(site)))
        trained.append(Trained(network, schedule, *split))
    return trained


def _after_one_round(shares: Sequence[Clips], plan: Plan, checkpoint: Path | None) -> list[Network]:
    """FedSteg (Yang et al., 2020): one global round, after which each site may tune only the head."""
    one_round = replace(
        plan, rounds=1, local_epochs=min(FEDSTEG_EPOCHS, plan.rounds), momentum=0, centring=False
    )
    weights = train_sites(shares, one_round, checkpoint).weights
    networks = [to_network(plan, weights) for _ in shares]
    for network in networks:
        for name, layer in network.named_parameters():
            layer.requires_grad_(name.startswith(network.head))
    return networks
