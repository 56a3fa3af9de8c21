"""The steps of a run. Each is one object, with the coordinator's question, a site's part and the conclusion.

A run takes the census, repeats update, centre and validate in each round, and finishes. The census is taken
again when a group comes late or loses a site.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stegvox.core.archive import Arrays, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log
from stegvox.detect.calibration import Doubles, Tally
from stegvox.detect.centring import SHIFTS
from stegvox.detect.detector import Detector
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import find_network
from stegvox.detect.training import epoch_seed
from stegvox.federate import census, robust
from stegvox.federate.errors import RefusalError
from stegvox.federate.local import LocalRun
from stegvox.federate.messages import CENSUS, CENTRE, FINISH, UPDATE, VALIDATE, Request, Vector
from stegvox.federate.plan import Plan, round_line
from stegvox.federate.run import DONE, Run
from stegvox.federate.secure.encoding import PAPER_WEIGHTS, STATISTICS, UPDATES, FixedPoint
from stegvox.federate.voting import is_worse
from stegvox.federate.weights import empty_tally, pack, to_network, to_vector, unpack

_MOMENTUM_ROUNDS = (2, 5)  # over which it rises from nothing to the plan's


class Contribution(NamedTuple):
    """A site's term of its group's sum, or with a `weight` of its mean, and its open vote."""

    values: ArrayLike = ()
    weight: float | None = None
    vote: bool | None = None


@dataclass(frozen=True)
class Gathered:
    """The sum of each group that gave one, each site's vote, and the groups whose sites all replied."""

    sums: dict[str, Doubles]
    votes: dict[str, bool | None]
    present: list[str]


class Step(ABC):
    name: ClassVar[str]
    opens_run: ClassVar[bool] = False  # whether a site that has no record of the run can take it

    def sums(self, counted: Collection[str], group: str) -> bool:
        """Whether it takes a sum over `group`, given the groups that the census has counted."""
        return group in counted

    def encoding(self, plan: Plan) -> FixedPoint:
        return STATISTICS

    @abstractmethod
    def length(self, run: Run) -> int:
        """Of each sum."""

    def ask(self, run: Run) -> tuple[Vector, dict[str, Any], Arrays]:
        """The request's weights, facts and arrays."""
        return run.weights, {"totals": run.totals}, {}

    @abstractmethod
    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        """The site's part. It may change `state`, which the site keeps from step to step."""

    @abstractmethod
    def conclude(self, run: Run, gathered: Gathered) -> None:
        """The coordinator's part: move `run` on to its next step."""


class Census(Step):
    """Count each group's clips, and validate the best model so far: at first, the starting one."""

    name, opens_run = CENSUS, True

    def sums(self, counted: Collection[str], group: str) -> bool:
        return True

    def length(self, run: Run) -> int:
        return census.LENGTH + _Figures.length(run.plan)

    def ask(self, run: Run) -> tuple[Vector, dict[str, Any], Arrays]:
        return run.best, {}, _start_arrays(run)

    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        figures, log_odds = local.validate(request.weights)
        state.setdefault("first", log_odds)
        counted = census.census_terms(local.party, request.run, local.members(request), len(local.training))
        return Contribution(np.concatenate([counted, figures]))

    def conclude(self, run: Run, gathered: Gathered) -> None:
        sums = {group: total for group, total in gathered.sums.items() if total[0] >= 1}
        groups = _Figures.of_groups(
            run.plan, {group: total[census.LENGTH :] for group, total in sums.items()}
        )
        if not groups:
            raise StegvoxError("the sites' counts add up to nonsense, so one of them is faulty or lying")
        for group, figures in groups.items():
            run.totals[group] = [int(value) for value in sums[group][: census.LENGTH]]
            run.best_figures.setdefault(group, figures.means)
        run.kept_figures = run.kept_figures or _mean_figures(run, groups, {})
        run.facts["training_clips"] = sum(samples for samples, _ in run.totals.values())
        run.facts["validation_clips"] = int(sum(figures.clips for figures in groups.values()))
        run.facts.setdefault("start_accuracy", run.kept_figures[1])
        if not len(run.tally):
            run.start_tally = run.tally = _pooled_tally(run, groups)
        run.next_round()


