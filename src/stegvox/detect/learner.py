"""The one training loop. Central, local, federated and transfer training differ only in who calls it."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stegvox.core.allocator import keep_freed_memory
from stegvox.core.archive import Arrays, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.data.clips import COVER, UNKNOWN_METHOD, Clips
from stegvox.detect import centring
from stegvox.detect.models.network import Batch, Network, clip_loss

BATCH_CLIPS = 64
_AVERAGED_SHARE = 0.125  # of an epoch's steps: the time constant of the running mean of the weights
_MAX_GRADIENT_NORM = 5.0


class Validation(NamedTuple):
    """Sums over clips, so that sites can add theirs."""

    loss: float
    correct: float
    clips: float


class Learner:
    """A network and its Adam optimiser, on a GPU if there is one."""

    def __init__(self, network: Network) -> None:
        keep_freed_memory()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self._trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._optimiser = torch.optim.AdamW(
            self._trained.values(), weight_decay=network.weight_decay, fused=True
        )

    def train_epoch(
        self, clips: Clips, *, seed: int, learning_rate: float, own_methods: bool = False
    ) -> float:
        """One pass in an order that `seed` decides. Returns the mean loss.

        The network ends at the running mean of its last weights, which is steadier than the very last. With
        `own_methods`, the channels of methods that `clips` lack are left alone, not taught to stay silent.
        """
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self.network.train()
        random, classes = np.random.default_rng(seed), self._classes(clips)
        channels = range(len(self.network.channels())) if own_methods else ()
        left_out = tuple(channel for channel in channels if 1 + channel not in classes)
        batches = np.array_split(random.permutation(len(clips)), -(-len(clips) // BATCH_CLIPS))
        weights = list(self._trained.values())
        means, pull = (
            [weight.detach().clone() for weight in weights],
            min(1 / (_AVERAGED_SHARE * len(batches)), 1),
        )
        summed = torch.zeros((), device=self.device)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            for rows in batches:
                carrying = None if clips.carrying is None else clips.carrying[rows]
                batch = Batch(clips.inputs[rows], classes[rows], carrying, left_out)
                with self._fast_arithmetic():
                    loss = self.network.loss(batch, random)
                self._optimiser.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=True)
                self._optimiser.step()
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
                key: value.cpu().numpy().copy() for key, value in self._optimiser.state[weight].items()
            }
            arrays |= prefixed(f"adam/{name}", moments)
        return arrays

    def load_state(self, arrays: Arrays) -> None:
        self.network.load_weights(below("weights", arrays))
        for name, weight in self._trained.items():
            moments = below(f"adam/{name}", arrays)
            self._optimiser.state[weight] = {key: self._tensor(value) for key, value in moments.items()}

    def _classes(self, clips: Clips) -> NDArray[np.int64]:
        names = (COVER, *(channel.name for channel in self.network.channels()))
        known = {name: index for index, name in enumerate(names)}
        return np.array([known.get(method, known[UNKNOWN_METHOD]) for method in clips.methods])

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _fast_arithmetic(self) -> AbstractContextManager[Any]:
        """bfloat16 on the CPUs that have it in hardware, where it halves the time."""
        return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))
