"""`run`, `status`, `stop`, `finish` and `exclude`: steering parties that `serve` and `join` keep going."""

import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, check_output
from stegvox.core.progress import log
from stegvox.federate.control_files import (
    FAILED,
    FINISHED,
    POLL_S,
    STOPPED,
    TRAINING,
    Command,
    Progress,
    checkpoint_path,
)
from stegvox.federate.kit import Kit, load_kit
from stegvox.federate.ledger import MODEL, Ledger
from stegvox.federate.plan import DEFAULT_WAIT_S, round_line
from stegvox.federate.secure.encoding import MIN_SITES

if TYPE_CHECKING:
    from stegvox.detect.detector import Detector
    from stegvox.federate.run import Run

_STARTING_S = 15  # for a `serve` that was started just before
_FINISHING_WAIT_S = 15.0  # for sites that are reconnecting; any other gets the model when it comes back
_REMINDER_S = 120
_FETCHED = "fetched"  # in a run's folder, once a command has handed over its model


def run(
    kit: PathLike,
    *,
    model: str | None = None,
    start: PathLike | None = None,
    seconds: float | None = None,
    out: PathLike | None = None,
    wait_s: float = DEFAULT_WAIT_S,
    restart: bool = False,
    force: bool = False,
    **settings: Any,
) -> "Detector":
    """Start a run, or resume the unfinished one, and follow it to its model.

    A new run needs `model`, or `start`: a model file, or a shipped detector's name. `seconds` is the
    clips' length, and `settings` are other fields of `Plan`. To resume, or to fetch the model of a run that
    finished unattended, repeat them or leave them out. The run goes on if the caller is interrupted.
    """
    from stegvox.federate.run import DONE, Run, make_plan

    own = load_kit(kit, coordinator=True)
    if out is not None:
        check_output(out, force=force, inputs=[own.folder, *([] if start is None else [start])])
    if not wait_s > 0:
        raise StegvoxError("--wait must be more than 0 seconds")
    given = {name: value for name, value in settings.items() if value is not None}
    last, names_a_model = None if restart else _last_run(own), model is not None or start is not None
    is_same = last is not None and last.agrees_with(model, start, seconds, given)
    if last is not None and last.step == DONE:
        if is_same and not (names_a_model and (own.runs / last.id / _FETCHED).exists()):
            log.info(
                "Run %s has finished already. To begin another, pass --restart with the options.", last.id
            )
            return _fetch(own, last.id, out, force)
        last = None
    if last is not None and not is_same:
        if last.round or not names_a_model:  # before the first round there is no work to lose
            raise StegvoxError(
                f"{own.folder}: run {last.id} is unfinished and has other settings; "
                "leave the options out to resume it, or pass them all with --restart"
            )
        last = None
    if last is None and not names_a_model:
        raise StegvoxError(f"{own.folder}: there is no run to resume; pass --model or --start to begin one")
    own.check_dates()
    if not _comes_up(own, _STARTING_S):
        raise StegvoxError(f"{kit}: the coordinator is not running; start `stegvox federate serve {kit}`")
    if last is None:
        last = Run.begin(make_plan(model, start, seconds, given), start)
        last.save(checkpoint_path(own, last.id))
    command, progress = Command.read(own), Progress.read(own) or Progress()
    if (
        not command
        or command.stop
        or (command.run, command.wait_s, progress.state) != (last.id, wait_s, TRAINING)
    ):
        command = Command(last.id, wait_s)
        command.write(own)
    log.info("Run %s. Ctrl-C leaves it going; `stegvox federate stop` stops it.", command.run)
    _follow(own, command, wait_s)
    return _fetch(own, last.id, out, force)


def finish(kit: PathLike, *, out: PathLike | None = None, force: bool = False) -> "Detector":
    """End the run with its best round so far. It needs no site, and no `serve`."""
    from stegvox.federate.coordinator import Coordinator
    from stegvox.federate.run import DONE
    from stegvox.federate.supervisor import progress_of

    own = load_kit(kit, coordinator=True)
    if out is not None:
        check_output(out, force=force, inputs=own.folder)
    if (last := _last_run(own)) is None:
        raise StegvoxError(f"{own.folder}: there is no run to finish")
    if last.step != DONE:
        if not last.has_learned:
            raise StegvoxError(
                f"{own.folder}: run {last.id} has kept no round yet, so it has no model to give"
            )
        command = Command(last.id, _FINISHING_WAIT_S, finish=True)
        if own.is_running():
            command.write(own)
            _follow(own, command, DEFAULT_WAIT_S)
        else:
            with own.in_use():
                coordinator = Coordinator(own.party, checkpoint_path(own, last.id))
                coordinator.end_early()
                coordinator.receive({})
                command.write(own)
                Progress(**progress_of(coordinator, command)).write(own)
    return _fetch(own, last.id, out, force)


