"""amrnet: codecnet's gated convolutions, over AMR's spectrum and its four subframes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from stegvox.amr.frames import MODES
from stegvox.amr.pulses import pulse_code
from stegvox.amr.subframes import NARROW_12_2, PARSED_MODES, SUBFRAMES, family
from stegvox.core.frames import Schema
from stegvox.data.amr_tampering import DOUBLING, GROUP_OF, METHODS, field_groups, rehearse_amr
from stegvox.data.clips import UNKNOWN_METHOD, Clips
from stegvox.detect.amr_runner import (
    EXCITATION,
    INITIAL_TRUST,
    NEUTRAL,
    PAIR_SCALE,
    SOUND_FEATURES,
    SOUND_REACH,
    SOUND_WIDTH,
    SPECTRAL,
)
from stegvox.detect.models.amr_pairs import PairCount, pooled
from stegvox.detect.models.codecnet import Branch, CodecNet, to_evidence
from stegvox.detect.models.codecnet_2 import channel_loss
from stegvox.detect.models.network import Batch
from stegvox.detect.shape import Channel

_GROUP_WEIGHT, _PAIRS_WEIGHT = 0.4, 5.0  # of the false-alarm rate, against a method's


class AmrNet(CodecNet):
    codec, schema = NARROW_12_2, MODES[NARROW_12_2].schema
    fields = schema.field_names  # type: ignore[assignment]
    front_end = f"{codec}-1"
    family = "amrnet"
    context_frames = SOUND_REACH + 2
    methods = tuple(METHODS)
    learning_rate = 1e-3

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.spectral, self.excitation = (
            Branch(len(layout.features), layout.table_rows, layout.width, layout.reaches)
            for layout in (SPECTRAL, EXCITATION)
        )
        learned = len(self.channels()) - 1
        self.output = nn.Linear(SPECTRAL.width + SUBFRAMES * EXCITATION.width, 2 * learned)
        self.output.weight.detach().mul_(0.1)
        self.sound = nn.Linear(len(SPECTRAL.features) + len(SOUND_FEATURES), SOUND_WIDTH)
        self.trust = nn.Linear(SOUND_WIDTH, learned)
        self.pairs = PairCount()

    @classmethod
    def adapted(cls, schema: Schema) -> dict[str, Any] | None:
        is_known = schema.codec in PARSED_MODES
        return {"fields": schema.field_names, "front_end": f"{schema.codec}-1"} if is_known else None

    @classmethod
    def channels(cls) -> tuple[Channel, ...]:
        """Their `fields` are families, such as "pulse"."""
        groups = {
            name: tuple(dict.fromkeys(map(family, own))) for name, own in field_groups(cls.codec).items()
        }
        has_pairs = set(pulse_code(cls.codec).pulses) == {2}
        return (
            *(Channel(method, groups[GROUP_OF[method]]) for method in cls.methods),
            Channel(UNKNOWN_METHOD, (), _GROUP_WEIGHT),
            *(Channel(name, fields, _GROUP_WEIGHT) for name, fields in groups.items()),
            Channel(DOUBLING, ("doubled pulses",), _PAIRS_WEIGHT if has_pairs else _GROUP_WEIGHT),
        )

    @classmethod
    def rehearsal(cls, covers: Clips, lessons: Sequence[str], random: np.random.Generator) -> list[Clips]:
        return rehearse_amr(covers, lessons, random)

    def _read_frames(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        frames, frame_rows, subframes, subframe_rows = inputs
        present, steps = frames[..., :1], subframes.flatten(1, 2)
        by_subframe = self.excitation(steps, subframe_rows.flatten(1, 2), steps[..., :1])
        branches = (
            self.spectral(frames, frame_rows, present),
            by_subframe.reshape(frames.shape[0], -1, SUBFRAMES * EXCITATION.width),
        )
        evidence, log_odds = to_evidence(self.output(torch.cat(branches, dim=2)), present)
        # A steady sound's quirks do not average out, so the covers teach how far to trust each channel there.
        sound = self.sound(torch.cat([frames, subframes[:, :, 0, SOUND_FEATURES]], dim=2)).relu()
        trust = pooled(functional.linear(sound, self.trust.weight), present) + self.trust.bias + INITIAL_TRUST
        surplus, pair_trust = self.pairs(self.pairs.inputs(frames, subframes))
        excess = torch.cat([trust.sigmoid() * (evidence - NEUTRAL), PAIR_SCALE * pair_trust * surplus], dim=2)
        return (NEUTRAL + excess) * present, functional.pad(log_odds, (0, 1))

    def shift(self, log_odds: NDArray[np.float64]) -> None:
        super().shift(log_odds[:-1])

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        outputs = self._read_frames(*self.prepare(batch.inputs))
        return channel_loss(*outputs, batch, self.channels(), ("lsf", "isf"))
