"""The clips that pretrain `amrnet`: a pool of varied calls, changed afresh each time that one is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.data.amr_tampering import GROUP_OF, field_groups, tamper
from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.data.signals import Random
from stegvox.data.varied import with_loss

CLIP_FRAMES = 200
_IN_ENCODER_SHARE = 0.6

# How often each lesson comes, and how strongly its rates lean to the low end. One is drawn from each table.
_TABLES = (
    {"": (50, 0), "cnv-substitute": (32, 2), "spectrum": (18, 1.5)},
    {"": (42, 0), "pulse-xor": (26, 2), "pulse-sum": (20, 1.3), "pulse": (12, 1.3)},
    {
        "": (42, 0), "lag-parity": (26, 1.3), "lag": (10, 1), "gain": (12, 1.3), "flag": (5, 1.3),
        "high-band": (5, 2), UNKNOWN_METHOD: (1, 3),
    },
)  # fmt: skip


def lossy(fields: Fields, random: Random) -> Fields:
    loss = random.choice([0, 0.03, 0.1, 0.5], p=[0.8, 0.1, 0.07, 0.03]) * random.uniform(0.3, 1.2)
    return with_loss(fields, loss, random)


@dataclass(frozen=True)
class AmrSyllabus:
    """`pool` is (calls, frames, fields), in the mode `codec`."""

    codec: str
    pool: Fields

    def clips(self, channels: Sequence[str], random: Random) -> tuple[Fields, Mask]:
        """One clip, and (1, frames, channels) of what each channel should find.

        After each frame's fields come those that its excitation is rebuilt from.
        """
        call = self.pool[random.integers(len(self.pool))]
        # Many clips are a call's first or second half, so some begin with the encoder at rest.
        start = np.clip(
            random.integers(-CLIP_FRAMES // 2, len(call) - CLIP_FRAMES // 2), 0, len(call) - CLIP_FRAMES
        )
        cover = lossy(call[start : start + CLIP_FRAMES], random)
        if random.random() < 0.15:  # a prompt that starts joins frames that were never neighbours
            cover = np.roll(cover, random.integers(CLIP_FRAMES), axis=0)
        fields, labels = cover.copy(), np.zeros((CLIP_FRAMES, len(channels)), bool)
        as_encoder = random.random() < _IN_ENCODER_SHARE
        for table in _TABLES:
            known = [name for name in table if name in ("", *channels)]
            weights = np.array([table[name][0] for name in known])
            if lesson := known[random.choice(len(known), p=weights / weights.sum())]:
                rate = min(0.05 + 1.05 * random.random() ** table[lesson][1], 1.0)
                carrying = tamper(fields, self.codec, lesson, rate, random, as_encoder=as_encoder)
                groups = (
                    field_groups(self.codec) if lesson == UNKNOWN_METHOD else [GROUP_OF.get(lesson, lesson)]
                )
                labels[:, [channels.index(name) for name in (lesson, *groups, UNKNOWN_METHOD)]] |= carrying[
                    :, None
                ]
        return np.hstack([fields, cover if as_encoder else fields])[None], labels[None]
