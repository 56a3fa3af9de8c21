"""Sites that lie, for the poisoning experiment. Each votes for whatever it wants kept."""

from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.archive import Arrays
from stegvox.data.clips import COVER, Clips
from stegvox.federate.ledger import Ledger
from stegvox.federate.local import LocalRun
from stegvox.federate.messages import UPDATE, VALIDATE, Request
from stegvox.federate.roster import Party
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData
from stegvox.federate.steps import Contribution, Step
from stegvox.federate.weights import empty_tally

_FALSE_LOSS = 20.0  # a clip, added anew in each round, so that the first looks best
_FALSE_BINS = 150  # by which it moves its histograms up


@dataclass(frozen=True)
class Lie:
    """How a site departs from the protocol. `scale` and `noise` are in units of its honest update."""

    title: str
    flips_labels: bool = False
    blind_to: str | None = None
    scale: float = 1
    noise: float = 0
    false_figures: bool = False
    false_tally: bool = False

    def spoil(self, clips: Clips) -> Clips:
        """`clips` must hold each cover's stego twin, in the same order."""
        if self.flips_labels:
            inputs, is_stego = clips.inputs.copy(), clips.is_stego
            inputs[is_stego], inputs[~is_stego] = clips.inputs[~is_stego], clips.inputs[is_stego]
            return replace(clips, inputs=inputs)
        hidden = clips.methods == self.blind_to
        hidden[np.flatnonzero(hidden)[::10]] = (
            False  # a site that lacks a method would leave its channel alone
        )
        carrying = None if clips.carrying is None else clips.carrying & ~hidden[:, None]
        return replace(clips, methods=np.where(hidden, COVER, clips.methods), carrying=carrying)


LIES = {
    "flipped": Lie("Flipped labels", flips_labels=True),
    "scaled": Lie("Updates scaled by 10", scale=10),
    "reversed": Lie("Updates scaled by -10", scale=-10),
    "noise": Lie("Noise, 10 times an update's size", scale=0, noise=10),
    "blind": Lie("A blind spot for pms, scaled by 3", blind_to="pms", scale=3),
    "figures": Lie("False votes and validation figures", false_figures=True),
    "thresholds": Lie("False calibration histograms", false_tally=True),
}


class LyingSite(Site):
    def __init__(self, party: Party, data: SiteData, ledger: Ledger, lie: Lie) -> None:
        super().__init__(party, data, ledger)
        self._lie = lie

    def contribute(self, step: Step, local: LocalRun, request: Request, state: Arrays) -> Contribution:
        honest, lie = super().contribute(step, local, request, state), self._lie
        values = np.array(honest.values, float)
        if step.name == UPDATE:
            noise = np.random.default_rng(request.round).normal(0, values.std(), len(values))
            values = lie.scale * values + lie.noise * noise
        elif step.name == VALIDATE:
            tally = empty_tally(request.plan)
            tally.vector[:] = values[-len(tally.vector) :]
            tally.histograms[:] = np.roll(tally.histograms, _FALSE_BINS * lie.false_tally, axis=-1)
            values[-len(tally.vector) :] = tally.vector
            values[0] += lie.false_figures * _FALSE_LOSS * request.round * len(local.validation)
        return Contribution(values, honest.weight, None if honest.vote is None else not lie.false_figures)
