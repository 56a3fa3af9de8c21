"""A site: it trains on its own clips, and lets nothing out but encrypted terms of sums, and votes."""

from stegvox.core.archive import Arrays
from stegvox.core.errors import StegvoxError
from stegvox.detect.detector import Detector
from stegvox.detect.models.network import find_network
from stegvox.federate.errors import RefusalError
from stegvox.federate.ledger import Ledger
from stegvox.federate.local import LocalRun
from stegvox.federate.messages import Reply, Request
from stegvox.federate.roster import Party
from stegvox.federate.secure.encoding import MIN_SITES
from stegvox.federate.secure.scheme import encrypt
from stegvox.federate.site_data import SiteData
from stegvox.federate.steps import STEPS, Contribution, Step, start_of


class Site:
    """Its data, key, groups and scheme are its own. A request brings only numbers and names."""

    def __init__(
        self, party: Party, data: SiteData, ledger: Ledger, own_model: Detector | None = None
    ) -> None:
        self.party, self.ledger, self._data, self._own_model = party, ledger, data, own_model
        self._local: tuple[str, LocalRun] | None = None

    def answer(self, request: Request) -> Reply:
        """This site's share and vote. The same request gets the same bytes, even after a restart."""
        step, group = STEPS[request.step], self.party.group_of(self.party.name)
        self._check_members(request, group)
        is_summed = (
            step.sums(request.facts.get("totals", ()), str(group)) and self.party.name not in request.excluded
        )
        if not (step.opens_run or self.ledger.knows(request.run)):
            if is_summed:
                raise RefusalError("it has no record of this run's earlier rounds")
            return Reply()  # it came late, and waits for the next census
        try:
            find_network(request.plan.model)
        except StegvoxError:
            raise RefusalError(f"it has no model named {request.plan.model[:40]!r}") from None
        data = self._data.fingerprint(request.plan)
        last = self.ledger.check(request, data)
        if last is not None and last.tag == request.tag.hex():
            reply = Reply.from_bytes(last.reply)
        else:
            state = last.state if last else {}
            local = self._local_run(step, request, state)
            contribution = self.contribute(step, local, request, state)
            share = self._encrypt(step, local, request, contribution) if is_summed else b""
            reply = Reply(share, contribution.vote)
            self.ledger.record(request, data, reply, state)
        self.ledger.log(request, self.party.members(request.excluded)[group], reply)
        return reply

    def contribute(self, step: Step, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        return step.contribute(local, request, state)

    def _check_members(self, request: Request, group: int) -> None:
        """The coordinator never chooses who is in a sum."""
        if request.groups != self.party.groups:
            raise RefusalError("the roster is not the one in its kit")
        if self.party.name in request.excluded:
            return
        left_out = set(request.excluded) & set(self.party.groups[group])
        if unagreed := sorted(left_out - set(self.ledger.consents())):
            raise RefusalError(f"its operator has not agreed to go on without {unagreed[0]}")
        if len(self.party.groups[group]) - len(left_out) < MIN_SITES:
            raise RefusalError(f"a sum must cover at least {MIN_SITES} sites")

    def _local_run(self, step: Step, request: Request, state: Arrays) -> LocalRun:
        """The site checks its data when it enters a run, and remembers which sources that left out."""
        if "kept_clips" not in state:
            state["kept_clips"] = self._data.check(request.plan, start_of(request))
        if self._local is None or self._local[0] != request.run:
            clips, lessons = self._data.clips(request.plan, state["kept_clips"])
            self._local = (
                request.run,
                LocalRun(self.party, self.ledger, request.plan, clips, lessons, self._own_model),
            )
        return self._local[1]

    def _encrypt(self, step: Step, local: LocalRun, request: Request, contribution: Contribution) -> bytes:
        encoding, members = step.encoding(request.plan), self.party.numbers(local.members(request))
        if contribution.weight is None:
            values = encoding.encode_term(contribution.values, sites=len(members))
        else:
            values = encoding.encode(contribution.values, weight=contribution.weight)
        return encrypt(self.party.key, request.tag, values, bits=encoding.bits, members=members)
