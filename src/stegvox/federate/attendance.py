"""How long a step waits for each site, and why it gave up on one."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence

from stegvox.federate.messages import Reply
from stegvox.federate.plan import DEFAULT_WAIT_S
from stegvox.federate.roster import Group

GRACE_S = 60.0  # for a site that the step can do without: enough to restart it

_SLOWER = 10  # a connected site may take this many times as long as the median one, and the wait on top


class Attendance:
    """It is kept from step to step, so a site that is gone is waited for once. Times are in seconds."""

    def __init__(self, sites: Sequence[str], wait_s: float, now: float) -> None:
        self._wait_s, self._began = wait_s, now
        self._last_seen = dict.fromkeys(sites, now)
        self._took: dict[str, float] = {}
        self._silent_since: dict[str, float] = {}

    def begin_step(self, now: float) -> None:
        self._began, self._took = now, {}

    def observe(
        self, now: float, replied: Collection[str], connected: Collection[str], asked: Mapping[str, float]
    ) -> None:
        """`asked` is when each site last asked for work."""
        self._last_seen |= dict.fromkeys([*connected, *replied], now)
        self._took = dict.fromkeys(replied, now - self._began) | self._took
        self._silent_since = {
            site: since for site, since in self._silent_since.items() if asked[site] < since
        }

    def given_up(self, now: float, replies: Mapping[str, Reply], groups: Sequence[Group]) -> dict[str, str]:
        """The sites that the step no longer waits for, and why. It needs one of `groups`, if any."""
        whole = sum(all(site in replies and not replies[site].refusal for site in group) for group in groups)
        patience = min(self._wait_s, GRACE_S) if 2 * whole >= len(groups) else self._wait_s
        limit = math.inf
        if self._took:
            limit = max(self._wait_s, DEFAULT_WAIT_S) + _SLOWER * statistics.median(self._took.values())
        causes = {}
        for site, seen in self._last_seen.items():
            if site in replies:
                if refusal := replies[site].refusal:
                    causes[site] = refusal
            elif now - seen > patience:
                causes[site] = f"away for over {patience:g} s"
            elif now - self._began > limit or (site in self._silent_since and whole):
                self._silent_since.setdefault(site, now)
                causes[site] = "connected, but far slower than the others, or hung"
        return causes
