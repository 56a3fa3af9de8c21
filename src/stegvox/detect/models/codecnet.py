"""codecnet: gated convolutions over the codec's geometry, giving evidence for each frame and method."""

from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from stegvox.detect import geometry_features as geometry
from stegvox.detect.codecnet_runner import (
    EVIDENCE_SCALE,
    EXCITATION_REACHES,
    EXCITATION_WIDTH,
    INITIAL_LOG_ODDS,
    INITIAL_OFFSET,
    OFFSET_SCALE,
    SPECTRAL_REACHES,
    SPECTRAL_WIDTH,
    TABLE_SCALE,
)
from stegvox.detect.front_ends import GEOMETRY
from stegvox.detect.models.network import Batch, Network, clip_loss
from stegvox.detect.models.operations import sum_rows
from stegvox.detect.models.self_supervision import requantise, swap_codewords
from stegvox.g729.frames import FIELD_NAMES

_FRAME_LOSS_WEIGHT = 50.0  # a clip's loss has far noisier gradients than the mean of its frames'
_TASKS = {"cnv": requantise, "cnv-substitute": swap_codewords}


class _Block(nn.Module):
    """Mixes a frame with the two that lie `reach` away, through one projection gated by another.

    Hidden bits show as a mismatch between a codeword and its context, which a product expresses directly.
    """

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(
            width, 2 * width, (1, 3 if reach else 1), padding=(0, reach), dilation=(1, reach or 1)
        )

    def forward(self, frames: Tensor, present: Tensor) -> Tensor:
        # As a channels-last image, which needs no copy and is the layout that CPU convolutions are fast in.
        image = (frames * present).unsqueeze(1).permute(0, 3, 1, 2)
        values, gates = self.mix(image).permute(0, 2, 3, 1).squeeze(1).chunk(2, dim=2)
        mixed: Tensor = (
            frames + values * gates.contiguous().sigmoid()
        )  # three times as fast as PyTorch's `glu`
        return mixed


class Branch(nn.Module):
    def __init__(self, features: int, table_rows: int, width: int, reaches: tuple[int, ...]) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(table_rows, width))
        self.entry = nn.Linear(features, width)
        self.blocks = nn.ModuleList(_Block(width, reach) for reach in reaches)

    def forward(self, features: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        frames: Tensor = self.entry(features)
        frames = frames + sum_rows(TABLE_SCALE * self.table, rows).to(frames.dtype)
        for block in self.blocks:
            frames = block(frames, present.to(frames.dtype))
        return frames


def to_evidence(outputs: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's evidence, and its log-odds of carrying bits, by channel."""
    carrying, offset = outputs.float().chunk(2, dim=2)
    carrying = carrying + INITIAL_LOG_ODDS
    # Softplus is the log-likelihood ratio of a frame that may or may not carry. The offset takes out what
    # a clean frame of such a sound would score.
    evidence = functional.softplus(carrying) + OFFSET_SCALE * (offset + INITIAL_OFFSET)
    return EVIDENCE_SCALE * evidence * present, carrying


class CodecNet(Network):
    """One branch reads the spectrum with the gains and lags beside it; a smaller one reads the excitation."""

    fields = FIELD_NAMES
    front_end = GEOMETRY
    per_frame = True
    context_frames = 12
    methods: ClassVar[tuple[str, ...]] = ("cnv", "cnv-substitute", "pms", "pulse-lsb")
    learning_rate = 4e-3
    weight_decay = 0.05
    centred = True

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.spectral = Branch(geometry.FEATURES, geometry.SPECTRAL_ROWS, SPECTRAL_WIDTH, SPECTRAL_REACHES)
        self.excitation = Branch(
            geometry.EXCITATION_FEATURES, geometry.EXCITATION_ROWS, EXCITATION_WIDTH, EXCITATION_REACHES
        )
        self.output = nn.Linear(SPECTRAL_WIDTH + EXCITATION_WIDTH, 2 * (len(self.methods) + 1))
        self.output.weight.detach().mul_(0.1)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._read_frames(*inputs)[0]

    def _read_frames(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        features, spectral_rows, excitation_rows = inputs
        present = features[..., geometry.PRESENT : geometry.PRESENT + 1]
        excitation = features[..., geometry.EXCITATION : geometry.EXCITATION + geometry.EXCITATION_FEATURES]
        branches = (
            self.spectral(features, spectral_rows, present),
            self.excitation(excitation, excitation_rows, present),
        )
        return to_evidence(self.output(torch.cat(branches, dim=2)), present)

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        """The clips' loss and a far denser one on which frames carry.

        Without frame labels, the second is taken on altered copies of the covers.
        """
        evidence, log_odds = self._read_frames(*self.prepare(batch.inputs))
        loss, left_out = clip_loss(evidence, batch.classes, batch.left_out), batch.left_out
        if batch.carrying is not None:
            frame_classes = batch.classes[:, None] * batch.carrying
        elif (batch.classes == 0).any():
            method = self._task(batch, random)
            altered, where = _TASKS[method](batch.inputs[batch.classes == 0], random)
            log_odds = self._read_frames(*self.prepare(altered))[1]
            channel = self.methods.index(method)
            frame_classes = (1 + channel) * where
            left_out = tuple(other for other in left_out if other != channel)
        else:
            return loss
        by_frame = log_odds.transpose(1, 2).unsqueeze(1)
        return loss + _FRAME_LOSS_WEIGHT * clip_loss(by_frame, frame_classes, left_out)

    def shift(self, log_odds: NDArray[np.float64]) -> None:
        offsets = self.output.bias.detach().chunk(2)[1]
        offsets += offsets.new_tensor(log_odds / (EVIDENCE_SCALE * OFFSET_SCALE))

    def _task(self, batch: Batch, random: np.random.Generator) -> str:
        """A method of this batch that can be imitated. With none, swaps still teach the geometry."""
        named = [method for method in _TASKS if 1 + self.methods.index(method) in batch.classes]
        return named[random.integers(len(named))] if named else "cnv-substitute"
