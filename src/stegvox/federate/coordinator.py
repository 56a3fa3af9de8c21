"""The coordinator: it is handed ciphertexts and votes, and turns the groups' sums into the next model."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log
from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.detect.calibration import Doubles
from stegvox.detect.detector import Detector
from stegvox.federate.messages import CENSUS, FINISH, Reply, Request
from stegvox.federate.roster import Group, Party
from stegvox.federate.run import DONE, Run
from stegvox.federate.secure.scheme import aggregate, decrypt
from stegvox.federate.steps import STEPS, Gathered, Step
from stegvox.federate.weights import unpack


class Coordinator:
    """Send `request()` to every site and pass their replies to `receive`, until the run's step is DONE."""

    def __init__(self, party: Party, checkpoint: Path) -> None:
        self.party, self._checkpoint = party, checkpoint
        self.run = Run.load(checkpoint)

    @property
    def step(self) -> Step:
        """A run that is done still offers its finish, to the sites that missed it."""
        return STEPS[FINISH if self.run.step == DONE else self.run.step]

    @property
    def summed_groups(self) -> dict[str, Group]:
        """The sites of each group that the present step can sum."""
        groups = {str(place): members for place, members in enumerate(self.party.members(self.run.excluded))}
        return {place: members for place, members in groups.items() if self.step.sums(self.run.totals, place)}

    def request(self) -> Request:
        run, step = self.run, self.step
        weights, facts, arrays = step.ask(run)
        groups, excluded = self.party.groups, tuple(run.excluded)
        return Request(
            run.id, run.sequence, groups, excluded, run.plan, step.name, run.round, weights, facts, arrays
        )

    def receive(self, replies: Mapping[str, Reply]) -> None:
        """Finish the step and save the checkpoint. A group is summed whole or sits the step out.

        If no group can be summed, that is an error, and nothing has changed.
        """
        tag, sums, faults = self.request().tag, {}, []
        for place, members in self.summed_groups.items():
            try:
                sums[place] = self._sum(tag, members, replies)
            except StegvoxError as fault:
                faults.append(str(fault))
                if all(site in replies and not replies[site].refusal for site in members):
                    log.warning("The group of %s sits this step out: %s", ", ".join(members), fault)
        if faults and not sums:
            raise StegvoxError(faults[0])
        answered = {
            site: replies[site] for site in self.party.roster if site in replies and not replies[site].refusal
        }
        present = [
            str(place)
            for place, members in enumerate(self.party.members(self.run.excluded))
            if answered.keys() >= {*members}
        ]
        voters = [site for site in self.party.roster if site not in self.run.excluded]
        votes = {site: answered[site].vote if site in answered else None for site in voters}
        run = copy.deepcopy(self.run)
        self.step.conclude(run, Gathered(sums, votes, present))
        self._move_to(run)

    def heed(self, consents: Mapping[str, Collection[str]]) -> bool:
        """Go on without the sites that their groups have excluded. Returns whether there are any."""
        leaving = self.party.agreed_exclusions(consents, self.run.excluded)
        if not leaving or self.step.name == FINISH:
            return False
        run = copy.deepcopy(self.run)
        log.info("Going on without %s.", ", ".join(sorted(leaving)))
        for place in {str(self.party.group_of(site)) for site in leaving}:
            run.totals.pop(place, None)
            run.best_figures.pop(place, None)
        run.excluded, run.step, run.weights = sorted({*run.excluded, *leaving}), CENSUS, run.kept
        self._move_to(run)
        return True

    def end_early(self) -> None:
        """Skip to the finish, with the best round so far."""
        if self.step.name != FINISH:
            run = copy.deepcopy(self.run)
            run.end()
            self._move_to(run)

    def detector(self) -> Detector:
        """The best round's model; or the starting one, if most of the sites that tested it declined it."""
        run, federated = self.run, self.run.detector()
        declined = [site for site, adopted in run.adopted.items() if adopted is False]
        if run.plan.defences and run.start and len(declined) > sum(map(bool, run.adopted.values())):
            start = unpack(run.plan, run.start)
            return replace(
                start,
                training=federated.training | {"how": start.training.get("how"), "declined_by": declined},
            )
        return federated

    def check_result(self, detector: Detector) -> None:
        """Raise if the run's `detector` has learned nothing, and warn of whatever else its user must know."""
        run, calibration = self.run, detector.calibration
        if not (run.has_learned or run.start):
            raise StegvoxError(f"the sites voted down every round of run {run.id}, so one is faulty or lying")
        if declined := [site for site, word in run.adopted.items() if word is False]:
            log.warning("%s found the federated model worse than the one before.", ", ".join(declined))
        if untested := [site for site, word in run.adopted.items() if word is None]:
            log.warning("%s could not test it: away, or with too few calls.", ", ".join(untested))
        if calibration is None:
            log.warning("The model has no thresholds; fit them with `stegvox calibrate --model`.")
        elif {*calibration.methods} - {UNKNOWN_METHOD} and not detector.lessons:
            log.warning(
                "With this model, `scan` would miss a typical call of every method that it was taught."
            )

    def _move_to(self, run: Run) -> None:
        run.facts["sites"] = [site for site in self.party.roster if site not in run.excluded]
        run.facts |= {"groups": len(self.party.groups), "scheme": self.party.key.scheme}
        run.sequence += run.step != DONE
        run.save(self._checkpoint)
        self.run = run

    def _sum(self, tag: bytes, members: Group, replies: Mapping[str, Reply]) -> Doubles:
        for site in members:
            if site not in replies or replies[site].refusal:
                cause = replies[site].refusal if site in replies else "its share is missing"
                raise StegvoxError(f"site {site}: {cause}")
        key, encoding, length = self.party.key, self.step.encoding(self.run.plan), self.step.length(self.run)
        summed = aggregate(
            key, {site: replies[site].share for site in members}, length=length, bits=encoding.bits
        )
        numbers = self.party.numbers(members)
        return encoding.decode(decrypt(key, tag, summed, length=length, bits=encoding.bits, members=numbers))
