"""What a detector network must provide, and the networks by name."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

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
from stegvox.streams.codecs import SCHEMAS

_BUILT_IN = {
    "rnn-sm": "stegvox.detect.models.rnn_sm:RnnSm",
    "fcem": "stegvox.detect.models.fcem:Fcem",
    "drcm": "stegvox.detect.models.drcm:Drcm",
    "codecnet": "stegvox.detect.models.codecnet:CodecNet",
    "codecnet-2": "stegvox.detect.models.codecnet_2:CodecNet2",
    "amrnet": "stegvox.detect.models.amrnet:AmrNet",
    "g711net": "stegvox.detect.models.g711net:G711Net",
    "waveform-2": "stegvox.detect.models.waveform:Waveform2",
    "waveform": "stegvox.detect.models.waveform:Waveform",
}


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
    tuning_share: ClassVar[float] = 1.0  # of the learning rate, for `train --start`
    weight_decay: ClassVar[float] = 0.0
    centred: ClassVar[bool] = False  # whether it has `shift`, and training calls it; see `centring`

    def __init__(self, clip_length: int) -> None:
        super().__init__()
        self.clip_length = clip_length

    @classmethod
    def adapted(cls, schema: Schema) -> dict[str, Any] | None:
        """The class attributes that differ when it reads another codec's frames, or None if it cannot."""
        return None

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


class CodewordNetwork(Network):
    """A published detector, which reads bare indices: G.729's L1, L2 and L3, or all of another codec's."""

    @classmethod
    def adapted(cls, schema: Schema) -> dict[str, Any]:
        return {"fields": schema.field_names}

    def codewords(self, inputs: Tensor) -> Tensor:
        """(clips, frames, fields), of fields that lie side by side. A missing frame reads as codeword 0."""
        first = self.schema.field_names.index(self.fields[0])
        return inputs[..., first : first + len(self.fields)].long().clamp(min=0)

    def embedding_of(self, width: int) -> "CodewordEmbedding":
        """`width` numbers for each of three fields. More fields get fewer each, though never under eight."""
        bits = dict(zip(self.schema.field_names, self.schema.field_bits, strict=True))
        each = width if len(self.fields) == 3 else max(3 * width // len(self.fields) // 2 * 2, 8)
        return CodewordEmbedding([2 ** bits[field] for field in self.fields], each)


class CodewordEmbedding(nn.Module):
    """A learned vector for each codeword of each field, concatenated per frame."""

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.sizes, self.frame_width = sizes, width * len(sizes)
        self.table = nn.Parameter(torch.empty(sum(sizes), width).uniform_(-0.05, 0.05))

    def forward(self, codewords: Tensor) -> Tensor:
        return sum_rows(self.table, self._rows(codewords).unsqueeze(-1)).flatten(2)

    def projected(self, codewords: Tensor, weight: Tensor) -> Tensor:
        """`self(codewords) @ weight.T`. Projecting a small table is far less work than every frame."""
        parts = zip(self.table.split(self.sizes), weight.chunk(len(self.sizes), dim=1), strict=True)  # type: ignore[no-untyped-call]
        table = torch.cat([rows @ columns.T for rows, columns in parts]).float()
        return sum_rows(table, self._rows(codewords))

    def _rows(self, codewords: Tensor) -> Tensor:
        starts = list(itertools.accumulate(self.sizes[:-1], initial=0))
        return codewords + torch.tensor(starts, device=codewords.device)


def find_network(name: str) -> type[Network]:
    """By a name such as "drcm", or "drcm@amr-12.2" for that network on another codec."""
    model, _, codec = name.partition("@")
    network: type[Network] = look_up(model, _BUILT_IN, group="stegvox.detectors", noun="model")
    if codec.lower() in ("", network.codec):
        return network
    if codec.lower() not in SCHEMAS:
        raise StegvoxError(f"no codec is named '{codec}'; choose from {', '.join(SCHEMAS)}")
    if (variant := _variant(network, model.lower(), codec.lower())) is None:  # type: ignore[arg-type]
        raise StegvoxError(f"{model} cannot read {codec}; drcm, fcem and rnn-sm read any codec's frames")
    return variant


def name_for(model: str, codec: str) -> str:
    """The name of `model` on `codec`, if it has a variant for that."""
    network = find_network(model)
    is_other = "@" not in model and codec != network.codec and codec in SCHEMAS
    return f"{model}@{codec}" if is_other and network.adapted(SCHEMAS[codec]) is not None else model


@functools.cache
def _variant(network: type[Network], model: str, codec: str) -> type[Network] | None:
    if (changes := network.adapted(SCHEMAS[codec])) is None:
        return None
    shared = {"codec": codec, "schema": SCHEMAS[codec], "family": network.family or model}
    return type(network.__name__, (network,), shared | changes)


def build_network(name: str, clip_length: int, *, seed: int) -> Network:
    """A new network whose initial weights depend on the seed alone."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return find_network(name)(clip_length)
