"""RNN-SM (Lin, Huang and Wang, 2018): two LSTMs over the raw codeword indices."""

from torch import Tensor, nn

from stegvox.detect.models.network import CodewordNetwork

_UNITS = 50


class RnnSm(CodewordNetwork):
    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.lstm = nn.LSTM(len(self.fields), _UNITS, num_layers=2, batch_first=True)
        self.output = nn.Linear(clip_length * _UNITS, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        states, _ = self.lstm(self.codewords(inputs).float())
        evidence: Tensor = self.output(states.flatten(1)).unsqueeze(1)
        return evidence