def exclude(kit: PathLike, site: str, *, undo: bool = False) -> list[str]:
    """At a site, agree to go on without `site`. Returns the other sites whose operators must agree too.

    Whoever compares sums from before and after then learns `site`'s part of them.
    """
    own = load_kit(kit)
    party, ledger = own.party, Ledger(own.folder)
    named = next((name for name in party.roster if name.lower() == site.strip().lower()), None)
    if named is None:
        raise StegvoxError(f"{kit}: no site is named {site!r}; the sites are {', '.join(party.roster)}")
    group = party.groups[party.group_of(named)]
    others = [name for name in group if name != named]
    if party.name not in others:
        raise StegvoxError(
            f"{kit}: only the other sites in its sum can agree to go on without {named}: {', '.join(others)}"
        )
    leaving = {*ledger.consents()} - {named} if undo else {*ledger.consents(), named}
    if party.key.exponent and leaving:
        raise StegvoxError(
            f"{kit}: `paillier` kits of release 0.2.0 can only sum all sites; the coordinator can end a run "
            "with `stegvox federate finish`, and the authority can make new kits"
        )
    if len(group) - len(leaving) < MIN_SITES:
        instead = (
            "its group sits out until it is back"
            if len(party.groups) > 1
            else "the coordinator can `finish` the run"
        )
        raise StegvoxError(
            f"{kit}: without {named}, a sum would cover fewer than {MIN_SITES} sites; {instead}"
        )
    ledger.set_consents(leaving)
    return [name for name in others if name != party.name and name not in leaving]


def status(kit: PathLike) -> dict[str, Any]:
    """What the party of `kit` is doing or last did, as JSON."""
    own = load_kit(kit)
    running, ledger = own.is_running(), Ledger(own.folder)
    facts = {
        "federation": own.federation,
        "party": own.party.name,
        "roster": own.party.roster,
        "groups": own.party.groups,
        "expires": f"{own.dates()[1]:%Y-%m-%d}",
        "running": running,
    }
    if own.is_coordinator:
        progress = Progress.read(own) or Progress()
        facts |= asdict(progress if running else replace(progress, connected=[]))
        del facts["token"]
    else:
        sent = ledger.sent()
        facts |= {name: sent[-1][name] if sent else None for name in ("run", "round", "step")}
        facts |= {"messages_sent": len(sent), "bytes_sent": sum(entry["bytes"] for entry in sent)}
        facts["excluded"] = ledger.consents()
    model = own.runs / str(facts["run"]) / MODEL
    facts["model"] = str(model) if model.exists() else None
    if facts["model"] and not own.is_coordinator:
        facts["comparison"] = ledger.comparison(str(facts["run"]))
    return facts


def stop(kit: PathLike) -> str | None:
    """Stop the run in progress and keep its checkpoint. Returns its name, or None if there was none."""
    own = load_kit(kit, coordinator=True)
    command, progress = Command.read(own), Progress.read(own) or Progress()
    if command is None or command.stop or (progress.token == command.token and progress.state != TRAINING):
        return None
    Command(command.run, command.wait_s, stop=True).write(own)
    return command.run


def _last_run(kit: Kit) -> "Run | None":
    from stegvox.federate.run import Run

    command = Command.read(kit)
    return None if command is None else Run.load(checkpoint_path(kit, command.run))


def _fetch(kit: Kit, name: str, out: PathLike | None, force: bool) -> "Detector":
    from stegvox.detect.detector import load_detector
    from stegvox.federate.coordinator import Coordinator
    from stegvox.federate.supervisor import save_model

    coordinator = Coordinator(kit.party, checkpoint_path(kit, name))
    save_model(coordinator, kit)
    detector = load_detector(kit.runs / name / MODEL)
    if not coordinator.run.has_learned:
        (kit.runs / name / _FETCHED).touch()  # so that the same command begins anew
    coordinator.check_result(detector)
    if out is not None:
        detector.save(out, force=force)
    (kit.runs / name / _FETCHED).touch()
    return detector


def _follow(kit: Kit, command: Command, wait_s: float) -> None:
    """Show each round until the run is finished, and raise whatever else ends it."""
    shown, said, place, since = 0, set[str](), (0, ""), time.monotonic()
    while True:
        progress, latest = Progress.read(kit) or Progress(), Command.read(kit) or command
        if latest.run != command.run:
            raise StegvoxError(f"run {command.run} was replaced by run {latest.run}")
        if progress.token == latest.token:
            rounds = list(zip(progress.losses, progress.accuracies, progress.objectors, strict=False))
            for number, figures in enumerate(rounds[shown:], shown + 1):
                log.info("%s", round_line(number, *figures))
            shown, news = len(rounds), _news(progress)
            for line in sorted(news - said):
                log.info("%s", line)
            said = news
            if progress.state == FINISHED:
                return
            if progress.state == FAILED:
                raise StegvoxError(
                    f"run {command.run} failed in round {progress.round or 1}: {progress.error}"
                )
            if progress.state == STOPPED:
                raise StegvoxError(f"run {command.run} was stopped; run again to resume it")
            if place != (progress.round, progress.step):
                place, since = (progress.round, progress.step), time.monotonic()
            elif time.monotonic() - since > _REMINDER_S:
                log.info(
                    "Still waiting for %s, in the %s step.", ", ".join(progress.waiting_for), progress.step
                )
                since = time.monotonic()
        if not kit.is_running():
            log.info("The coordinator is down; waiting for it to come back.")
            if not _comes_up(kit, wait_s):
                raise StegvoxError(
                    f"the coordinator has been down for {wait_s:g} s; "
                    "the run resumes when `stegvox federate serve` is started again"
                )
        time.sleep(POLL_S)


def _news(progress: Progress) -> set[str]:
    away = [site for site in progress.waiting_for if site not in progress.connected]
    return {
        *(f"Waiting for {site} to connect." for site in away),
        *(f"Going on without site {site}: {cause}." for site, cause in progress.absent.items()),
        *(f"Site {site} is excluded, as the rest of its group agreed." for site in progress.excluded),
    }


def _comes_up(kit: Kit, within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not (running := kit.is_running()) and time.monotonic() < deadline:
        time.sleep(POLL_S)
    return running
