"""The layers that `clear` and `robust` are built from. Tensors are (batch, frames, bins)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TINY = 1e-10


def frame_level(frames: Tensor) -> Tensor:
    return (frames.square().mean(-1, keepdim=True) + _TINY**2).sqrt()


def _bins_first(frames: Tensor) -> Tensor:
    """(bins, all frames): small groups of bins are slow to work on while they are the last axis."""
    return frames.flatten(0, 1).T.contiguous()


class Compander(nn.Module):
    """An invertible compressor: raises the level of each group of bins to a learned power, finest first.

    Only a group's level changes, not its shape, so expanding amplifies noise in one direction per group.
    The frame's own level is compressed last, which bounds the power sent whatever the spectrum.
    """

    def __init__(self, bins: int, group_sizes: tuple[int, ...], level_power: float, loading: float) -> None:
        super().__init__()
        self.bins, self.group_sizes = bins, group_sizes
        start = -0.7 / len(group_sizes)  # together, about a square root
        self.log_powers = nn.Parameter(torch.full((len(group_sizes),), start))
        self.log_tilt = nn.Parameter(torch.zeros(bins))
        self.log_level_power = nn.Parameter(torch.tensor(level_power).log())
        self.log_loading = nn.Parameter(torch.tensor(loading).log())

    def compress(self, frames: Tensor) -> Tensor:
        level = frame_level(frames)
        shape = _bins_first(frames / level * self.log_tilt.exp())
        for stage, size in enumerate(self.group_sizes):
            shape = self._raise(shape, size, self.log_powers[stage].exp())
        shape = shape.T.reshape_as(frames)
        sent_level = (self.log_loading + level.log() * self.log_level_power.exp()).exp()
        return shape * (sent_level / frame_level(shape))

    def expand(self, code: Tensor) -> Tensor:
        sent_level = frame_level(code)
        shape = _bins_first(code / sent_level)
        for stage, size in reversed(list(enumerate(self.group_sizes))):
            shape = self._raise(shape, size, (-self.log_powers[stage]).exp())
        shape = shape.T.reshape_as(code) / self.log_tilt.exp()
        log_level = (sent_level.log() - self.log_loading) / self.log_level_power.exp()
        return shape * (log_level.clamp(max=0.5).exp() / frame_level(shape))

    def _raise(self, columns: Tensor, size: int, power: Tensor) -> Tensor:
        groups = columns.reshape(self.bins // size, size, -1)
        energy = (groups * groups if size == 1 else groups.square().mean(1, keepdim=True)) + _TINY
        return (groups * (energy.log() * ((power - 1) / 2)).exp()).reshape_as(columns)


class GainNetwork(nn.Module):
    """A gain for each coefficient, starting at 1.

    Convolutions over time, with bands as channels, decide how each bin responds to the energy around it.
    With `denoise_only`, the gain goes to 1 as the noise goes to 0, so a clean code is left exact.
    """

    def __init__(self, bins: int, width: int, dilations: tuple[int, ...], *, denoise_only: bool) -> None:
        super().__init__()
        self.bins, self.denoise_only = bins, denoise_only
        self.inlet = nn.Conv1d(bins // 2 + 2, width, 3, padding=1)
        self.blocks = nn.ModuleList(nn.Conv1d(width, width, 3, padding=d, dilation=d) for d in dilations)
        self.outlet = nn.Linear(width, (3 if denoise_only else 4) * bins)
        nn.init.zeros_(self.outlet.weight)
        nn.init.zeros_(self.outlet.bias)
        index = torch.arange(bins)
        self.neighbours: Tensor
        self.register_buffer("neighbours", ((index[:, None] - index).abs() <= 1) / 3, persistent=False)

    def forward(self, code: Tensor, noise: Tensor) -> Tensor:
        energy, floor = code.square(), noise.square() + 1e-8
        bands = (energy[..., 0::2] + energy[..., 1::2]) / 2
        summary = torch.cat([bands + floor, energy.mean(-1, keepdim=True) + floor, floor], -1)
        hidden = self.inlet((summary.log() / 2 + 1.5).transpose(1, 2))
        for block in self.blocks:
            hidden = hidden + block(functional.relu(hidden))
        weights = self.outlet(functional.relu(hidden).transpose(1, 2)).split(self.bins, -1)

        across = energy @ self.neighbours
        padded = functional.pad(across, (0, 0, 1, 1))
        around = (padded[:, :-2] + across + padded[:, 2:]) / 3
        if self.denoise_only:
            terms = [w * floor / (e + floor) for w, e in zip(weights, (energy, across, around), strict=True)]
        else:
            logs = [(e + floor + 1e-3).log() / 2 + 1 for e in (energy, across, around)]
            terms = [weights[3], *(w * log for w, log in zip(weights, logs, strict=False))]
        return (4 * torch.tanh(sum(terms[1:], terms[0]) / 8)).exp()
