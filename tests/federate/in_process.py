"""A federation in one process: the real supervisor and sites, with no engine between them."""

from dataclasses import replace

from stegvox.federate.control_files import Command, Progress, checkpoint_path
from stegvox.federate.joining import reply
from stegvox.federate.kit import Kit
from stegvox.federate.ledger import Ledger
from stegvox.federate.messages import Request, write_notice
from stegvox.federate.plan import Plan
from stegvox.federate.roster import deal
from stegvox.federate.run import Run
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData
from stegvox.federate.supervisor import Supervisor
from tests.federate.helpers import FRAMES, tiny_clips

PLAN = Plan("tiny", FRAMES, rounds=4, momentum=0.0)


def make_kits(folder, sites, scheme="masks", groups=1):
    roster = [f"s{number}" for number in range(sites)]
    kits = [
        Kit(folder / party.name, "test", "localhost", 1, party)
        for party in deal(roster, scheme, groups=groups, modulus_bits=256)
    ]
    for kit in kits:
        kit.save()
    return kits


class InProcess:
    """The supervisor's transport. `away` holds the sites that are down; `before_answer` may change it."""

    def __init__(self, kits, shares=None):
        self.own, *kits = kits
        shares = shares or [tiny_clips(number) for number in range(len(kits))]
        self.kits = {kit.party.name: kit for kit in kits}
        self.sites = {
            kit.party.name: Site(kit.party, SiteData(share, trusted=True), Ledger(kit.folder))
            for kit, share in zip(kits, shares, strict=True)
        }
        self.away, self.before_answer = set(), lambda site, request: None
        self.posted, self._answers = None, {}

    def begin(self, plan=PLAN, start=None, **changes):
        run = Run.begin(replace(plan, **changes), start)
        run.save(checkpoint_path(self.own, run.id))
        Command(run.id, 1).write(self.own)
        return self

    def serve(self, **changes):
        """Carry out the standing command anew, and return how it ended."""
        command = Command(Command.read(self.own).run, 1e-9, **changes)
        command.write(self.own)
        Supervisor(self.own, self).carry_out(command)
        return Progress.read(self.own)

    @property
    def run(self):
        return Run.load(checkpoint_path(self.own, Command.read(self.own).run))

    def model(self, site):
        return self.kits[site].runs / self.run.id / "model.safetensors"

    def post(self, message):
        self.posted, self._answers = message, {}

    def answers(self, *, more_than=0, timeout_s=0):
        for name, site in self.sites.items():
            if name not in self._answers:
                self.before_answer(name, Request.from_bytes(self.posted))
                if name not in self.away:
                    self._answers[name] = reply(site, self.posted).to_bytes()
        return dict(self._answers)

    def notices(self):
        return {
            name: write_notice(site.ledger.consents())
            for name, site in self.sites.items()
            if name not in self.away
        }

    def last_asked(self, site):
        return 0

    def is_connected(self, site):
        return site not in self.away