class Update(Step):
    """Lines 3 to 5 of FedSpy's Algorithm 1: train at each site, and average."""

    name = UPDATE

    def encoding(self, plan: Plan) -> FixedPoint:
        return PAPER_WEIGHTS if plan.precision == "paper" else UPDATES

    def length(self, run: Run) -> int:
        return len(run.weights)

    def ask(self, run: Run) -> tuple[Vector, dict[str, Any], Arrays]:
        return run.weights, {"totals": run.totals, "learning_rate": run.schedule.learning_rate}, {}

    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        """Adam's moments stay at the site from round to round."""
        plan, learning_rate = request.plan, request.facts.get("learning_rate")
        if not (isinstance(learning_rate, float) and 0 <= learning_rate <= 1):
            raise RefusalError("the request is malformed")
        if local.group not in request.facts["totals"] or local.party.name in request.excluded:
            return Contribution()
        samples, proof = request.facts["totals"][local.group]
        census.check_total(local.party, request.run, local.members(request), samples, proof)
        if samples < len(local.training):
            raise RefusalError("its group's number of samples is impossible, so a site in it is lying")
        learner = Learner(to_network(plan, request.weights))
        learner.load_state(learner.state() | prefixed("adam", below("adam", state)))
        centred = plan.centring and learner.network.centred
        for epoch in range(plan.local_epochs):
            seed = epoch_seed(plan.seed, request.round, epoch, local.party.key.party)
            try:
                learner.train_epoch(
                    local.training, seed=seed, learning_rate=learning_rate, own_methods=centred
                )
            except StegvoxError:
                raise RefusalError("its update holds NaN or infinity; try another --seed") from None
        state |= prefixed("adam", below("adam", learner.state()))
        update = to_vector(learner.network) - self._origin(plan, request.weights)
        return Contribution(update, weight=len(local.training) / samples)

    def conclude(self, run: Run, gathered: Gathered) -> None:
        """A round of plain averaging moves only as far as one site's epoch, so Nesterov momentum is added.

        It is phased in, because the first rounds' steps are large and it would overshoot them.
        """
        updates = np.array([*gathered.sums.values()]) + (self._origin(run.plan, run.weights) - run.weights)
        samples = np.array([run.totals[group][0] for group in gathered.sums], float)
        change = robust.mean_update(updates, samples, robust=run.plan.defences)
        momentum = run.plan.momentum * np.interp(run.round, _MOMENTUM_ROUNDS, (0, 1))
        run.velocity = (momentum * (run.velocity + change)).astype(np.float32)
        run.weights = run.weights + change.astype(np.float32) + run.velocity
        run.step = CENTRE if run.plan.centring and find_network(run.plan.model).centred else VALIDATE

    @staticmethod
    def _origin(plan: Plan, weights: Vector) -> Doubles:
        """What an update is measured from. The paper sends whole weights; their changes are far smaller."""
        return weights.astype(np.float64) * (plan.precision != "paper")


class Centre(Step):
    """Shift each channel to where its validation loss is least."""

    name = CENTRE

    def length(self, run: Run) -> int:
        return len(find_network(run.plan.model).channels()) * len(SHIFTS)

    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        slopes = Learner(to_network(request.plan, request.weights)).loss_slopes(local.validation)
        return Contribution(np.nan_to_num(slopes).ravel())  # a ruined model is for the vote to undo

    def conclude(self, run: Run, gathered: Gathered) -> None:
        network = to_network(run.plan, run.weights)
        network.shift(robust.shifts(np.array([*gathered.sums.values()]), robust=run.plan.defences))
        run.weights, run.step = to_vector(network), VALIDATE


class Validate(Step):
    """Keep the round or undo it. Its tally comes too, so that a run can end without asking for more."""

    name = VALIDATE

    def length(self, run: Run) -> int:
        return _Figures.length(run.plan)

    def ask(self, run: Run) -> tuple[Vector, dict[str, Any], Arrays]:
        return run.weights, {"totals": run.totals, "kept_at": run.kept_at}, {}

    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        """Against the first model too, or many small harms could each pass."""
        figures, log_odds = local.validate(request.weights)
        if "candidate" in state and state["candidate_at"] == request.facts["kept_at"]:
            state["kept"] = state["candidate"]
        state |= {"candidate": log_odds, "candidate_at": np.array(request.sequence)}
        earlier = [state[name] for name in ("first", "kept") if name in state]
        return Contribution(
            figures, vote=not any(is_worse(log_odds, one, local.validation) for one in earlier)
        )

    def conclude(self, run: Run, gathered: Gathered) -> None:
        groups = _Figures.of_groups(run.plan, gathered.sums)
        objectors = [site for site, vote in gathered.votes.items() if vote is False]
        if not run.plan.defences or len(objectors) <= sum(map(bool, gathered.votes.values())):
            objectors = []
        if objectors:
            # Recorded as no gain, so the learning rate falls and a run that cannot advance ends.
            run.weights, run.velocity = run.kept, np.zeros_like(run.velocity)
            run.schedule.record(*run.kept_figures)
            if not run.has_learned:  # the first rate may be far too high for a well-trained start
                run.schedule.learning_rate /= 4
        elif not groups:
            raise StegvoxError("the validation figures add up to nonsense, so a site is faulty or lying")
        else:
            run.kept, run.kept_at = run.weights, run.sequence
            run.kept_figures = _mean_figures(run, groups, run.best_figures if run.schedule.epochs else {})
            if run.schedule.record(*run.kept_figures):
                run.best, run.tally = run.weights, _pooled_tally(run, groups)
                run.best_figures = {group: figures.means for group, figures in groups.items()}
        run.objectors.append(objectors)
        log.info(round_line(run.round, run.kept_figures[0], run.kept_figures[1], objectors))
        run.next_round()
        if run.step == UPDATE and not run.totals.keys() >= {*gathered.present}:
            run.step = CENSUS


