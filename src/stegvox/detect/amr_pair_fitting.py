"""Teaching amrnet's count of pairs what to expect of each sound. It needs clean calls only."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stegvox.core.frames import Fields
from stegvox.data.clips import MISSING
from stegvox.detect.amr_features import describe
from stegvox.detect.models.amr_pairs import PairCount

_BATCH_CALLS, _LEARNING_RATE, _WEIGHT_DECAY = 16, 6e-3, 0.1
_SPREAD = 0.02  # that a call's mean surplus may have
_TAIL_WEIGHT, _TRUST_WEIGHT, _FRAME_WEIGHT = 3.0, 4.0, 80.0


def fitted_pair_count(pool: Fields, varied: int, codec: str, seed: int) -> PairCount:
    """The calls after the first `varied` hold no speech. Such sounds never run out of surprises, so it learns
    to distrust them. Calls that score high are drawn more often, since they will set the threshold.
    """
    inputs, counted = map(torch.cat, zip(*(_prepared(call, codec) for call in pool), strict=True))
    steps, draws = len(pool) // 2, torch.ones(len(pool))
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        count = PairCount()
        optimiser = torch.optim.AdamW(count.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        for done in range(steps):
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(2 * (1 - done / steps), 1)
            rows = torch.multinomial(draws, _BATCH_CALLS, replacement=True)
            surplus, trust = count(inputs[rows].float())
            weights = counted[rows] / (counted[rows].sum(dim=1, keepdim=True) + 10)
            scores = (weights * trust * surplus).sum(dim=(1, 2)) / _SPREAD
            loss = _huber(scores) + _TAIL_WEIGHT * _huber((scores - 1.5).relu())
            wanted = (rows < varied).float()[:, None, None]
            loss += _TRUST_WEIGHT * (weights * (wanted - trust)).sum(dim=1).square().mean()
            loss += _FRAME_WEIGHT * (counted[rows] * surplus.square()).mean()
            draws[rows] = 1 + 2 * (scores.detach() - 1).clamp(0, 4)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(count.parameters(), 20.0)
            optimiser.step()
    return count


def _prepared(call: Fields, codec: str) -> tuple[Tensor, Tensor]:
    """As in a scan, a frame that repeats an earlier one does not count."""
    frames, _, subframes, _ = map(torch.from_numpy, describe(codec, call[None]))
    counted = np.zeros((1, len(call), 1), np.float32)
    counted[0, np.unique(call.view(f"V{call[0].nbytes}"), return_index=True)[1]] = 1
    return PairCount.inputs(frames, subframes).half(), torch.from_numpy(counted * (call[:, :1] != MISSING))


def _huber(values: Tensor) -> Tensor:
    return functional.huber_loss(values, torch.zeros_like(values), delta=3.0)
