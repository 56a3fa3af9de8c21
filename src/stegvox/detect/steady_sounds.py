"""Discounting steady tones and near silence, for a codecnet that was trained on speech alone.

There an encoder's own habits can look like hidden data. The shipped network learned them instead.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields, Mask
from stegvox.core.jit import kernel
from stegvox.core.simd import Floats, load, total, zeros
from stegvox.detect.geometry_features import rebuild_track
from stegvox.g729.frames import GA1, GA2
from stegvox.g729.gain_search import CORRECTION_DECIBELS, PITCH_GAINS
from stegvox.g729.tables import GAIN_PREDICTOR, ORDER

_WINDOW_FRAMES, _HOP_FRAMES = 20, 4
_MAX_LSF_SPREAD = 0.04  # radians; speech hardly ever holds this still for a window
_MIN_PITCH_GAIN = 0.55  # steady noise stays below it
_SILENCE_DECIBELS = (
    0.0  # of the excitation, over one step of 16-bit audio; there, rounding shapes the spectrum
)
_LEVEL_PER_CORRECTION = 1 + float(GAIN_PREDICTOR.sum())  # in the steady state of equation 69
_BLOCK_FRAMES = 4000
_EXCITATION_METHODS, _WEIGHT = ("pms", "pulse-lsb"), 0.25


def discount(evidence: Floats, fields: Fields, channels: Sequence[str], clean: NDArray[np.float64]) -> None:
    """Pull such frames' evidence towards `clean`.

    They are one observation many times over, and their pitch can mimic an embedder's outright.
    """
    steady, weights = (
        steady_frames(fields),
        [0 if name in _EXCITATION_METHODS else _WEIGHT for name in channels],
    )
    evidence[steady] = clean + (evidence[steady] - clean) * weights


def steady_frames(fields: Fields) -> Mask:
    """Which frames lie in a fifth of a second that is a steady tone, or only the last bits of the input."""
    steady = np.zeros(len(fields), bool)
    scratch = np.empty((2, _BLOCK_FRAMES + _WINDOW_FRAMES, ORDER), np.float32)
    for start in range(0, len(fields), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES + _WINDOW_FRAMES)
        _mark(np.maximum(fields[block], 0), steady[block], *scratch)  # a missing frame is neither
    return steady


@kernel
def _mark(fields: Fields, steady: Mask, residuals: Floats, track: Floats) -> None:
    rebuild_track(fields, residuals, track)
    for start in range(0, len(fields) - _WINDOW_FRAMES + 1, _HOP_FRAMES):
        sums, squares, gain, correction = zeros(ORDER), zeros(ORDER), 0.0, 0.0
        for frame in range(start, start + _WINDOW_FRAMES):
            lsf = load(track[frame], 0, ORDER) - load(track[start], 0, ORDER)
            sums, squares = sums + lsf, squares + lsf * lsf
            for at in (GA1, GA2):
                gains = 16 * fields[frame, at] + fields[frame, at + 1]
                gain += PITCH_GAINS[gains] / (2 * _WINDOW_FRAMES)
                correction += CORRECTION_DECIBELS[gains] / (2 * _WINDOW_FRAMES)
        variance = total(squares - sums * sums / _WINDOW_FRAMES) / (_WINDOW_FRAMES * ORDER)
        is_tone = variance < _MAX_LSF_SPREAD**2 and gain > _MIN_PITCH_GAIN
        if is_tone or 30 + _LEVEL_PER_CORRECTION * correction < _SILENCE_DECIBELS:
            steady[start : start + _WINDOW_FRAMES] = True
