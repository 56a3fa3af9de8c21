"""FCEM (Yang et al., 2020): one layer of multi-head attention over embedded codewords."""

import torch
from torch import Tensor, nn

from stegvox.detect.models.network import CodewordEmbedding, Network

_EMBEDDING, _HEADS, _HEAD_WIDTH = 100, 8, 32
_FRAME_WIDTH = 3 * _EMBEDDING


class Fcem(Network):
    positions: Tensor

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.embedding = CodewordEmbedding(_EMBEDDING)
        angles = torch.arange(clip_length)[:, None] / 10_000 ** (
            torch.arange(0, _FRAME_WIDTH, 2) / _FRAME_WIDTH
        )
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
        self.projections = nn.Linear(_FRAME_WIDTH, 3 * _HEADS * _HEAD_WIDTH, bias=False)
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(clip_length * _HEADS * _HEAD_WIDTH, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        # Scaled as in the Transformer, or the positions would drown the codewords.
        frames = self.embedding(inputs) * _FRAME_WIDTH**0.5 + self.positions
        projected = self.projections(frames).reshape(-1, self.clip_length, 3, _HEADS, _HEAD_WIDTH)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        # Written out: on a CPU the fused operator trains three times slower.
        attended = (queries @ keys.transpose(2, 3) * _HEAD_WIDTH**-0.5).softmax(dim=3) @ values
        evidence: Tensor = self.output(self.dropout(attended.flatten(1))).unsqueeze(1)
        return evidence
