"""A detector for G.711 in both laws."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stegvox.data.clips import Clips
from stegvox.data.g711_stego import LSB, MATCHING, METHODS, rehearse_g711
from stegvox.detect.g711_features import AGREEMENT, BLOCK_FEATURES, BLOCKS_PER_SECOND, LEVEL_FEATURES, PRESENT
from stegvox.detect.models.network import Batch, Network, clip_loss
from stegvox.detect.shape import Channel
from stegvox.g711.levels import SCHEMA

_WIDTH, _LEVEL_WIDTH, _GATES = 56, 24, 4
_MIDDLE = slice(122, 134)  # the levels around zero, whose counts tell encoders apart
_COVER_WEIGHT = 6
_LEAST_CARRYING = 0.05  # a second in which fewer of the frames carry teaches nothing


class G711Net(Network):
    """Each second is judged on its own blocks, in the light of the whole clip's blocks and levels."""

    codec = SCHEMA.codec
    schema = SCHEMA
    fields = ()
    front_end = "g711-1"
    methods = METHODS
    head = ("hidden", "output")
    learning_rate = 3e-3
    weight_decay = 0.01

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.block = _layers(BLOCK_FEATURES, _WIDTH, _WIDTH)
        self.gates = nn.Linear(_WIDTH, _GATES)
        self.pair = _layers(4 * LEVEL_FEATURES, _LEVEL_WIDTH, _LEVEL_WIDTH)
        pooled = _WIDTH + 2 * _GATES
        middle = 2 * (_MIDDLE.stop - _MIDDLE.start)
        self.context = _layers(pooled + _WIDTH + 2 * _LEVEL_WIDTH + middle, 2 * _WIDTH)
        self.hidden = _layers(pooled + 2 * _WIDTH, 2 * _WIDTH, _WIDTH)
        self.output = nn.Linear(_WIDTH, len(self.channels()))

    @classmethod
    def channels(cls) -> tuple[Channel, ...]:
        return tuple(
            channel._replace(weight=1 if channel.name in (LSB, MATCHING) else 0.2)
            for channel in super().channels()
        )

    def forward(self, blocks: Tensor, levels: Tensor) -> Tensor:
        blocks = blocks.reshape(blocks.shape[0], -1, BLOCKS_PER_SECOND, BLOCK_FEATURES)
        present = blocks[..., PRESENT, None]
        described = self.block(blocks)
        # The gates learn how far to trust each block's agreement, which then adds up as a standard score.
        gates = functional.softplus(self.gates(described).float()) * present
        sums = torch.cat(
            [described * present, gates * blocks[..., AGREEMENT, None], gates.square(), present], -1
        )
        by_second = sums.sum(2)
        own, whole = _pooled(by_second), _pooled(by_second.sum(1))

        padded = functional.pad(levels, (1, 1))
        windows = [padded[..., start : start + 255 : 2] for start in range(4)]  # each pair, and a level aside
        pairs = self.pair(torch.cat(windows, 1).transpose(1, 2))
        middle = levels[:, 0:3:2, _MIDDLE].flatten(1)
        peaks = own[..., :_WIDTH].amax(1)
        context = self.context(torch.cat([whole, peaks, pairs.mean(1), pairs.amax(1), middle], -1))
        both = torch.cat([own, context[:, None].expand(-1, own.shape[1], -1)], -1)
        evidence: Tensor = self.output(self.hidden(both))
        return evidence

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        """With frame labels, each second is a case of its own."""
        evidence = self(*self.prepare(batch.inputs))
        if batch.carrying is None:
            return clip_loss(evidence, batch.classes, batch.left_out)
        starts = np.arange(0, batch.carrying.shape[1], SCHEMA.frames_per_second)
        shares = np.add.reduceat(batch.carrying, starts, axis=1, dtype=float) / SCHEMA.frames_per_second
        clear = (batch.inputs[:, starts, 0] >= 0) & ((shares == 0) | (shares >= _LEAST_CARRYING))
        classes = batch.classes[:, None] * (shares > 0)
        # A false alarm counts many times over. The shift undoes what that does to the log-odds.
        shifted = evidence.float() - math.log(_COVER_WEIGHT)
        sides = ((clear & (classes == 0), _COVER_WEIGHT), (clear & (classes > 0), 1))
        losses = [
            weight
            * rows.mean()
            * clip_loss(shifted[torch.from_numpy(rows)][:, None], classes[rows], batch.left_out)
            for rows, weight in sides
            if rows.any()
        ]
        return torch.stack([*losses, 0 * shifted.sum()]).sum()

    @classmethod
    def rehearsal(cls, covers: Clips, lessons: Sequence[str], random: np.random.Generator) -> list[Clips]:
        return rehearse_g711(covers, lessons, random)


def _layers(*widths: int) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())))


def _pooled(sums: Tensor) -> Tensor:
    described, agreement, weight, blocks = sums.split([_WIDTH, _GATES, _GATES, 1], -1)  # type: ignore[no-untyped-call]
    score = agreement / (weight + 1).sqrt()
    return torch.cat([described / (blocks + 1), 4 * score / (8 + score.abs()), (weight + 1).log() / 4], -1)
