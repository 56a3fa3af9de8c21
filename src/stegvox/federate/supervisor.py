"""Carrying out the standing order in the coordinator's kit, which is why a run resumes by itself."""

import time
from dataclasses import replace
from typing import Any, NoReturn

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log
from stegvox.federate.coordinator import DONE, Coordinator
from stegvox.federate.desk import FAILED, FINISHED, POLL_S, STOPPED, TRAINING, Order, Report, checkpoint_path
from stegvox.federate.engine.controller import Controller
from stegvox.federate.kit import Kit
from stegvox.federate.ledger import MODEL
from stegvox.federate.messages import FINISH, read_reply


class Supervisor:
    def __init__(self, kit: Kit, controller: Controller) -> None:
        self._kit, self._controller = kit, controller
        self._report = replace(Report.read(kit) or Report(), connected=[])
        self._report.write(kit)

    def work(self) -> NoReturn:
        while True:
            order = Order.read(self._kit)
            if order is None or (order.token == self._report.token and self._report.state != TRAINING):
                self._update()
                time.sleep(POLL_S)
                continue
            if order.stop:
                log.info("Run %s is stopped; its checkpoint is kept.", order.run)
                self._update(token=order.token, run=order.run, state=STOPPED, error=None, waiting_for=[])
                continue
            try:
                self._train(order)
            except Exception as error:  # whatever ends a run, `run` must be told
                log.error("Run %s failed: %s", order.run, error)
                self._update(token=order.token, run=order.run, state=FAILED, error=str(error), waiting_for=[])
            self._controller.post(None)

    def _train(self, order: Order) -> None:
        """Return when the run is finished or there is a new order."""
        checkpoint = checkpoint_path(self._kit, order.run)
        coordinator = Coordinator(self._kit.party, checkpoint)
        run = coordinator.run
        log.info("Run %s: %s.", run.id, f"resuming in round {run.round}" if run.round else "starting")
        while True:
            self._update(
                token=order.token,
                run=run.id,
                state=FINISHED if run.step == DONE else TRAINING,
                error=None,
                round=run.round,
                step=run.step,
                losses=list(run.schedule.losses),
                accuracies=list(run.schedule.accuracies),
                waiting_for=[],
            )
            if run.step == DONE:
                log.info("Run %s is finished: %s", run.id, checkpoint.with_name(MODEL))
                return
            if run.step == FINISH:
                coordinator.detector().save(checkpoint.with_name(MODEL), force=True)
            self._controller.post(coordinator.request().to_bytes())
            if (shares := self._gather(order)) is None:
                return
            coordinator.receive(shares)

    def _gather(self, order: Order) -> dict[str, bytes] | None:
        """Every site's share, or None if the order was replaced. No site is ever left out of a sum."""
        roster = self._kit.party.roster
        replies: dict[str, bytes] = {}
        shares: dict[str, bytes] = {}
        last_seen = dict.fromkeys(roster, time.monotonic())
        while Order.read(self._kit) == order:
            replies = self._controller.answers(more_than=len(replies), timeout_s=POLL_S)
            shares |= {
                site: read_reply(site, replies[site]) for site in roster if site in replies.keys() - shares
            }
            if len(shares) == len(roster):
                return shares
            self._update(waiting_for=[site for site in roster if site not in shares])
            last_seen |= dict.fromkeys([*self._report.connected, *shares], time.monotonic())
            if away := [site for site in roster if time.monotonic() - last_seen[site] > order.wait_s]:
                raise StegvoxError(
                    f"site {', '.join(away)}: away for over {order.wait_s:g} s; the checkpoint is kept, "
                    "so start `stegvox federate join` there and run again"
                )
        return None

    def _update(self, **changes: Any) -> None:
        connected = [site for site in self._kit.party.roster if self._controller.is_connected(site)]
        for site in sorted({*connected} ^ {*self._report.connected}):
            log.info("Site %s %s.", site, "is connected" if site in connected else "has left")
        report = replace(self._report, connected=connected, **changes)
        if report != self._report:
            report.write(self._kit)
            self._report = report
