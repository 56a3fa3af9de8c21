"""RNN-SM (Lin, Huang and Wang, 2018): two LSTMs over the raw codeword indices."""

from torch import Tensor, nn

from stegvox.detect.models.network import Network, lsf_indices

_UNITS = 50


class RnnSm(Network):
    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.lstm = nn.LSTM(3, _UNITS, num_layers=2, batch_first=True)
        self.output = nn.Linear(clip_length * _UNITS, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        states, _ = self.lstm(lsf_indices(inputs).float())
        evidence: Tensor = self.output(states.flatten(1)).unsqueeze(1)
        return evidence
