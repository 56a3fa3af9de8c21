"""What training needs from a design of hider."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stegvox.hiding.transforms import Transform


class Half(NamedTuple):
    """The sender's or the receiver's networks, with inputs to trace them on."""

    module: nn.Module
    inputs: dict[str, Tensor]


class Design(nn.Module, ABC):
    default_steps: ClassVar[int]

    @abstractmethod
    def loss(self, clips: Tensor, random: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss on (batch, samples) of speech at 16 kHz, and figures to show."""

    @abstractmethod
    def halves(self) -> tuple[Half, Half]:
        """The sender's half and the receiver's."""

    def learning_rate(self, progress: float) -> float:
        return 2e-3 * min(progress / 0.02 + 0.01, 1 - progress)

    def compensation(self) -> float:
        """The share of the way to its lattice point that the modulo layer moves a coefficient."""
        return 1.0


def analyse(transform: Transform, samples: Tensor) -> Tensor:
    """`Transform.analyse` for a batch, with gradients."""
    return samples.unfold(-1, len(transform.basis), transform.hop) @ like(samples, transform.basis)


def synthesise(transform: Transform, frames: Tensor) -> Tensor:
    """`Transform.synthesise` for a batch, with gradients."""
    parts = torch.split(frames @ like(frames, transform.basis).T, transform.hop, -1)
    last, count = len(parts) - 1, frames.shape[1]
    return torch.stack([part[:, last - k : count - k] for k, part in enumerate(parts)]).sum(0).flatten(1)


def like(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=tensor.dtype, device=tensor.device)


def snr_db(truth: Tensor, estimate: Tensor) -> Tensor:
    """The mean over a batch, in decibels."""
    error = functional.mse_loss(estimate, truth, reduction="none").flatten(1).mean(1)
    return 10 * ((truth.square().flatten(1).mean(1) + 1e-12) / (error + 1e-12)).log10().mean()
