"""Carrying out the standing command in the coordinator's kit, which is why a run resumes by itself."""

import time
from dataclasses import replace
from typing import Any, NoReturn, Protocol

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log
from stegvox.federate.attendance import Attendance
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
from stegvox.federate.coordinator import Coordinator
from stegvox.federate.kit import Kit
from stegvox.federate.ledger import DECLINED, MODEL
from stegvox.federate.messages import Reply, read_notice
from stegvox.federate.run import DONE
from stegvox.federate.secure.encoding import MIN_SITES

_DAY_S = 86_400


class Transport(Protocol):
    """What the engine's `Controller` provides."""

    def post(self, message: bytes | None) -> None: ...
    def answers(self, *, more_than: int, timeout_s: float) -> dict[str, bytes]: ...
    def notices(self) -> dict[str, bytes]: ...
    def last_asked(self, site: str) -> float: ...
    def is_connected(self, site: str) -> bool: ...


class Supervisor:
    def __init__(self, kit: Kit, transport: Transport) -> None:
        self._kit, self._transport = kit, transport
        self._progress = replace(Progress.read(kit) or Progress(), connected=[])
        self._progress.write(kit)
        self._dates_checked = time.monotonic()

    def work(self) -> NoReturn:
        done = self._progress.token if self._progress.state in (FAILED, STOPPED) else None
        while True:
            if (command := Command.read(self._kit)) is None or command.token == done:
                self._update()
                time.sleep(POLL_S)
            else:
                self.carry_out(command)
                done = command.token

    def carry_out(self, command: Command) -> None:
        """Return when the run has ended or there is a new command."""
        ended = {"token": command.token, "run": command.run, "waiting_for": []}
        self._transport.post(None)
        if command.stop:
            log.info("Run %s is stopped; its checkpoint is kept.", command.run)
            self._update(**ended, state=STOPPED, error=None)
            return
        try:
            self._train(command)
        except Exception as error:  # whatever ends a run, `run` must be told
            log.error("Run %s failed: %s", command.run, error)
            self._transport.post(None)
            self._update(**ended, state=FAILED, error=str(error))

    def _train(self, command: Command) -> None:
        checkpoint = checkpoint_path(self._kit, command.run)
        coordinator = Coordinator(self._kit.party, checkpoint)
        if command.finish:
            coordinator.end_early()
        elif (run := coordinator.run).step != DONE:
            log.info("Run %s: %s.", run.id, f"resuming in round {run.round}" if run.round else "starting")
        attendance = Attendance(self._kit.party.roster, command.wait_s, time.monotonic())
        while coordinator.run.step != DONE:
            self._update(**progress_of(coordinator, command))
            if (replies := self._gather(command, coordinator, attendance)) is not None:
                coordinator.receive(replies)
            elif Command.read(self._kit) != command:
                return
        save_model(coordinator, self._kit)
        self._update(**progress_of(coordinator, command))
        log.info("Run %s is finished: %s", command.run, checkpoint.with_name(MODEL))
        if None in coordinator.run.adopted.values():  # they get the model when they come back
            self._transport.post(coordinator.request().to_bytes())

    def _gather(
        self, command: Command, coordinator: Coordinator, attendance: Attendance
    ) -> dict[str, Reply] | None:
        """The sites' replies, or None if the command or the membership has changed."""
        sites = [site for site in self._kit.party.roster if site not in coordinator.run.excluded]
        groups, replies = [*coordinator.summed_groups.values()], dict[str, Reply]()
        self._transport.post(coordinator.request().to_bytes())
        attendance.begin_step(time.monotonic())
        while Command.read(self._kit) == command:
            answers = self._transport.answers(more_than=len(replies), timeout_s=POLL_S)
            replies |= {site: Reply.from_bytes(answers[site]) for site in answers.keys() - replies.keys()}
            if coordinator.heed(
                {site: read_notice(notice) for site, notice in self._transport.notices().items()}
            ):
                break
            now, asked = (
                time.monotonic(),
                {site: self._transport.last_asked(site) for site in self._kit.party.roster},
            )
            attendance.observe(now, replies, self._connected(), asked)
            absent = {
                site: cause
                for site, cause in attendance.given_up(now, replies, groups).items()
                if site in sites
            }
            if groups and all(absent.keys() & group for group in groups):
                raise self._stalled(coordinator, absent, replies)
            waiting_for = [site for site in sites if site not in replies and site not in absent]
            if not waiting_for:
                for site in absent.keys() - self._progress.absent.keys():
                    log.warning("Going on without site %s and its group: %s.", site, absent[site])
                self._update(waiting_for=[], absent=absent)
                return replies
            self._update(waiting_for=waiting_for)
        return None

    def _stalled(
        self, coordinator: Coordinator, absent: dict[str, str], replies: dict[str, Reply]
    ) -> StegvoxError:
        party, run = self._kit.party, coordinator.run
        causes = "; ".join(f"site {site}: {cause}" for site, cause in list(absent.items())[:5])
        mend = "mend that" if absent.keys() & replies.keys() else "start `stegvox federate join` there"
        ways = [f"{mend} and run again"]
        if not party.key.exponent and any(
            len({*group} - {*absent}) >= MIN_SITES for group in party.members(run.excluded)
        ):
            ways.append("have each of the other sites run `stegvox federate exclude`")
        ways += ["end it with `stegvox federate finish`"] * run.has_learned + ["begin anew with --restart"]
        return StegvoxError(f"{causes}. The checkpoint is kept: {', or '.join(ways)}")

    def _connected(self) -> list[str]:
        return [site for site in self._kit.party.roster if self._transport.is_connected(site)]

    def _update(self, **changes: Any) -> None:
        if time.monotonic() - self._dates_checked > _DAY_S:
            self._dates_checked = time.monotonic()
            self._kit.check_dates()
        connected = self._connected()
        for site in sorted({*connected} ^ {*self._progress.connected}):
            log.info("Site %s %s.", site, "is connected" if site in connected else "has left")
        if changes.get("run", self._progress.run) != self._progress.run:
            changes["absent"] = {}
        progress = replace(self._progress, connected=connected, **changes)
        if progress != self._progress:
            progress.write(self._kit)
            self._progress = progress


def progress_of(coordinator: Coordinator, command: Command) -> dict[str, Any]:
    run = coordinator.run
    return {
        "token": command.token,
        "run": run.id,
        "state": FINISHED if run.step == DONE else TRAINING,
        "error": None,
        "round": run.round,
        "step": run.step,
        "losses": list(run.schedule.losses),
        "accuracies": list(run.schedule.accuracies),
        "objectors": list(run.objectors),
        "waiting_for": [],
        "excluded": list(run.excluded),
        "adopted_by": [site for site, adopted in run.adopted.items() if adopted],
        "declined_by": [site for site, adopted in run.adopted.items() if adopted is False],
    }


def save_model(coordinator: Coordinator, kit: Kit) -> None:
    """Write a finished run's model, unless it is there. One that most sites declined is kept beside it."""
    if not (path := kit.runs / coordinator.run.id / MODEL).exists():
        if "declined_by" in (detector := coordinator.detector()).training:
            coordinator.run.detector().save(path.with_name(DECLINED), force=True)
        detector.save(path, force=True)
