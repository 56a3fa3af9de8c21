"""`run`, `status` and `stop`: steering a coordinator that `serve` keeps going on this machine."""

import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, check_output
from stegvox.core.progress import log
from stegvox.federate.desk import FAILED, FINISHED, POLL_S, STOPPED, TRAINING, Order, Report, checkpoint_path
from stegvox.federate.kit import Kit, load_kit
from stegvox.federate.ledger import MODEL, Ledger
from stegvox.federate.plan import DEFAULT_WAIT_S, Plan, round_line

if TYPE_CHECKING:
    from stegvox.detect.detector import Detector

_STARTING_S = 15  # for a `serve` that was started just before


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

    A new run needs `model`, or `start`: a model file, or "codecnet" for the shipped detector. `seconds` is
    the length of the sites' clips, and `settings` are other fields of `Plan`. To resume, repeat them or leave
    them out. The run goes on if the caller is interrupted.
    """
    from stegvox.detect.detector import load_detector

    own = load_kit(kit, coordinator=True)
    if out is not None:
        check_output(out, force=force)
    if not wait_s > 0:
        raise StegvoxError("--wait must be more than 0 seconds")
    if not _comes_up(own, _STARTING_S):
        raise StegvoxError(f"{kit}: the coordinator is not running; start `stegvox federate serve {kit}`")
    given = {name: value for name, value in settings.items() if value is not None}
    chosen = _choose_run(own, given | _model_settings(model, start), seconds, start, restart)
    order, report = Order.read(own), Report.read(own) or Report()
    if not (
        order and not order.stop and (order.run, order.wait_s, report.state) == (chosen, wait_s, TRAINING)
    ):
        order = Order(chosen, wait_s)
        order.write(own)
    _follow(own, order)
    detector = load_detector(own.runs / chosen / MODEL)
    if out is not None:
        detector.save(out, force=force)
    return detector


def status(kit: PathLike) -> dict[str, Any]:
    """What the party of `kit` is doing or last did, as JSON."""
    own = load_kit(kit)
    running = own.is_running()
    facts = {
        "federation": own.federation,
        "party": own.party.name,
        "roster": own.party.roster,
        "running": running,
    }
    if own.is_coordinator:
        report = Report.read(own) or Report()
        facts |= asdict(report if running else replace(report, connected=[]))
        del facts["token"]
    else:
        sent = Ledger(own.folder).sent()
        facts |= {name: sent[-1][name] if sent else None for name in ("run", "round", "step")}
        facts |= {"messages_sent": len(sent), "bytes_sent": sum(entry["bytes"] for entry in sent)}
    model = own.runs / str(facts["run"]) / MODEL
    facts["model"] = str(model) if model.exists() else None
    if facts["model"] and not own.is_coordinator:
        facts["comparison"] = Ledger(own.folder).comparison(str(facts["run"]))
    return facts


def stop(kit: PathLike) -> str | None:
    """Stop the run in progress and keep its checkpoint. Returns its name, or None if there was none."""
    own = load_kit(kit, coordinator=True)
    order, report = Order.read(own), Report.read(own) or Report()
    if order is None or order.stop or (report.token == order.token and report.state != TRAINING):
        return None
    Order(order.run, order.wait_s, stop=True).write(own)
    return order.run


def _model_settings(model: str | None, start: PathLike | None) -> dict[str, Any]:
    from stegvox.detect.detector import load_detector

    if start is None:
        return {} if model is None else {"model": model.lower()}
    detector = load_detector(start, model=model)
    return {"model": detector.model, "clip_length": detector.shape.clip_length}


def _clip_length(model: str, seconds: float) -> int:
    from stegvox.data.clips import G729
    from stegvox.detect.models.network import find_network
    from stegvox.g729.frames import FRAMES_PER_SECOND
    from stegvox.hiding.covers import RATE

    if not 0.01 <= seconds <= 600:
        raise StegvoxError(f"--seconds must be from 0.01 to 600, not {seconds:g}")
    return round(seconds * (FRAMES_PER_SECOND if find_network(model).codec == G729 else RATE))


def _choose_run(
    kit: Kit, settings: dict[str, Any], seconds: float | None, start: PathLike | None, restart: bool
) -> str:
    """The name of the unfinished run if the options agree with it, or else of a new one."""
    from stegvox.federate.coordinator import DONE, Run

    order = Order.read(kit)
    last = None if order is None or restart else Run.load(checkpoint_path(kit, order.run))
    if last is not None and last.step == DONE:
        last = None
    model = settings.get("model", last and last.plan.model)
    if model is None:
        raise StegvoxError(f"{kit.folder}: there is no run to resume; pass --model or --start to begin one")
    if seconds is not None:
        settings = settings | {"clip_length": _clip_length(model, seconds)}
    if last is not None:
        same_start = start is None or Path(start).name == last.facts["start"]
        if same_start and replace(last.plan, **settings) == last.plan:
            return last.id
        if last.round or "model" not in settings:  # before the first round there is no work to lose
            raise StegvoxError(
                f"{kit.folder}: run {last.id} is unfinished and has other settings; "
                "leave the options out to resume it, or pass them all with --restart"
            )
    settings = {"clip_length": _clip_length(model, 1)} | settings
    new = Run.begin(Plan(**settings), start)
    new.save(checkpoint_path(kit, new.id))
    return new.id


def _follow(kit: Kit, order: Order) -> None:
    """Show each round until the run is finished, and raise whatever else ends it."""
    log.info("Run %s. Ctrl-C leaves it going; `stegvox federate stop` stops it.", order.run)
    shown, away = 0, set[str]()
    while True:
        report, latest = Report.read(kit) or Report(), Order.read(kit) or order
        if latest.run != order.run:
            raise StegvoxError(f"run {order.run} was replaced by run {latest.run}")
        if report.token == latest.token:
            for at in range(shown, len(report.losses)):
                log.info(round_line(at + 1, report.losses[at], report.accuracies[at]))
            shown = len(report.losses)
            if report.state == FINISHED:
                return
            if report.state == FAILED:
                raise StegvoxError(f"run {order.run} failed in round {report.round or 1}: {report.error}")
            if report.state == STOPPED:
                raise StegvoxError(f"run {order.run} was stopped; run again to resume it")
            if newly_away := {*report.waiting_for} - {*report.connected} - away:
                log.info("Waiting for %s to connect.", ", ".join(sorted(newly_away)))
            away = (away | newly_away) - {*report.connected}
        if not kit.is_running():
            log.info("The coordinator is down; waiting for it to come back.")
            if not _comes_up(kit, order.wait_s):
                raise StegvoxError(
                    f"the coordinator has been down for {order.wait_s:g} s; "
                    "the run resumes when `stegvox federate serve` is started again"
                )
        time.sleep(POLL_S)


def _comes_up(kit: Kit, within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not (running := kit.is_running()) and time.monotonic() < deadline:
        time.sleep(POLL_S)
    return running
