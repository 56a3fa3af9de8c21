"""What the `waveform` detector sees of 16-bit samples: the noise floor, its tails, and the low bits."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float32]

WINDOW = 512
_WINDOW = np.hanning(WINDOW).astype(np.float32)
# Narrow at both ends: `paper` acts on the lowest bins, and only added noise reaches the very highest.
_EDGES = np.array([0, 2, 4, *range(8, 244, 8), 248, 252, WINDOW // 2 + 1])
_BANDS = (np.digitize(np.arange(WINDOW // 2 + 1), _EDGES)[:, None] == np.arange(1, len(_EDGES))) / np.diff(
    _EDGES
)
_BANDS = (_BANDS / np.square(_WINDOW).sum()).astype(np.float32)
_PLANES = 11
_BITS = np.arange(1 << _PLANES)[:, None] >> np.arange(_PLANES) & 1
_BIT_TABLE = (2 * np.hstack([_BITS, _BITS[:, 1:] ^ _BITS[:, :-1]]) - 1).astype(np.float32)
_GRIDS = np.array([2, 4, 8, 16, 32, 64, 128, 512 / 3, 256, 512])
_GRID_TABLE = (2 * np.cos(2 * np.pi * np.arange(512)[:, None] / _GRIDS)).astype(np.float32)

GRID_FEATURES = 2 * len(_GRIDS)
FRAME_FEATURES = len(_EDGES) - 1 + 3
CLIP_FEATURES = 4 * _BIT_TABLE.shape[1] + 1


def describe_clips(clips: NDArray[np.int16]) -> tuple[Floats, Floats]:
    """(clips, frames, FRAME_FEATURES) and (clips, CLIP_FEATURES). Levels are relative to each clip's own."""
    samples = clips.astype(np.float32)
    power = samples.var(axis=1, keepdims=True) + np.float32(0.1)
    windows = sliding_window_view(samples, WINDOW, axis=1)[:, :: WINDOW * 3 // 4]
    spectrum = np.fft.rfft(windows * _WINDOW)
    bands = np.log((spectrum.real**2 + spectrum.imag**2) @ _BANDS + 0.01) - np.log(power)[..., None]

    # A modulo step and replaced bits add uniform noise, which has lighter tails than any that nature adds.
    centred = windows - windows.mean(axis=2, keepdims=True)
    shapes = [_log_kurtosis(centred), _log_kurtosis(np.diff(centred)), (windows == 0).mean(axis=2)]
    frames = np.concatenate([bands / 4 + 1.5, np.stack(shapes, axis=2)], axis=2, dtype=np.float32)

    # Low bits of sound are fair coins, above all where it is loud. A message biases them or their flips.
    loud, flips = np.square(samples) > power, clips ^ np.roll(clips, 1, axis=1)
    scores = [np.arcsinh(_bit_scores(values) / 3) for values in (clips, flips)]
    scores += [np.arcsinh(_bit_scores(map(np.compress, loud, values)) / 3) for values in (clips, flips)]
    whole = np.hstack([*scores[:2], *map(np.abs, scores[2:]), np.log(power) / 2 - 6]) / 2
    return frames, whole.astype(np.float32)


def describe_clips_and_grids(clips: NDArray[np.int16]) -> tuple[Floats, Floats]:
    """`describe_clips`, with how near each frame's differences lie to multiples of some powers of two.

    Under a replaced high bit the sound stays smooth modulo that bit. Decoders leave their grids there too.
    """
    frames, whole = describe_clips(clips)
    hop = WINDOW * 3 // 4
    used = clips[:, : frames.shape[1] * hop + 2]
    grids = []
    for order in (1, 2):
        steps = np.diff(used, order)[:, : frames.shape[1] * hop].reshape(-1, hop) & len(_GRID_TABLE) - 1
        places = steps + np.arange(len(steps))[:, None] * len(_GRID_TABLE)
        counts = np.bincount(places.ravel(), minlength=len(steps) * len(_GRID_TABLE)).astype(np.float32)
        grids.append((counts.reshape(len(steps), -1) @ _GRID_TABLE / hop).reshape(*frames.shape[:2], -1))
    return np.concatenate([frames, *grids], axis=2, dtype=np.float32), whole


FRONT_ENDS = {"waveform-1": describe_clips, "waveform-2": describe_clips_and_grids}


def _log_kurtosis(windows: Floats) -> Floats:
    """0 for Gaussian noise and -1.5 for uniform."""
    squares = np.square(windows)
    fourth = np.einsum("ijk,ijk->ij", squares, squares) / windows.shape[2]
    kurtosis: Floats = 3 * np.log((fourth + 0.03) / (3 * np.square(squares.mean(axis=2)) + 0.03))
    return kurtosis.clip(max=3)


def _bit_scores(rows: Iterable[NDArray[np.int16]]) -> Floats:
    """How many standard errors each bit, and each pair of neighbouring bits, is from fair."""
    counts = np.array([np.bincount(row & len(_BITS) - 1, minlength=len(_BITS)) for row in rows], np.float32)
    scores: Floats = counts @ _BIT_TABLE / np.sqrt(counts.sum(axis=1, keepdims=True) + 1)
    return scores
