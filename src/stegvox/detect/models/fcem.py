"""FCEM (Yang et al., 2020): one layer of multi-head attention over embedded codewords."""

import torch
from torch import Tensor, nn

from stegvox.detect.models.network import CodewordNetwork

_EMBEDDING, _HEADS, _HEAD_WIDTH = 100, 8, 32


class Fcem(CodewordNetwork):
    positions: Tensor

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.embedding = self.embedding_of(_EMBEDDING)
        width = self.embedding.frame_width
        angles = torch.arange(clip_length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
        self.projections = nn.Linear(width, 3 * _HEADS * _HEAD_WIDTH, bias=False)
        self.output = nn.Linear(clip_length * _HEADS * _HEAD_WIDTH, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        # Scaled as in the Transformer, or the positions would drown the codewords.
        weight = self.projections.weight * self.embedding.frame_width**0.5
        codewords = self.embedding.projected(self.codewords(inputs), weight)
        positions = self.projections(self.positions)
        projected = codewords.to(positions.dtype) + positions
        queries, keys, values = (
            part.transpose(1, 2)
            for part in projected.reshape(-1, self.clip_length, 3, _HEADS, _HEAD_WIDTH).unbind(2)
        )
        # Written out: on a CPU the fused operator trains three times slower.
        attended = ((queries * _HEAD_WIDTH**-0.5 @ keys.transpose(2, 3)).softmax(dim=3) @ values).flatten(1)
        evidence: Tensor = self.output(_drop_half(attended) if self.training else attended).unsqueeze(1)
        return evidence


def _drop_half(values: Tensor) -> Tensor:
    """Dropout at 0.5, from one random bit for each value. PyTorch's own takes a fifth of a step."""
    device = values.device
    bits = torch.arange(256, device=device)[:, None] >> torch.arange(8, device=device) & 1
    random_bytes = torch.randint(256, (values.numel() // 8,), device=device)
    return values * (2 * bits).to(values.dtype).index_select(0, random_bytes).view_as(values)
