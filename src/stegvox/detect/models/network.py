"""What a detector network must provide, and the networks by name."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from stegvox.core.archive import Arrays
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Schema
from stegvox.core.registry import look_up
from stegvox.data.clips import G729, Clips
from stegvox.data.rehearsal import rehearse
from stegvox.detect.front_ends import UNCHANGED, find_front_end
from stegvox.detect.models.operations import sum_rows
from stegvox.detect.shape import Channel, method_channels
from stegvox.g729.frames import SCHEMA

_BUILT_IN = {
    "rnn-sm": "stegvox.detect.models.rnn_sm:RnnSm",
    "fcem": "stegvox.detect.models.fcem:Fcem",
    "drcm": "stegvox.detect.models.drcm:Drcm",
    "codecnet": "stegvox.detect.models.codecnet:CodecNet",
    "codecnet-2": "stegvox.detect.models.codecnet_2:CodecNet2",
    "g711net": "stegvox.detect.models.g711net:G711Net",
    "waveform-2": "stegvox.detect.models.waveform:Waveform2",
    "waveform": "stegvox.detect.models.waveform:Waveform",
}
_CODEWORDS = [128, 32, 32]  # of L1, L2 and L3


class Batch(NamedTuple):
    """Clips to train on."""

    inputs: NDArray[np.int16]
    classes: NDArray[np.int64]  # 0 for a cover, otherwise 1 + the channel of its method
    carrying: NDArray[np.bool_] | None  # frame labels, where there are any; in pretraining, by channel
    left_out: tuple[int, ...] = ()  # channels that the loss must not touch


class Network(nn.Module):
    """`forward` maps int16 clips, as `Clips.inputs` holds them, to evidence shaped (clips, steps, channels).

    Evidence averaged over steps is the log-odds of each channel against a cover. A network has one step per
    clip, or one per frame if it sets `per_frame`. It has one channel, or one for each of `methods` and a last
    one for any other.
    """

    codec: ClassVar[str] = G729
    schema: ClassVar[Schema] = SCHEMA  # of the codec's frames; unused for PCM
    family: ClassVar[str] = ""  # the model that it is a variant of, if any
    fields: ClassVar[tuple[str, ...]] = ("L1", "L2", "L3")
    front_end: ClassVar[str] = UNCHANGED  # what prepares the arguments of `forward`
    per_frame: ClassVar[bool] = False  # such a network takes any length, and frames that are MISSING
    context_frames: ClassVar[int] = 0  # how far to each side a frame's evidence looks
    methods: ClassVar[tuple[str, ...]] = ()
    head: ClassVar[tuple[str, ...]] = ("output",)  # the layers that transfer learning tunes
    learning_rate: ClassVar[float] = 1e-3
    weight_decay: ClassVar[float] = 0.0
    centred: ClassVar[bool] = False  # whether it has `shift`, and training calls it; see `centring`

    def __init__(self, clip_length: int) -> None:
        super().__init__()
        self.clip_length = clip_length

    @classmethod
    def channels(cls) -> tuple[Channel, ...]:
        """The outputs in order. One of them is named UNKNOWN_METHOD."""
        return method_channels(cls.methods)

    @classmethod
    def rehearsal(cls, covers: Clips, lessons: Sequence[str], random: np.random.Generator) -> list[Clips]:
        """Clips made from `covers` and labelled with each of `lessons`, lest tuning forget them."""
        return rehearse(covers, lessons, random) if cls.codec == G729 else []

    def prepare(self, clips: NDArray[np.int16]) -> list[Tensor]:
        """The arguments of `forward` for these clips."""
        device = next(self.parameters()).device
        return [torch.from_numpy(array).to(device) for array in find_front_end(self.front_end)(clips)]

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        return clip_loss(self(*self.prepare(batch.inputs)), batch.classes, batch.left_out)

    def shift(self, log_odds: NDArray[np.float64]) -> None:
        """Add a constant to each channel's evidence."""
        raise NotImplementedError

    def weights(self) -> Arrays:
        """A copy of everything that training changes."""
        return {name: weight.detach().cpu().numpy().copy() for name, weight in self.named_parameters()}

    def load_weights(self, weights: Arrays) -> None:
        own = dict(self.named_parameters())
        if {name: own[name].shape for name in own} != {name: weights[name].shape for name in weights}:
            raise StegvoxError(
                f"the weights do not fit a {type(self).__name__} for clips of {self.clip_length}"
            )
        with torch.no_grad():
            for name, weight in own.items():
                weight.copy_(torch.tensor(weights[name]))


def clip_loss(evidence: Tensor, classes: NDArray[np.int64], left_out: Sequence[int] = ()) -> Tensor:
    """Cross-entropy over a cover and the channels; with one channel, the usual binary one."""
    log_odds = evidence.float().mean(dim=1)
    with_cover = torch.cat([torch.zeros_like(log_odds[:, :1]), log_odds], dim=1)
    with_cover[:, [1 + channel for channel in left_out]] = -torch.inf
    return functional.cross_entropy(with_cover, torch.tensor(classes, device=evidence.device))


def lsf_indices(inputs: Tensor) -> Tensor:
    """(clips, frames, 3): L1, L2 and L3. A missing frame reads as codeword 0."""
    return inputs[..., 1:4].long().clamp(min=0)


class CodewordEmbedding(nn.Module):
    """A learned vector for each of L1, L2 and L3, concatenated per frame."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(sum(_CODEWORDS), width).uniform_(-0.05, 0.05))

    def forward(self, inputs: Tensor) -> Tensor:
        return sum_rows(self.table, self._rows(inputs).unsqueeze(-1)).flatten(2)

    def projected(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """`self(inputs) @ weight.T`. Projecting the table is far less work than projecting every frame."""
        parts = zip(self.table.split(_CODEWORDS), weight.chunk(len(_CODEWORDS), dim=1), strict=True)  # type: ignore[no-untyped-call]
        return sum_rows(torch.cat([rows @ columns.T for rows, columns in parts]).float(), self._rows(inputs))

    def _rows(self, inputs: Tensor) -> Tensor:
        return lsf_indices(inputs) + torch.tensor([0, 128, 160], device=inputs.device)


def find_network(name: str) -> type[Network]:
    network: type[Network] = look_up(name, _BUILT_IN, group="stegvox.detectors", noun="model")
    return network


def build_network(name: str, clip_length: int, *, seed: int) -> Network:
    """A new network whose initial weights depend on the seed alone."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return find_network(name)(clip_length)
