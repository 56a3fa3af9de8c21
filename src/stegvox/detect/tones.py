"""Finding steady tones. Their pitch follows patterns of its own, which can look like hidden data."""

import numpy as np

from stegvox.detect.geometry import rebuild_track
from stegvox.g729.frames import GA1, GA2, Fields, Mask
from stegvox.g729.gain_search import PITCH_GAINS
from stegvox.g729.simd import Floats, load, total, zeros
from stegvox.g729.tables import ORDER
from stegvox.jit import kernel

_WINDOW_FRAMES, _HOP_FRAMES = 20, 4
_MAX_LSF_SPREAD = 0.04  # radians; speech hardly ever holds this still for a window
_MIN_PITCH_GAIN = 0.55  # steady noise stays below it
_BLOCK_FRAMES = 4000


def steady_tones(fields: Fields) -> Mask:
    """Which frames lie in a fifth of a second that is periodic and keeps one spectrum."""
    tonal = np.zeros(len(fields), bool)
    scratch = np.empty((2, _BLOCK_FRAMES + _WINDOW_FRAMES, ORDER), np.float32)
    for start in range(0, len(fields), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES + _WINDOW_FRAMES)
        _mark(np.maximum(fields[block], 0), tonal[block], *scratch)  # a missing frame has next to no gain
    return tonal


@kernel
def _mark(fields: Fields, tonal: Mask, residuals: Floats, track: Floats) -> None:
    rebuild_track(fields, residuals, track)
    for start in range(0, len(fields) - _WINDOW_FRAMES + 1, _HOP_FRAMES):
        sums, squares, gain = zeros(ORDER), zeros(ORDER), 0.0
        for frame in range(start, start + _WINDOW_FRAMES):
            lsf = load(track[frame], 0, ORDER) - load(track[start], 0, ORDER)
            sums, squares = sums + lsf, squares + lsf * lsf
            for at in (GA1, GA2):
                gain += PITCH_GAINS[16 * fields[frame, at] + fields[frame, at + 1]] / 2
        variance = total(squares - sums * sums / _WINDOW_FRAMES) / (_WINDOW_FRAMES * ORDER)
        if variance < _MAX_LSF_SPREAD**2 and gain > _MIN_PITCH_GAIN * _WINDOW_FRAMES:
            tonal[start : start + _WINDOW_FRAMES] = True
