"""The clips that pretrain `codecnet`: varied covers, with changes to the spectrum and to the excitation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.data.clips import MISSING, UNKNOWN_METHOD
from stegvox.data.signals import Random
from stegvox.data.tampering import FIELD_GROUPS, tamper
from stegvox.data.varied import Corpus, muted_cover, varied_cover, with_loss
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import find_embedder
from stegvox.g729.frames import Stream

CLIP_FRAMES = 400
_MUTED_SHARE = 0.03
_VARIANTS = 4  # of each cover
_SECOND_LESSON_SHARE = 0.5  # of the clips draw again for another part of the excitation
_STREAM_SHARE = 0.2  # of the covers come from other encoders, if there are any

# How often each lesson comes, and how strongly its rates lean to the low end. One is drawn from each table,
# so that a clip teaches both branches. The hardest come most often, at rates where they are barely found.
_SPECTRUM = {
    "": (38, 0), "cnv": (22, 2.2), "cnv-substitute": (12, 4), "cnv-matrix": (2, 1), "npp": (2, 1.5),
    "L0": (3, 3), "L1": (5, 3), "L2": (7, 1.2), "L3": (9, 0.8),
}  # fmt: skip
_EXCITATION = {
    "": (26, 0), "pms": (4, 1.5), "pms-fraction": (10, 1.8), "fraction": (2, 0.6), "pulse-lsb": (3, 1.5),
    "sign": (2, 0.8), "gain": (2, 1), "silence": (1, 1), "P1": (9, 0.7), "P2": (8, 0.9), "C": (15, 0.6),
    "S": (7, 1.2), "GA": (5, 1.5), "GB": (7, 1.3), UNKNOWN_METHOD: (1, 3),
}  # fmt: skip
LESSONS = tuple(lesson for lesson in (*_SPECTRUM, *_EXCITATION) if lesson)


@dataclass(frozen=True)
class Syllabus:
    """Sounds to encode, clean `streams` that other encoders made, and the lessons that are `left_out`."""

    corpus: Corpus
    streams: Sequence[Fields] = ()
    left_out: Collection[str] = ()

    def cover(self, frames: int, random: Random) -> tuple[Cover, Mask]:
        """A cover, and which of its frames were not sent."""
        if self.streams and random.random() < _STREAM_SHARE:
            stream = self.streams[int(random.integers(len(self.streams)))]
            if len(stream) >= frames:
                fields = stream[random.integers(len(stream) - frames + 1) :][:frames]
                return Cover(Stream.of_speech(np.maximum(fields, 0))), fields[:, 0] == MISSING
        return varied_cover(self.corpus, frames, random), np.zeros(frames, bool)

    def clips(self, channels: Sequence[str], random: Random) -> tuple[Fields, Mask]:
        """Variants of one cover, and (clips, frames, channels) of what each channel should find."""
        warm_up = random.choice(
            [0, 50, 50, 50]
        )  # calls start with the encoder at rest, but most clips do not
        if random.random() < _MUTED_SHARE:
            cover = muted_cover(self.corpus, CLIP_FRAMES + warm_up, random)
            unsent = np.zeros(cover.speech_frames, bool)
        else:
            cover, unsent = self.cover(CLIP_FRAMES + warm_up, random)
        loss = random.choice([0, 0.03, 0.1, 0.6], p=[0.8, 0.1, 0.07, 0.03]) * random.uniform(0.3, 1.2)
        # A prompt that starts, or packets dropped without a trace, join frames that were never neighbours.
        turn = random.integers(CLIP_FRAMES) if random.random() < 0.15 else 0
        inputs = np.empty((_VARIANTS, CLIP_FRAMES, cover.stream.fields.shape[1]), np.int16)
        labels = np.zeros((_VARIANTS, CLIP_FRAMES, len(channels)), bool)
        for variant in range(_VARIANTS):
            fields, marks = tamper(cover, self.draw(cover, random), random)
            inputs[variant] = with_loss(np.where(unsent[:, None], MISSING, fields)[warm_up:], loss, random)
            for name, carrying in marks.items():
                for channel in {name, UNKNOWN_METHOD} & set(channels):
                    labels[variant, :, channels.index(channel)] |= carrying[warm_up:]
        labels &= inputs[..., :1] != MISSING
        return np.roll(inputs, turn, axis=1), np.roll(labels, turn, axis=1)

    def draw(self, cover: Cover, random: Random) -> dict[str, float]:
        """The lessons of one clip, and their rates."""
        rates = self._draw(_SPECTRUM, cover, random) | self._draw(_EXCITATION, cover, random)
        if random.random() < _SECOND_LESSON_SHARE:
            second = self._draw(_EXCITATION, cover, random)
            rates |= {} if _parts_changed(second) & _parts_changed(rates) else second
        return rates

    def _draw(self, table: dict[str, tuple[int, float]], cover: Cover, random: Random) -> dict[str, float]:
        weights = np.array([weight * (name not in self.left_out) for name, (weight, _) in table.items()])
        lesson = list(table)[random.choice(len(table), p=weights / weights.sum())]
        is_method = lesson not in ("", UNKNOWN_METHOD, *FIELD_GROUPS)
        if not lesson or (is_method and isinstance(cover.source, Stream) and find_embedder(lesson).encodes):
            return {}
        return {lesson: min(0.05 + 1.05 * random.random() ** table[lesson][1], 1.0)}


def _parts_changed(lessons: Collection[str]) -> set[str]:
    """The first letters of the fields that `lessons` change."""
    named = (lesson for lesson in lessons if lesson != UNKNOWN_METHOD)
    return {
        field[0] for lesson in named for field in FIELD_GROUPS.get(lesson) or find_embedder(lesson).fields
    }
