"""The shipped codecnet: it also follows the excitation, and watches every field for any departure."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from stegvox.data.clips import UNKNOWN_METHOD, Clips
from stegvox.data.rehearsal import rehearse, varied_covers
from stegvox.data.tampering import FIELD_GROUPS, SPECTRAL_FIELDS
from stegvox.detect import excitation_features as excitation
from stegvox.detect import geometry_features as geometry
from stegvox.detect.codecnet_runner import (
    INITIAL_NEUTRAL,
    INITIAL_TRUST,
    SPECTRAL_WIDTH,
    SUBFRAME_REACHES,
    SUBFRAME_WIDTH,
)
from stegvox.detect.models.codecnet import Branch, CodecNet, to_evidence
from stegvox.detect.models.network import Batch
from stegvox.detect.shape import Channel

# The harder a channel's task, the more of the false-alarm rate it gets.
_FIELD_WEIGHTS = {"L0": 1.5, "L2": 1.5, "L3": 1, "P1": 0.5, "C": 4, "GA": 1.5, "GB": 1}
_CHANNELS = (
    Channel("cnv", ("L1", "L2", "L3"), 8),
    Channel("cnv-substitute", ("L1", "L2", "L3"), 3),
    Channel("pms", ("P1", "P2"), 1),
    Channel("pms-fraction", ("P1", "P2"), 1.5),
    Channel("pulse-lsb", ("C1", "C2"), 3),
    Channel(UNKNOWN_METHOD, (), 0.2),
    *(Channel(name, fields, _FIELD_WEIGHTS.get(name, 0.3)) for name, fields in FIELD_GROUPS.items()),
)
_EMPHASIS = {"cnv": 2.0}
# How much a clip counts against a channel when other bits near its own were changed. Enough to tell which
# field it was, and too little to make the channel hesitate.
_BYSTANDER_WEIGHT = 0.15
_FRAME_LOSS_WEIGHT = 150.0  # a clip's loss has far noisier gradients than the mean of its frames'
# One threshold must suit every sound, so clean clips are pulled to one score from both sides. Under the usual
# loss, sounds that reveal little would score above clean speech, and set the threshold for all.
_CLEAN_LOG_ODDS, _LINEAR_BEYOND, _CLIP_LOSS_WEIGHT = -3.0, 6.0, 3.5
_TAIL_LOG_ODDS, _TAIL_WEIGHT = -1.5, 10.0  # the few that score above this are the ones that set it


class CodecNet2(CodecNet):
    family = "codecnet"
    front_end = "excitation-1"
    context_frames = 20
    methods = tuple(channel.name for channel in _CHANNELS[:5])
    learning_rate = 5e-4
    tuning_share = 0.1  # at the full rate, a few clips wear away its weakest methods

    def __init__(self, clip_length: int) -> None:
        super().__init__(clip_length)
        self.excitation = Branch(excitation.FEATURES, excitation.ROWS, SUBFRAME_WIDTH, SUBFRAME_REACHES)
        self.output = nn.Linear(SPECTRAL_WIDTH + 2 * SUBFRAME_WIDTH, 2 * len(_CHANNELS))
        self.output.weight.detach().mul_(0.1)
        self.trust = nn.Linear(excitation.STEADINESS, len(_CHANNELS))
        self.trust.weight.detach().zero_()
        self.neutral = nn.Parameter(torch.zeros(len(_CHANNELS)))

    @classmethod
    def channels(cls) -> tuple[Channel, ...]:
        return _CHANNELS

    @classmethod
    def rehearsal(cls, covers: Clips, lessons: Sequence[str], random: np.random.Generator) -> list[Clips]:
        return [*rehearse(covers, lessons, random), varied_covers(covers, random)]

    def _read_frames(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        features, spectral_rows, subframes, subframe_rows, steadiness = inputs
        present, subframes = features[..., geometry.PRESENT : geometry.PRESENT + 1], subframes.flatten(1, 2)
        by_subframe = self.excitation(subframes, subframe_rows.flatten(1, 2), subframes[..., :1])
        branches = (
            self.spectral(features, spectral_rows, present),
            by_subframe.reshape(features.shape[0], -1, 2 * SUBFRAME_WIDTH),
        )
        evidence, log_odds = to_evidence(self.output(torch.cat(branches, dim=2)), present)
        # A steady sound's quirks do not average out, so the covers teach how far to trust each channel there.
        trust, neutral = (
            (self.trust(steadiness).float() + INITIAL_TRUST).sigmoid(),
            self.neutral + INITIAL_NEUTRAL,
        )
        return (neutral + trust * (evidence - neutral)) * present, log_odds

    def shift(self, log_odds: NDArray[np.float64]) -> None:
        super().shift(log_odds)
        self.neutral.detach().add_(self.neutral.new_tensor(log_odds))

    def loss(self, batch: Batch, random: np.random.Generator) -> Tensor:
        return channel_loss(
            *self._read_frames(*self.prepare(batch.inputs)), batch, _CHANNELS, SPECTRAL_FIELDS
        )


def channel_loss(
    evidence: Tensor,
    log_odds: Tensor,
    batch: Batch,
    channels: Sequence[Channel],
    spectral_fields: Sequence[str],
) -> Tensor:
    """Each channel answers its own question, since a clip may hold several kinds of change."""
    is_own, carrying, weights = (
        part.to(evidence.device) for part in _targets(batch, channels, spectral_fields)
    )
    means = evidence.mean(dim=1)
    excess = (means - _TAIL_LOG_ODDS).relu()
    clean = functional.huber_loss(means, torch.full_like(means, _CLEAN_LOG_ODDS), "none", _LINEAR_BEYOND)
    clean = clean + _TAIL_WEIGHT * functional.huber_loss(excess, torch.zeros_like(excess), "none", 3.0)
    changed = functional.softplus(torch.where(is_own, -means, means))
    losses = _CLIP_LOSS_WEIGHT * torch.where(is_own | (weights < 1), changed, clean)
    if batch.carrying is not None:
        by_frame = functional.binary_cross_entropy_with_logits(log_odds, carrying, reduction="none")
        losses = losses + _FRAME_LOSS_WEIGHT * by_frame.mean(dim=1)
    return (losses * weights).sum(dim=1).mean()


def _targets(
    batch: Batch, channels: Sequence[Channel], spectral_fields: Sequence[str]
) -> tuple[Tensor, Tensor, Tensor]:
    """Which channels should fire for each clip and for each frame, and each clip's weight in each channel."""
    if batch.carrying is not None and batch.carrying.ndim == 3:
        is_own = torch.from_numpy(batch.carrying.any(axis=1))
        is_spectral = torch.tensor([bool(set(channel.fields) & set(spectral_fields)) for channel in channels])
        is_changed = is_own & torch.tensor([bool(channel.fields) for channel in channels])
        spectrum, rest = ((is_changed & side).any(1, True) for side in (is_spectral, ~is_spectral))
        is_near = torch.where(is_spectral, spectrum, rest) & ~is_own
        emphasis = torch.tensor([_EMPHASIS.get(channel.name, 1.0) for channel in channels])
        weights = torch.where(is_near, _BYSTANDER_WEIGHT, 1.0) * emphasis
        return is_own, torch.from_numpy(batch.carrying).float(), weights
    # A data set names one method for a clip, and says nothing of what its other channels should do.
    classes = torch.from_numpy(batch.classes)[:, None]
    is_own = classes == 1 + torch.arange(len(channels))
    weights = torch.where(classes == 0, 1.0, is_own * 1.0)
    weights[:, batch.left_out] = 0
    frames = torch.ones(1, 1) if batch.carrying is None else torch.from_numpy(batch.carrying)
    return is_own, (frames[..., None] * is_own[:, None]).float(), weights