class Finish(Step):
    """Each site builds the model, tests it, and has the last word."""

    name, opens_run = FINISH, True

    def sums(self, counted: Collection[str], group: str) -> bool:
        return False

    def length(self, run: Run) -> int:
        return 0

    def ask(self, run: Run) -> tuple[Vector, dict[str, Any], Arrays]:
        return run.best, {}, _start_arrays(run) | prefixed("model", pack(run.detector()))

    def contribute(self, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        detector = unpack(request.plan, below("model", request.arrays) | {"weights": request.weights})
        adopted = local.decide(request.run, detector, start_of(request), state.get("first"))
        state.clear()
        return Contribution(vote=adopted)

    def conclude(self, run: Run, gathered: Gathered) -> None:
        run.adopted, run.step = gathered.votes, DONE


STEPS: dict[str, Step] = {step.name: step for step in (Census(), Update(), Centre(), Validate(), Finish())}


def _start_arrays(run: Run) -> Arrays:
    """The starting model, less its weights while they are the request's own."""
    own = {name: array for name, array in run.start.items() if not np.array_equal(array, run.best)}
    return prefixed("start", own)


def start_of(request: Request) -> Detector | None:
    packed = below("start", request.arrays)
    return unpack(request.plan, {"weights": request.weights} | packed) if packed else None


@dataclass(frozen=True)
class _Figures:
    """A group's sum of what `LocalRun.validate` gives."""

    loss: float
    correct: float
    clips: float
    tally: Tally

    @staticmethod
    def length(plan: Plan) -> int:
        return 3 + len(empty_tally(plan).vector)

    @classmethod
    def of_groups(cls, plan: Plan, sums: dict[str, Doubles]) -> "dict[str, _Figures]":
        """Without those that no honest sites could have sent."""
        channels = len(find_network(plan.model).channels())
        groups = {
            group: cls(total[0], total[1], total[2], Tally(total[3:], channels, plan.methods))
            for group, total in sums.items()
        }
        return {group: figures for group, figures in groups.items() if figures._is_possible()}

    def _is_possible(self) -> bool:
        counts, extent = self.tally.histograms, self.tally.extent
        return bool(
            min(self.loss, self.correct, counts.min(), extent.min()) >= 0
            and self.clips >= max(self.correct, 1)
            and extent[0].min() > 0
            and ((counts.sum(axis=2) > 0) == (extent[:, :1] > 0)).all()
        )

    @property
    def means(self) -> list[float]:
        return [float(self.loss / self.clips), float(self.correct / self.clips)]


def _mean_figures(run: Run, groups: dict[str, _Figures], before: dict[str, list[float]]) -> list[float]:
    """The loss and accuracy, as the best round's plus the groups' mean change since `before`.

    Groups differ in how hard their calls are, so a plain mean would move whenever one came or went.
    """
    compared = [group for group in groups if group in before] if len(run.totals) > 1 or run.excluded else []
    rows = np.array([groups[group].means for group in compared or groups])
    if compared:
        best = run.schedule.best_epoch - 1
        rows += np.subtract(
            [run.schedule.losses[best], run.schedule.accuracies[best]], [before[g] for g in compared]
        )
    clips = [groups[group].clips for group in compared or groups]
    loss, accuracy = robust.trimmed_mean(rows, clips, robust=run.plan.defences)
    return [float(loss), float(np.clip(accuracy, 0, 1))]


def _pooled_tally(run: Run, groups: dict[str, _Figures]) -> Doubles:
    return robust.pooled_tally([figures.tally for figures in groups.values()], robust=run.plan.defences)
