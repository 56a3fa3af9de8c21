"""codecnet: gated convolutions over the codec's geometry, giving evidence for each frame and method."""

import os
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegvox.detect import geometry
from stegvox.detect.front_ends import GEOMETRY
from stegvox.detect.models.network import Network, clip_loss
from stegvox.detect.models.operations import sum_rows
from stegvox.g729.frames import FIELD_NAMES

_SPECTRAL_WIDTH, _EXCITATION_WIDTH = int(os.environ.get("W", 64)), 32
_SPECTRAL_DILATIONS, _EXCITATION_DILATIONS = eval(os.environ.get("D", "(1, 1, 2, 0)")), (1, 1)
_FRAME_LOSS_WEIGHT = float(os.environ.get("FW", 20.0))
_EVIDENCE_SCALE = float(os.environ.get("ES", 20.0))


class _Block(nn.Module):
    """Mixes a frame with the two that lie `dilation` away, through a product of two projections.

    Hidden bits show as a mismatch between a codeword and its context, and a product expresses that directly.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(
            width, 2 * width, (1, 3 if dilation else 1), padding=(0, dilation), dilation=(1, max(dilation, 1))
        )

    def forward(self, frames: Tensor, present: Tensor) -> Tensor:
        # As a channels-last image, which needs no copy and is the layout that CPU convolutions are fast in.
        mixed = self.mix((frames * present).unsqueeze(1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)
        value, gate = mixed.chunk(2, dim=2)
        return frames + (
            functional.glu(mixed) if os.environ.get("G", "glu") == "glu" else value * functional.silu(gate)
        )


class _Branch(nn.Module):
    def __init__(self, features: int, table_rows: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(table_rows, width))
        self.entry = nn.Linear(features, width)
        self.blocks = nn.ModuleList(_Block(width, dilation) for dilation in dilations)

    def forward(self, features: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        frames: Tensor = self.entry(features)
        frames, present = (
            frames + sum_rows(float(os.environ.get("TS", 3)) * self.table, rows).to(frames.dtype),
            present.to(frames.dtype),
        )
        for block in self.blocks:
            frames = block(frames, present)
        return frames


class CodecNet(Network):
    fields = FIELD_NAMES
    front_end = GEOMETRY
    per_frame = True
    context_frames = 12
    methods = ("cnv", "cnv-substitute", "pms", "pulse-lsb")
    learning_rate = float(os.environ.get("LR", 3e-3))
    weight_decay = float(os.environ.get("WD", 0.1))

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.spectral = _Branch(
            geometry.FEATURES, geometry.SPECTRAL_ROWS, _SPECTRAL_WIDTH, _SPECTRAL_DILATIONS
        )
        self.excitation = _Branch(
            geometry.EXCITATION_FEATURES, geometry.EXCITATION_ROWS, _EXCITATION_WIDTH, _EXCITATION_DILATIONS
        )
        self.output = nn.Linear(_SPECTRAL_WIDTH + _EXCITATION_WIDTH, 5)
        self.bias = nn.Parameter(torch.zeros(5))
        with torch.no_grad():
            self.output.weight *= 0.1

    def _frames(
        self, features: Tensor, spectral_rows: Tensor, excitation_rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        present = features[..., :1]
        a = self.spectral(features, spectral_rows, present)
        b = self.excitation(features[..., 1:9], excitation_rows, present)
        carrying = self.output(torch.cat([a, b], dim=2)).float() - 2
        evidence = _EVIDENCE_SCALE * (functional.softplus(carrying) - 0.15 + 0.2 * self.bias)
        return evidence * present, carrying

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._frames(*inputs)[0]

    def loss(self, inputs: Sequence[Tensor], classes: Tensor, carrying: Tensor | None) -> Tensor:
        evidence, frames = self._frames(*inputs)
        loss = clip_loss(evidence, classes)
        if carrying is None:
            return loss
        return loss + _FRAME_LOSS_WEIGHT * functional.cross_entropy(
            functional.pad(frames, (1, 0)).transpose(1, 2), classes[:, None] * carrying
        )
