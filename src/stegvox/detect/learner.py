"""The one training loop. Central, local, federated and transfer training differ only in who calls it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stegvox.core.allocator import keep_freed_memory
from stegvox.core.archive import Arrays, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.core.jit import host_has
from stegvox.data.clips import COVER, UNKNOWN_METHOD, Clips
from stegvox.detect import centring
from stegvox.detect.models.network import Batch, Network, clip_loss
from stegvox.detect.muon import Muon

BATCH_CLIPS = 64
_AVERAGED_SHARE = 0.125  # of an epoch's steps: the time constant of the running mean of the weights
_MAX_GRADIENT_NORM = 5.0
_HAS_BFLOAT16 = host_has("avx512bf16")


class Validation(NamedTuple):
    """Sums over clips, so that sites can add theirs."""

    loss: float
    correct: float
    clips: float


class Learner:
    """A network and its optimisers, on a GPU if there is one.

    Adam trains every weight but those named in `matrices`, which Muon trains at that many times the rate.
    """

    def __init__(self, network: Network, matrices: Mapping[str, float] | None = None) -> None:
        keep_freed_memory()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self._trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        rest = [weight for name, weight in self._trained.items() if name not in (matrices or ())]
        adam = torch.optim.AdamW(rest, weight_decay=network.weight_decay, fused=True)
        self._optimisers: list[torch.optim.Optimizer] = [adam]
        self._optimiser_of = dict.fromkeys(self._trained, self._optimisers[0])
        if matrices:
            groups = [{"params": [self._trained[name]], "pace": pace} for name, pace in matrices.items()]
            self._optimisers.append(Muon(groups, network.weight_decay / max(matrices.values())))
            self._optimiser_of |= dict.fromkeys(matrices, self._optimisers[1])

    def train_epoch(
        self, clips: Clips, *, seed: int, learning_rate: float, own_methods: bool = False
    ) -> float:
        """One pass in an order that `seed` decides. Returns the mean loss.

        The network ends at the running mean of its last weights, which is steadier than the very last. With
        `own_methods`, the channels of methods that `clips` lack are left alone, not taught to stay silent.
        """
        classes = self._classes(clips)
        channels = range(len(self.network.channels())) if own_methods else ()
        left_out = tuple(channel for channel in channels if 1 + channel not in classes)

        def batch_of(rows: NDArray[np.intp]) -> Batch:
            carrying = None if clips.carrying is None else clips.carrying[rows]
            return Batch(clips.inputs[rows], classes[rows], carrying, left_out)

        return self.train_on(batch_of, len(clips), seed=seed, learning_rate=learning_rate)

    def train_on(
        self,
        batch_of: Callable[[NDArray[np.intp]], Batch],
        clips: int,
        *,
        seed: int,
        learning_rate: float,
        batch_clips: int = BATCH_CLIPS,
    ) -> float:
        """`train_epoch`, on so many clips that `batch_of` gives by number."""
        for group in (group for optimiser in self._optimisers for group in optimiser.param_groups):
            group["lr"] = learning_rate * group.get("pace", 1)
        self.network.train()
        random = np.random.default_rng(seed)
        batches = np.array_split(random.permutation(clips), -(-clips // batch_clips))
        weights = list(self._trained.values())
        means, pull = (
            [weight.detach().clone() for weight in weights],
            min(1 / (_AVERAGED_SHARE * len(batches)), 1),
        )
        summed = torch.zeros((), device=self.device)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            for rows in batches:
                with self._fast_arithmetic():
                    loss = self.network.loss(batch_of(rows), random)
                self.network.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=True)
                for optimiser in self._optimisers:
                    optimiser.step()
                summed += loss.detach()
                for mean, weight in zip(means, weights, strict=True):
                    mean.lerp_(weight.detach(), pull)
        if not summed.isfinite():
            raise StegvoxError("training diverged: the loss is not a finite number; try another --seed")
        for mean, weight in zip(means, weights, strict=True):
            weight.detach().copy_(mean)
        return float(summed) / len(batches)

    def evidence(self, clips: Clips) -> Tensor:
        """(clips, channels): each clip's mean evidence."""
        self.network.eval()
        with torch.no_grad(), self._fast_arithmetic():
            batches = (
                self.network.prepare(clips.inputs[at : at + BATCH_CLIPS])
                for at in range(0, len(clips), BATCH_CLIPS)
            )
            return torch.cat([self.network(*batch).float().mean(dim=1) for batch in batches]).cpu()

    def log_odds(self, clips: Clips) -> Tensor:
        """For each clip, how much likelier stego is than cover."""
        return self.evidence(clips).logsumexp(dim=1)

    def loss_slopes(self, clips: Clips) -> NDArray[np.float64]:
        return centring.loss_slopes(self.evidence(clips).numpy(), self._classes(clips))

    def validate(self, clips: Clips) -> Validation:
        """How well the network tells stego from cover, whatever the method."""
        log_odds, is_stego = self.log_odds(clips), torch.tensor(clips.is_stego)
        loss = clip_loss(log_odds[:, None, None], clips.is_stego.astype(np.int64))
        return Validation(float(loss) * len(clips), int(((log_odds > 0) == is_stego).sum()), len(clips))

    def state(self) -> Arrays:
        """The weights and the optimiser's moments: all that a resumed run needs."""
        arrays = prefixed("weights", self.network.weights())
        for name, weight in self._trained.items():
            moments = {
                key: value.cpu().numpy().copy()
                for key, value in self._optimiser_of[name].state[weight].items()
            }
            arrays |= prefixed(f"adam/{name}", moments)
        return arrays

    def load_state(self, arrays: Arrays) -> None:
        self.network.load_weights(below("weights", arrays))
        for name, weight in self._trained.items():
            moments = below(f"adam/{name}", arrays)
            self._optimiser_of[name].state[weight] = {
                key: self._tensor(value) for key, value in moments.items()
            }

    def _classes(self, clips: Clips) -> NDArray[np.int64]:
        names = (COVER, *(channel.name for channel in self.network.channels()))
        known = {name: index for index, name in enumerate(names)}
        return np.array([known.get(method, known[UNKNOWN_METHOD]) for method in clips.methods])

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _fast_arithmetic(self) -> AbstractContextManager[Any]:
        """bfloat16 on the CPUs that have it in hardware, where it halves the time."""
        return torch.autocast("cpu", enabled=_HAS_BFLOAT16)
