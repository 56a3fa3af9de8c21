"""A detector for PCM audio. It knows the hiss of this package's hiders, and replaced low bits."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegvox.data.clips import PCM
from stegvox.detect.front_ends import WAVEFORM
from stegvox.detect.models.network import Network
from stegvox.detect.waveform_features import CLIP_FEATURES, FRAME_FEATURES, GRID_FEATURES

_WIDTH = 64
# How far beyond doubt a cover is clean says nothing of false alarms, but would widen the calibrated tail.
_LEAST_LOG_ODDS = -4.5


class Waveform(Network):
    """Hiss shows in the quietest moments, so each frame is described alone and the extremes are pooled."""

    codec = PCM
    fields = ()
    front_end = WAVEFORM
    methods: ClassVar[tuple[str, ...]] = ("clear", "robust", "paper", "lsb")
    frame_features: ClassVar[int] = FRAME_FEATURES
    head = ("hidden", "output")
    learning_rate = 2e-3
    weight_decay = 0.02

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.frame = nn.Sequential(
            nn.Linear(2 * self.frame_features, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        )
        pooled = 2 * _WIDTH + self.frame_features + CLIP_FEATURES
        self.hidden = nn.Sequential(
            nn.Linear(pooled, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU()
        )
        self.output = nn.Linear(_WIDTH, len(self.methods) + 1)

    def forward(self, frames: Tensor, whole: Tensor) -> Tensor:
        # A soft minimum over time: each band's noise floor. Its shape matters to a fraction of a decibel.
        floor = (frames * torch.softmax(-4 * frames, dim=1)).sum(1)
        shape = 3 * (floor - floor[:, 8:28].mean(1, keepdim=True)).tanh()
        described = self.frame(torch.cat([frames, frames - floor[:, None]], -1))
        pooled = torch.cat([described.mean(1), described.amax(1), shape, whole], -1)
        return (functional.softplus(self.output(self.hidden(pooled)).float()) + _LEAST_LOG_ODDS)[:, None]


class Waveform2(Waveform):
    """The shipped variant. It also sees the grids that samples lie on, and knows two more methods."""

    family = "waveform"
    front_end = "waveform-2"
    methods = ("faint", "clear", "robust", "paper", "lsb", "byte-lsb")
    frame_features = FRAME_FEATURES + GRID_FEATURES
