"""amrnet's count of pulses that share a place, less what the sound would lead one to expect.

A search that must obey hidden bits often puts a track's second pulse on its first. Such pairs look as natural
as any, so only their number gives them away, and it varies more between sounds than hiding changes it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegvox.detect.amr_features import FRAME_FEATURES
from stegvox.detect.amr_runner import (
    CLUES,
    DOUBLES,
    PAIR_SUMMARY,
    PAIR_WIDTH,
    SOUND_REACH,
    USUAL_DOUBLES,
)


def pooled(values: Tensor, present: Tensor) -> Tensor:
    """The mean over the frames within SOUND_REACH."""
    both = torch.cat([values.float() * present, present], dim=2)
    sums = functional.pad(both, (0, 0, SOUND_REACH + 1, SOUND_REACH)).cumsum(dim=1)
    sums = sums[:, 2 * SOUND_REACH + 1 :] - sums[:, : -2 * SOUND_REACH - 1]
    return sums[..., :-1] / (sums[..., -1:] + 1)


class PairCount(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.clues = nn.Linear(FRAME_FEATURES + len(CLUES), PAIR_WIDTH)
        self.own, self.summary = nn.Linear(PAIR_WIDTH, 2), nn.Linear(PAIR_WIDTH, PAIR_SUMMARY)
        self.hidden, self.context = nn.Linear(PAIR_SUMMARY, PAIR_WIDTH // 2), nn.Linear(PAIR_WIDTH // 2, 2)

    @staticmethod
    def inputs(frames: Tensor, subframes: Tensor) -> Tensor:
        """Each frame's clues to the sound, and last its count."""
        return torch.cat([frames, subframes.mean(dim=2)[..., [*CLUES, DOUBLES]]], dim=2)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's surplus of pairs in a subframe, and how far to trust it."""
        hidden = self.clues(inputs[..., :-1]).relu()
        around = self.hidden(pooled(self.summary(hidden), inputs[..., :1])).relu()
        expected, trust = (self.own(hidden) + self.context(around)).float().chunk(2, dim=2)
        return inputs[..., -1:] - USUAL_DOUBLES - expected / 2, (2 * trust + 1).sigmoid()
