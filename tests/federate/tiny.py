"""A network of 128 weights, for tests of the protocol and for stored files that stay small."""

import torch

from stegvox.detect.models.network import Network


class Tiny(Network):
    learning_rate = 0.05

    def __init__(self, clip_length):
        super().__init__(clip_length)
        self.table = torch.nn.Parameter(0.01 * torch.randn(128))

    def forward(self, inputs):
        return self.table[inputs[..., 1].long()].sum(dim=1)[:, None, None]
