"""From 16-bit samples or G.711 codes to a stream's frames, and back."""

import functools

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Fields, FrameStream
from stegvox.g711.levels import CODES, FIELD_NAMES, FRAME_SAMPLES, LEVELS, OFFSETS, SAMPLES, SCHEMA

Pcm = NDArray[np.int16]

# By a field's value, which is a level plus its law's offset.
SAMPLE_OF = np.concatenate([SAMPLES[law] for law in OFFSETS])
CODE_OF = np.concatenate([CODES[law] for law in OFFSETS])
STEP_OF = np.abs(SAMPLE_OF[np.arange(len(SAMPLE_OF)) ^ 1] - SAMPLE_OF)  # to the other level of its pair

# The least magnitude of each level above the first: the decision values of tables 1 and 2, in 16-bit steps.
_SEGMENT, _STEP = np.divmod(np.arange(1, 128), 16)
_DECISIONS = {
    "pcmu": (8 * _STEP + 128 << _SEGMENT) - 132,
    "pcma": np.where(_SEGMENT, 8 * _STEP + 128 << _SEGMENT, 16 * _STEP),
}


def compress(samples: Pcm, law: str) -> Fields:
    """Each sample's field. A negative one is inverted, not negated, so that both signs have equal steps."""
    return _field_table(law).take(samples.view(np.uint16))


@functools.cache
def _field_table(law: str) -> Fields:
    every = np.arange(2**16, dtype=np.uint16).view(np.int16)
    magnitudes = np.searchsorted(_DECISIONS[law], np.where(every < 0, ~every, every), "right")
    table = np.where(every < 0, 127 - magnitudes, 128 + magnitudes) + OFFSETS[law]
    return table.astype(np.int16)


def to_stream(fields: Fields) -> FrameStream:
    """A stream with no gaps. Samples after the last whole frame are left out."""
    frames = len(fields) // FRAME_SAMPLES
    rows = fields[: frames * FRAME_SAMPLES].reshape(frames, FRAME_SAMPLES)
    return FrameStream(rows, np.zeros(frames, np.uint8), np.arange(frames), FIELD_NAMES, SCHEMA)


def fields_of(codes: Bytes, law: str) -> Fields:
    return (LEVELS[law] + np.int16(OFFSETS[law])).take(codes)


def law_of(fields: Fields) -> str:
    """The law of most of these fields. A call can change law, but seldom does."""
    return "pcma" if 2 * np.count_nonzero(fields >= OFFSETS["pcma"]) > fields.size else "pcmu"
