"""FedSpy's Algorithm 1 in one process, with the same sites, coordinator and cryptography as a deployment."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from stegvox.core.archive import Format
from stegvox.core.checkpoint import Checkpoint, fingerprint
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_folder, checkpoint_for
from stegvox.core.progress import log
from stegvox.data.clips import Clips, as_clips
from stegvox.data.splits import split_sites
from stegvox.detect.detector import Detector
from stegvox.federate.coordinator import Coordinator
from stegvox.federate.errors import RefusalError
from stegvox.federate.ledger import Ledger, comparison_lines
from stegvox.federate.messages import FINISH, Reply, Request
from stegvox.federate.migration import simulated_parties
from stegvox.federate.plan import DEFAULT_ROUNDS, Plan
from stegvox.federate.roster import Party, deal, form_groups
from stegvox.federate.run import DONE, Run, make_plan
from stegvox.federate.secure.scheme import check_site_count
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData

DEFAULT_CLIENTS = 4
PARTIES = Format("simulated parties", 1)

_PARTIES, _RUN = "parties.safetensors", "checkpoint.safetensors"


def simulate(
    dataset: PathLike | Clips | Sequence[PathLike | Clips],
    *,
    model: str | None = None,
    clients: int | None = None,
    groups: int = 1,
    out: PathLike | None = None,
    rounds: int = DEFAULT_ROUNDS,
    local_epochs: int = 1,
    momentum: float | None = None,
    centring: bool = True,
    defences: bool = True,
    seed: int = 0,
    scheme: str = "masks",
    frame_labels: bool = True,
    start: PathLike | None = None,
    seconds: float | None = None,
    trust_data: bool = False,
    force: bool = False,
) -> Detector:
    """Train a detector as a federation would, and keep the round with the lowest summed validation loss.

    One data set is dealt by speaker to `clients` sites (4 by default). Of several data sets or folders of
    clean calls, each is one site's. With `out`, the model is written there, and a run that was interrupted
    resumes from `out`.checkpoint.
    """
    given = [dataset] if isinstance(dataset, str | os.PathLike | Clips) else dataset
    inputs = [path for path in (*given, start) if isinstance(path, str | os.PathLike)]
    checkpoint = None if out is None else checkpoint_for(out, force=force, inputs=inputs)
    if len(given) != 1 and clients not in (None, len(given)):
        raise StegvoxError(f"{len(given)} data sets make {len(given)} sites, not {clients}; drop --clients")
    count = len(given) if len(given) != 1 else DEFAULT_CLIENTS if clients is None else clients
    check_site_count(count)
    shares = given if len(given) != 1 else split_sites(as_clips(given[0])[0], count, seed=seed)
    data = [SiteData(share, trusted=trust_data) for share in shares]

    settings: dict[str, Any] = {"rounds": rounds, "local_epochs": local_epochs, "seed": seed}
    settings |= {"frame_labels": frame_labels, "centring": centring, "defences": defences}
    settings |= {} if momentum is None else {"momentum": momentum}
    own_length = next((site.dataset.clip_length for site in data if site.dataset), None)
    plan = make_plan(model, start, seconds, settings, own_length)
    if checkpoint is not None and (checkpoint / _RUN).exists():
        last = Run.load(checkpoint / _RUN)
        if not last.agrees_with(model, start, seconds, settings) or (last.facts["start"] and not start):
            raise _other_run(checkpoint)
        plan = last.plan

    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoint or Path(scratch, "run")
        simulation = Simulation(data, plan, folder, start=start, scheme=scheme.lower(), groups=groups)
        detector = simulation.advance().detector()
        for site in simulation.sites:
            if not (comparison := site.ledger.comparison(simulation.coordinator.run.id)).get("adopted", True):
                log.warning("%s: %s", site.party.name, comparison_lines(comparison)[-1])
        simulation.coordinator.check_result(detector)
        if out is not None:
            detector.save(out, force=force)
        shutil.rmtree(folder)
    return detector


def simulate_sites(shares: Sequence[Clips], plan: Plan, **options: Any) -> Detector:
    """Run `plan` on a site for each of `shares`, with the options of `Simulation`."""
    with tempfile.TemporaryDirectory() as scratch:
        data = [SiteData(share) for share in shares]
        return Simulation(data, plan, Path(scratch, "run"), **options).advance().detector()


def train_sites(shares: Sequence[Clips], plan: Plan, checkpoint: Path | None = None) -> Run:
    """The rounds of `simulate_sites`, without the sites' checks of their data and without a model file."""
    with tempfile.TemporaryDirectory() as scratch:
        data = [SiteData(share, trusted=True) for share in shares]
        return Simulation(data, plan, checkpoint or Path(scratch, "run")).advance(FINISH).run


class Simulation:
    """The parties keep their records in `folder`, and resume from it if it is there."""

    def __init__(
        self,
        data: Sequence[SiteData],
        plan: Plan,
        folder: Path,
        *,
        start: PathLike | None = None,
        scheme: str = "masks",
        modulus_bits: int = 3072,
        groups: int = 1,
        make_site: Callable[[Party, SiteData, Ledger], Site] = Site,
    ) -> None:
        self._folder = folder
        roster = [f"site-{number + 1}" for number in range(len(data))]
        form_groups(roster, groups)
        run = Run.load(folder / _RUN) if folder.exists() else Run.begin(plan, start)
        try:
            inputs = fingerprint([], scheme, groups, *(own.fingerprint(run.plan) for own in data))
        except RefusalError as refusal:
            raise StegvoxError(f"a site's data does not suit the run: {refusal.detail}") from refusal
        if not folder.exists():
            run.facts["data"] = data[0].dataset.recipe if data[0].dataset else {"clean_calls": True}
            dealt = [
                party.to_json() for party in deal(roster, scheme, groups=groups, modulus_bits=modulus_bits)
            ]
            with atomic_folder(folder, force=False) as partial:
                partial.chmod(0o700)
                Checkpoint(PARTIES, partial / _PARTIES, inputs).save({}, {"parties": dealt})
                run.save(partial / _RUN)
        try:
            stored = Checkpoint(PARTIES, folder / _PARTIES, inputs).resume(lambda _, facts: facts["parties"])
        except StegvoxError:
            raise _other_run(folder) from None
        stored = stored or simulated_parties(folder) or []
        if len(stored) != 1 + len(data):
            raise _other_run(folder)
        own, *parties = map(Party.from_json, stored)
        self.coordinator = Coordinator(own, folder / _RUN)
        self.sites = [
            make_site(party, one, Ledger(folder / party.name))
            for party, one in zip(parties, data, strict=True)
        ]

    def advance(self, until: str = DONE) -> Coordinator:
        coordinator = self.coordinator
        if coordinator.run.schedule.epochs:
            log.info("Resuming after round %d", coordinator.run.schedule.epochs)
        try:
            while coordinator.run.step not in (until, DONE):
                request = coordinator.request()
                coordinator.receive({site.party.name: _answer(site, request) for site in self.sites})
        except StegvoxError:
            if coordinator.run.round == 0:  # there is no work to keep, and it would block a mended command
                shutil.rmtree(self._folder)
            raise
        return coordinator


def _answer(site: Site, request: Request) -> Reply:
    try:
        return site.answer(request)
    except StegvoxError as error:
        raise StegvoxError(
            f"{site.party.name}: {error.detail if isinstance(error, RefusalError) else error}"
        ) from error


def _other_run(folder: Path) -> StegvoxError:
    return StegvoxError(f"{folder}: is from a run with other data or options; repeat that run, or delete it")
