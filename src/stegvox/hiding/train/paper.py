"""The networks of Partarrieu and Pucci, "Audio Steganography: a Deep Learning Approach" (2020)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from stegvox.hiding.train.design import Design, Half, analyse, like, snr_db, synthesise
from stegvox.hiding.transforms import STFT_SIZE, stft

_CHANNELS, _WIDTH = STFT_SIZE + 2, 64
_COVER_WEIGHT, _SECRET_WEIGHT, _NOISE = 1.0, 0.8, 0.01
_OPEN = 4.0  # a bias that keeps a ReLU linear for most of speech
_RATES_BY_QUARTER = (1e-3, 3e-4, 1e-4, 3e-5)


class Convolutions(nn.Module):
    """ReLU convolutions over time, with frequency bins as channels. One that ends in a spectrum is linear."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in pairwise([inputs, *[_WIDTH] * (depth - 1), outputs]):
            layers += [nn.Conv1d(before, after, 3, padding=1), nn.ReLU()]
        self.layers = nn.Sequential(*(layers if outputs == _WIDTH else layers[:-1]))

    def forward(self, frames: Tensor) -> Tensor:
        result: Tensor = self.layers(frames.transpose(1, 2))
        return result.transpose(1, 2)


class Sender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.preparation = Convolutions(_CHANNELS, _WIDTH, depth=3)
        self.hiding = Convolutions(_WIDTH + _CHANNELS, _CHANNELS, depth=5)

    def forward(self, secret: Tensor, cover: Tensor) -> Tensor:
        carrier: Tensor = self.hiding(torch.cat([self.preparation(secret), cover], -1))
        return carrier


class Paper(Design):
    default_steps = 6000

    def __init__(self) -> None:
        super().__init__()
        self.sender = Sender()
        self.revealing = Convolutions(_CHANNELS, _CHANNELS, depth=7)
        # The strongest bins of speech: the cover's stay where they are, and the secret's move up by 5 kHz.
        low = [part + bin for part in (0, _CHANNELS // 2) for bin in range(4, 20)]
        high, lanes = [channel + 160 for channel in low], list(range(len(low)))
        _start_as_wires(self.sender.preparation, (low, lanes, 1))
        _start_as_wires(
            self.sender.hiding, ([_WIDTH + channel for channel in low], low, 1), (lanes, high, 0.3)
        )
        _start_as_wires(self.revealing, (high, low, 3))

    def halves(self) -> tuple[Half, Half]:
        frames = torch.rand(1, 40, _CHANNELS)
        sender = Half(self.sender, {"secret": frames, "cover": frames + 1})
        return sender, Half(self.revealing, {"carrier": frames})

    def learning_rate(self, progress: float) -> float:
        return _RATES_BY_QUARTER[int(4 * progress)]

    def loss(self, clips: Tensor, random: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        clips = clips / (clips.square().mean(1, keepdim=True) + 1e-10).sqrt()
        covers = analyse(stft(), clips)
        secrets = covers.roll(1, 0)
        # Through a waveform, as through a file: not every array of numbers is the STFT of a signal.
        carrier = synthesise(stft(), self.sender(secrets, covers))
        edge = stft().overlap
        cover = clips[:, edge : edge + carrier.shape[1]]
        noisy = carrier + _NOISE * like(clips, random.standard_normal(carrier.shape, np.float32))
        revealed = self.revealing(analyse(stft(), noisy))
        secret = secrets[:, edge // stft().hop :][:, : revealed.shape[1]]
        # The transform preserves energy, so both terms are errors per sample.
        secret_error = (revealed - secret).square().sum(-1).mean() / stft().hop
        loss = _COVER_WEIGHT * (carrier - cover).square().mean() + _SECRET_WEIGHT * secret_error
        return loss, {"carrier SNR": snr_db(cover, carrier), "secret SNR": snr_db(secret, revealed)}


@torch.no_grad()
def _start_as_wires(network: Convolutions, *wires: tuple[list[int], list[int], float]) -> None:
    """Start by passing each list of input channels to a list of output channels, times a gain.

    From random weights, the Revealing network learns to say nothing before the Hiding network learns to send.
    """
    layers = [layer for layer in network.layers if isinstance(layer, nn.Conv1d)]
    for layer in layers:
        assert layer.bias is not None
        layer.weight *= 0.1
        layer.bias.fill_(_OPEN if layer is layers[0] else 0)
    for layer in layers[1:-1]:
        nn.init.dirac_(layer.weight)
    first, last = layers[0], layers[-1]
    for number, (sources, targets, gain) in enumerate(wires):
        lanes = list(range(number * len(sources), (number + 1) * len(sources)))
        first.weight[lanes, sources, 1] += 1
        last.weight[targets, lanes, 1] += gain
    assert first.bias is not None and last.bias is not None
    if last.out_channels == _WIDTH:
        return
    # Take out the offsets that keep the ReLUs open: the Preparation network's, then this one's.
    if first.in_channels > _CHANNELS:
        first.bias -= _OPEN * first.weight[:, :_WIDTH].sum((1, 2))
    last.bias -= _OPEN * last.weight.sum((1, 2))
