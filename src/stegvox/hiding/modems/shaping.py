"""Giving integer samples chosen remainders, with noise that follows each frame's own spectrum."""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples

Steps = NDArray[np.int32]  # (frames, samples), in the file's smallest steps

_ORDER = 8
_FOLLOWING = 0.5  # how closely the noise follows the spectrum: 0 leaves it white, and 1 gives it the same
_FLOOR = 0.05  # added to every frame's power, in steps squared, so that silence has a level too


def predict(frames: Steps) -> tuple[Samples, Samples]:
    """Each frame's linear predictor as (order, frames), and the level of its error (Levinson)."""
    window = np.hanning(frames.shape[1] + 2)[1:-1] ** 0.5
    samples = frames.astype(np.float32)
    samples = (samples - samples.mean(1, keepdims=True)) * (window / np.linalg.norm(window)).astype(
        np.float32
    )
    lags = [np.vecdot(samples[:, lag:], samples[:, : len(window) - lag]) for lag in range(_ORDER + 1)]
    correlation = np.array(lags, np.float64)
    error = correlation[0] * (1 + 1e-4) + _FLOOR
    predictor = np.zeros((_ORDER, len(frames)))
    for order in range(_ORDER):
        reflection = (correlation[order + 1] - (predictor[:order] * correlation[order:0:-1]).sum(0)) / error
        predictor[:order] -= reflection * predictor[:order][::-1]
        predictor[order] = reflection
        error *= 1 - reflection**2
    return predictor.astype(np.float32), np.sqrt(error).astype(np.float32)


def with_remainders(frames: Steps, remainders: Steps, moduli: Steps, ties: Samples, ceiling: int) -> Steps:
    """Each sample moved to a value with its remainder, modulo a power of two, and none beyond `ceiling`.

    Of those values it takes the nearest to what the predictor makes of the moves so far: noise feedback.
    `ties`, random in (-1, 1), choose between two that are equally near.
    """
    powers = _FOLLOWING ** np.arange(1, _ORDER + 1, dtype=np.float32)
    feedback = (predict(frames)[0] * powers[:, None] * (moduli[:, -1] > 1))[::-1].copy()
    least, sizes = (
        table.T.astype(np.float32, order="C") for table in ((remainders - frames) & moduli - 1, moduli)
    )
    centres = ties.reshape(least.shape) / 128 - least / sizes
    moves = np.zeros((_ORDER + len(least), len(frames)), np.float32)
    for at in range(len(least)):
        wanted = np.einsum("ij,ij->j", feedback, moves[at : at + _ORDER])
        moves[at + _ORDER] = least[at] + sizes[at] * np.rint(wanted / sizes[at] + centres[at])
    moved: Steps = frames + moves[_ORDER:].T.astype(np.int32)
    over = np.nonzero((np.abs(moved) > ceiling) & (moved != frames))
    moved[over] -= np.sign(moved[over]) * -((ceiling - np.abs(moved[over])) // moduli[over]) * moduli[over]
    return moved
