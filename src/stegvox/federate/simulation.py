"""FedSpy's Algorithm 1 in one process, with the same sites, coordinator and cryptography as a deployment."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_folder, checkpoint_for, write_bytes
from stegvox.core.progress import log
from stegvox.data.clips import Clips, as_clips
from stegvox.data.splits import split_sites
from stegvox.detect.detector import Detector
from stegvox.detect.training import fingerprint
from stegvox.federate.coordinator import Coordinator, Run
from stegvox.federate.ledger import Ledger
from stegvox.federate.messages import CALIBRATE, FINISH, Request
from stegvox.federate.plan import DEFAULT_ROUNDS, Plan, default_momentum
from stegvox.federate.roster import Party, deal
from stegvox.federate.secure.scheme import check_site_count
from stegvox.federate.site import Site, data_fingerprint

DEFAULT_CLIENTS = 4

_PARTIES, _RUN = "parties.json", "checkpoint.safetensors"


def simulate(
    dataset: PathLike | Clips | Sequence[PathLike | Clips],
    *,
    model: str,
    clients: int | None = None,
    out: PathLike | None = None,
    rounds: int = DEFAULT_ROUNDS,
    local_epochs: int = 1,
    momentum: float | None = None,
    centring: bool = True,
    seed: int = 0,
    scheme: str = "masks",
    frame_labels: bool = True,
    start: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Train a detector as a federation would, and keep the round with the lowest summed validation loss.

    One data set is dealt by speaker to `clients` sites (4 by default); of several, each is one site's. With
    `out`, the model is written there, and a run that was interrupted resumes from `out`.checkpoint.
    """
    checkpoint = None if out is None else checkpoint_for(out, force=force)
    given = [dataset] if isinstance(dataset, str | os.PathLike | Clips) else dataset
    if len(given) != 1 and clients not in (None, len(given)):
        raise StegvoxError(f"{len(given)} data sets make {len(given)} sites, not {clients}; drop --clients")
    count = len(given) if len(given) != 1 else DEFAULT_CLIENTS if clients is None else clients
    check_site_count(count)
    shares = [as_clips(one)[0] for one in given]
    if len(given) == 1:
        shares = split_sites(shares[0], count, seed=seed)
    if momentum is None:
        resumed = checkpoint is not None and (checkpoint / _RUN).exists() and Run.load(checkpoint / _RUN)
        momentum = resumed.plan.momentum if resumed else default_momentum(model.lower())
    plan = Plan(
        model.lower(),
        shares[0].clip_length,
        rounds,
        local_epochs,
        momentum,
        seed,
        frame_labels,
        centring=centring,
    )
    detector = simulate_sites(shares, plan, scheme=scheme.lower(), start=start, checkpoint=checkpoint)
    if out is not None and checkpoint is not None:
        detector.save(out, force=force)
        shutil.rmtree(checkpoint)
    return detector


def simulate_sites(
    shares: Sequence[Clips],
    plan: Plan,
    *,
    scheme: str = "masks",
    modulus_bits: int = 3072,
    start: PathLike | None = None,
    checkpoint: Path | None = None,
) -> Detector:
    """Run `plan` on a site for each of `shares`. Each site keeps a tenth of its speakers to validate on.

    The parties keep their records in the folder `checkpoint`, and resume from it if it is there.
    """
    return _run_sites(shares, plan, checkpoint, FINISH, scheme, modulus_bits, start).detector()


def train_sites(shares: Sequence[Clips], plan: Plan, checkpoint: Path | None = None) -> Run:
    """The rounds of `simulate_sites`, without the calibration and the model file."""
    return _run_sites(shares, plan, checkpoint, CALIBRATE).run


def _run_sites(
    shares: Sequence[Clips],
    plan: Plan,
    checkpoint: Path | None,
    until: str,
    scheme: str = "masks",
    modulus_bits: int = 3072,
    start: PathLike | None = None,
) -> Coordinator:
    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoint or Path(scratch, "run")
        run = Run.begin(plan, start)
        run.facts["data"] = shares[0].recipe
        terms = fingerprint([run.weights], plan.to_json(), scheme, *map(data_fingerprint, shares))
        if not folder.exists():
            roster = [f"site-{number + 1}" for number in range(len(shares))]
            _lay_out(folder, run, deal(roster, scheme, modulus_bits=modulus_bits), terms)
        own, *parties = _read_parties(folder, terms)
        coordinator = Coordinator(own, folder / _RUN)
        sites = [
            Site(party, share, Ledger(folder / party.name))
            for party, share in zip(parties, shares, strict=True)
        ]
        if coordinator.run.schedule.epochs:
            log.info("Resuming after round %d", coordinator.run.schedule.epochs)
        try:
            while coordinator.run.step != until:
                request = coordinator.request()
                coordinator.receive({site.party.name: _answer(site, request) for site in sites})
        except StegvoxError:
            if coordinator.run.round == 0:  # there is no work to keep, and it would block a mended command
                shutil.rmtree(folder)
            raise
        return coordinator


def _answer(site: Site, request: Request) -> bytes:
    try:
        return site.answer(request)
    except StegvoxError as error:
        raise StegvoxError(f"{site.party.name}: {error}") from error


def _lay_out(folder: Path, run: Run, parties: list[Party], terms: str) -> None:
    stored = {"terms": terms, "parties": [party.to_json() for party in parties]}
    with atomic_folder(folder, force=False) as partial:
        partial.chmod(0o700)
        write_bytes(partial / _PARTIES, json.dumps(stored).encode(), force=False, private=True)
        run.save(partial / _RUN)


def _read_parties(folder: Path, terms: str) -> list[Party]:
    try:
        stored = json.loads((folder / _PARTIES).read_bytes())
        if stored["terms"] == terms:
            return [Party.from_json(party) for party in stored["parties"]]
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise StegvoxError(f"{folder}: is from a run with other data or options; repeat that run, or delete it")
