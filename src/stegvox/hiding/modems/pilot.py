"""Finding the band lattice's pilot without its key, fast enough to run on every call.

The pilot repeats every 0.512 s, and shows where the cover is quiet. So the even periods' sum correlates with
the odd periods', whatever the key. An open carrier's pilot is known as well, and shows sooner.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.hiding.keying import Keyed, Unkeyed
from stegvox.hiding.modems.band_lattice import PERIOD, bands
from stegvox.hiding.modems.band_lattice import RATE as RATE
from stegvox.hiding.transforms import FRAME

PERIOD_SECONDS = PERIOD * FRAME / RATE
WINDOW_PERIODS, LEAST_PERIODS = 24, 4
_BLOCKS = 32  # in a period; each is weighed by its own quietness
_BAND = np.s_[100:3300]  # 195 to 6,445 Hz
_NEAR_LAGS = np.s_[16:400]
_MOST_ALIKE = 0.25  # correlation of two periods: a pilot gives under 0.1, and a looped sound far more
_WORTH_CHECKING = 4.0


@dataclass(frozen=True)
class Evidence:
    """-log of the chances that sound without a pilot gives as much."""

    keyed: float
    open: float


def examine(samples: NDArray[Any], period: int) -> Evidence:
    """`samples` hold at least `LEAST_PERIODS`, at any scale, and at 8 or 16 kHz."""
    count = (len(samples) - 1) // period
    slopes = np.subtract(samples[1 : count * period + 1], samples[: count * period], dtype=np.float32)
    blocks = slopes.reshape(count, _BLOCKS, -1)
    energy = np.vecdot(blocks, blocks)
    if not len(sounding := energy[energy > 0]):
        return Evidence(-math.inf, -math.inf)
    floor = np.partition(sounding, len(sounding) // 4)[len(sounding) // 4]
    weights = np.sqrt(floor) / np.maximum(energy, floor)
    folds = [
        np.matmul(weights[half::2].T[:, None], blocks[half::2].swapaxes(0, 1)).ravel() for half in (0, 1)
    ]
    even, odd = np.fft.rfft(folds)[:, : _BAND.stop]

    repeats = _correlation(_phases(even * odd.conj()))
    keyed = float(repeats[0] / (repeats[_NEAR_LAGS].std() + 1e-9))
    if keyed > _WORTH_CHECKING and not _is_faint_and_steady(blocks * weights[..., None], repeats):
        keyed = 0.0
    matches = _correlation(_phases(even + odd) * _open_pilots()[:, : len(even)])
    matched = float((np.abs(matches).max(1) / (matches.std(1) + 1e-9)).max())
    # The scores are nearly normal. Their tails are taken as heavier, for what is not noise.
    return Evidence(max(keyed, 0) ** 2 / 3, matched**2 / 2.5 - math.log(matches.size))


def _phases(spectrum: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Every frequency counts alike, so a tone cannot outweigh the rest."""
    phases: NDArray[np.complex64] = spectrum / (np.abs(spectrum) + np.float32(1e-20))
    phases[: _BAND.start] = 0
    return phases


def _correlation(spectra: NDArray[np.complex64]) -> Samples:
    return np.asarray(np.fft.irfft(spectra, 4096 if spectra.shape[-1] <= 2049 else 8192), np.float32)


def _is_faint_and_steady(blocks: Samples, repeats: Samples) -> bool:
    """A loop or a buzz repeats too, but strongly, or at other lags as well, or not in every period."""
    periods = blocks.reshape(len(blocks), -1)
    products = periods @ periods.T
    levels = np.sqrt(np.diag(products)) + np.float32(1e-20)
    alike = np.triu(products / np.outer(levels, levels), 1)
    by_lag = [np.diag(alike, lag).mean() for lag in range(1, len(alike) // 2 + 1)]
    alone = np.abs(repeats[_NEAR_LAGS.start : -_NEAR_LAGS.start]).max() < 0.75 * repeats[0]
    return bool(alone and alike.max() < _MOST_ALIKE and np.median(by_lag) > 0.4 * np.mean(by_lag) > 0)


@cache
def _open_pilots() -> NDArray[np.complex64]:
    pilots = [band.pilot_samples() for keying in (Unkeyed(), Keyed.of(None)) for band in bands(keying)]
    spectra = np.fft.rfft(pilots)[:, : _BAND.stop]
    return np.asarray((1j * spectra).conj(), np.complex64)  # as the slopes of the samples hold them
