"""DRCM (Qiu et al., 2022): embedded codewords, a bidirectional LSTM and additive self-attention."""

import torch
from torch import Tensor, nn

from stegvox.detect.models.network import CodewordNetwork
from stegvox.detect.models.operations import ATTENTION_UNITS, additive_scores

_WIDTH = 64


class Drcm(CodewordNetwork):
    head = ("dense", "output")

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.embedding = self.embedding_of(_WIDTH)
        self.lstm = nn.LSTM(self.embedding.frame_width, _WIDTH, batch_first=True, bidirectional=True)
        self.queries = nn.Linear(2 * _WIDTH, ATTENTION_UNITS)
        self.keys = nn.Linear(2 * _WIDTH, ATTENTION_UNITS, bias=False)
        self.score_weights = nn.Parameter(torch.empty(ATTENTION_UNITS).uniform_(-0.4, 0.4))
        self.dense = nn.Linear(2 * _WIDTH, _WIDTH)
        self.output = nn.Linear(_WIDTH, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        states, _ = self.lstm(self.embedding(self.codewords(inputs)))
        attention = additive_scores(self.queries(states), self.keys(states), self.score_weights).softmax(
            dim=2
        )
        summary = attention.mean(dim=1, keepdim=True) @ states  # the mean over time of the attended states
        evidence: Tensor = self.output(self.dense(summary).relu())
        return evidence
