"""A G.711 detector's evidence for each second of a stream."""

import numpy as np

from stegvox.core.frames import FrameStream
from stegvox.data.clips import MISSING
from stegvox.detect.detector import Detector
from stegvox.detect.steps import Steps
from stegvox.g711.levels import FRAME_SAMPLES, SCHEMA

SECOND = SCHEMA.frames_per_second
_CLIPS_AT_ONCE = 200


def suits(detector: Detector) -> bool:
    """Whether it is a `g711net` that was trained on whole seconds."""
    return detector.model == "g711net" and not detector.shape.clip_length % SECOND


def examine_g711(detector: Detector, stream: FrameStream) -> Steps:
    """Every speech frame of a stream that has a second of them, silence and repeats included.

    Gaps are closed up, since a jump in the sound only makes one block less telling. The last second and the
    last clip reach back to be whole.
    """
    rows, per_clip = np.flatnonzero(stream.is_speech), detector.shape.clip_length // SECOND
    starts = np.minimum(np.arange(0, len(rows), SECOND), len(rows) - SECOND)
    firsts = np.minimum(np.arange(0, len(starts), per_clip), max(len(starts) - per_clip, 0))
    evidence = np.empty((len(starts), detector.shape.channels), np.float32)
    for at in range(0, len(firsts), _CLIPS_AT_ONCE):
        seconds = firsts[at : at + _CLIPS_AT_ONCE, None] + np.arange(min(per_clip, len(starts)))
        clips = stream.fields.take(rows[starts[seconds][..., None] + np.arange(SECOND)], axis=0)
        clips = clips.reshape(len(seconds), -1, FRAME_SAMPLES)
        if missing := per_clip * SECOND - clips.shape[1]:
            clips = np.pad(clips, ((0, 0), (0, missing), (0, 0)), constant_values=MISSING)
        evidence[seconds] = detector.evidence(clips)[:, : seconds.shape[1]]
    first_rows, last_rows = rows[starts], rows[starts + SECOND - 1]
    return Steps(
        evidence, stream.positions[first_rows] / SECOND, (stream.positions[last_rows] + 1) / SECOND, 1.0
    )
