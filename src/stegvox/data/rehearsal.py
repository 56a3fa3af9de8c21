"""Training clips made from a data set's own G.729 covers, for which there may be no audio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stegvox.core.frames import Fields
from stegvox.data.clips import COVER, MISSING, Clips
from stegvox.data.signals import Random
from stegvox.data.tampering import tamper
from stegvox.data.varied import Corpus, varied_cover, with_loss
from stegvox.embedding.cover import Cover, decoded_samples
from stegvox.embedding.embedder import find_embedder
from stegvox.g729.frames import FIELD_NAMES, Stream

_RATES = (0.3, 0.6, 1.0)
_CLIPS_AT_ONCE = 4  # that share a key, a rate and a way of tampering
_LEAST_CLIPS = 120  # for each lesson, or all the covers if there are fewer
_MOST_CORPUS_CLIPS = 2000


def rehearse(covers: Clips, lessons: Sequence[str], random: Random) -> list[Clips]:
    """Some of the covers under each of `lessons`, and as many encoded again with nothing hidden.

    Most lessons need speech, so the covers are decoded. The second encoding must not pass for hidden data.
    """
    if covers.known_fields != FIELD_NAMES:  # they cannot be decoded
        lessons = [lesson for lesson in lessons if _needs_only(lesson, covers.known_fields)]
    count, parts = max(len(covers) // (2 * len(lessons) + 1), _LEAST_CLIPS), []
    for lesson in (*lessons, *[COVER] * -(-len(lessons) // 4)):
        rows = np.sort(random.permutation(len(covers))[:count])
        for start in range(0, len(rows), _CLIPS_AT_ONCE):
            own = covers[rows[start : start + _CLIPS_AT_ONCE]]
            rate = 0 if lesson == COVER else random.choice(_RATES)
            cover = Cover(_as_stream(own.inputs))
            cover = cover.as_speech("the covers") if covers.known_fields == FIELD_NAMES else cover
            fields, marks = tamper(cover, {lesson: rate} if rate else {}, random)
            carrying = marks.get(lesson, np.zeros(len(fields), bool)).reshape(len(own), -1)
            is_missing = own.inputs[..., 0] == MISSING
            parts.append(
                replace(
                    own,
                    inputs=np.where(is_missing[..., None], own.inputs, fields.reshape(own.inputs.shape)),
                    methods=np.full(len(own), lesson, object),
                    rates=np.full(len(own), rate, np.float32),
                    carrying=None if own.carrying is None else carrying & ~is_missing,
                )
            )
    return parts


def varied_covers(covers: Clips, random: Random) -> Clips:
    """Half as many clean clips again, with the tones, hums, lines and losses that `covers` may lack."""
    own = covers[np.sort(random.permutation(len(covers))[: -(-len(covers) // 2)])]
    inputs, frames = own.inputs.copy(), own.clip_length
    for source in dict.fromkeys(own.sources):
        rows = np.flatnonzero(own.sources == source)
        corpus = Corpus([decoded_samples(_as_stream(own.inputs[rows[:_MOST_CORPUS_CLIPS]]))], [])
        for row in rows:
            fields = varied_cover(corpus, (frames // 50 + 2) * 50, random).stream.fields[-frames:]
            inputs[row] = with_loss(fields, random.choice([0, 0, 0, 0.1]) * random.random(), random)
    return replace(own, inputs=inputs)


def _needs_only(lesson: str, fields: tuple[str, ...]) -> bool:
    method = find_embedder(lesson)
    return not method.encodes and set(method.fields) <= set(fields)


def _as_stream(inputs: Fields) -> Stream:
    return Stream.of_speech(np.maximum(inputs, 0).reshape(-1, inputs.shape[2]))
