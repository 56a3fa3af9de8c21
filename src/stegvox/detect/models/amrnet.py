"""amrnet: codecnet's gated convolutions, over AMR's spectrum and its four subframes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stegvox.amr.frames import MODES
from stegvox.amr.subframes import NARROW_12_2, PARSED_MODES, SUBFRAMES
from stegvox.core.frames import Schema
from stegvox.data.amr_tampering import GROUP_OF, METHODS, field_groups, rehearse_amr
from stegvox.data.clips import UNKNOWN_METHOD, Clips
from stegvox.detect.amr_runner import EXCITATION, SPECTRAL
from stegvox.detect.models.codecnet import Branch, CodecNet, to_evidence
from stegvox.detect.models.codecnet_2 import channel_loss
from stegvox.detect.models.network import Batch
from stegvox.detect.shape import Channel

_GROUP_WEIGHT = 0.4  # of the false-alarm rate, against a method's


class AmrNet(CodecNet):
    codec, schema = NARROW_12_2, MODES[NARROW_12_2].schema
    fields = schema.field_names  # type: ignore[assignment]
    front_end = f"{codec}-1"
    family = "amrnet"
    context_frames = 10
    methods = tuple(METHODS)
    learning_rate = 1e-3

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.spectral, self.excitation = (
            Branch(len(layout.features), layout.table_rows, layout.width, layout.reaches)
            for layout in (SPECTRAL, EXCITATION)
        )
        self.output = nn.Linear(SPECTRAL.width + SUBFRAMES * EXCITATION.width, 2 * len(self.channels()))
        self.output.weight.detach().mul_(0.1)

    @classmethod
    def adapted(cls, schema: Schema) -> dict[str, Any] | None:
        is_known = schema.codec in PARSED_MODES
        return {"fields": schema.field_names, "front_end": f"{schema.codec}-1"} if is_known else None

    @classmethod
    def channels(cls) -> tuple[Channel, ...]:
        groups = field_groups(cls.codec)
        return (
            *(Channel(method, groups[GROUP_OF[method]]) for method in cls.methods),
            Channel(UNKNOWN_METHOD, (), _GROUP_WEIGHT),
            *(Channel(name, fields, _GROUP_WEIGHT) for name, fields in groups.items()),
        )

    @classmethod
    def rehearsal(cls, covers: Clips, lessons: Sequence[str], random: np.random.Generator) -> list[Clips]:
        return rehearse_amr(covers, lessons, random)

    def _read_frames(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        frames, frame_rows, subframes, subframe_rows = inputs
        present, subframes = frames[..., :1], subframes.flatten(1, 2)
        by_subframe = self.excitation(subframes, subframe_rows.flatten(1, 2), subframes[..., :1])
        branches = (
            self.spectral(frames, frame_rows, present),
            by_subframe.reshape(frames.shape[0], -1, SUBFRAMES * EXCITATION.width),
        )
        return to_evidence(self.output(torch.cat(branches, dim=2)), present)

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        outputs = self._read_frames(*self.prepare(batch.inputs))
        return channel_loss(*outputs, batch, self.channels(), field_groups(self.codec)["spectrum"])
