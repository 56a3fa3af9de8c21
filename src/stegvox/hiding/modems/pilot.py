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
_LOWEST, _HIGHEST = np.array([100, 900]), 3328  # from 195 Hz or, in the wide band, 1,750 Hz; to 6,500 Hz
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
    count = (len(samples) - 2) // period
    blocks = np.diff(np.asarray(samples[: count * period + 2], np.float32), 2).reshape(count, _BLOCKS, -1)
    energy = np.vecdot(blocks, blocks)
    if not len(sounding := energy[energy > 0]):
        return Evidence(-math.inf, -math.inf)
    floor = np.partition(sounding, len(sounding) // 6)[len(sounding) // 6]
    weights = np.sqrt(floor) / np.maximum(energy, floor)
    folds = [
        np.matmul(weights[half::2].T[:, None], blocks[half::2].swapaxes(0, 1)).ravel() for half in (0, 1)
    ]
    even, odd = _whitened(np.fft.rfft(folds)[:, : min(_HIGHEST, period * 7 // 16)])

    repeats = _correlation(even * odd.conj() * (np.arange(len(even)) >= _LOWEST[:, None]), period)
    scores = repeats[:, 0] / (repeats[:, _NEAR_LAGS].std(1) + 1e-9)
    keyed, best = max(float(scores.max()), 0), repeats[scores.argmax()]
    if keyed > _WORTH_CHECKING and not _is_faint_and_steady(blocks * weights[..., None], best):
        keyed = 0
    matches = _correlation((even + odd) * _open_pilots()[:, : len(even)], period)
    matched = float((np.abs(matches).max(1) / (np.sqrt(np.vecdot(matches, matches) / period) + 1e-9)).max())
    # The scores are nearly normal. Their tails are taken as heavier, for what is not noise.
    return Evidence(keyed**2 / 2.5, matched**2 / 2.5 - math.log(matches.size))


def _whitened(spectra: NDArray[Any]) -> NDArray[np.complex64]:
    """Every eight frequencies count alike, so a tone cannot outweigh the rest."""
    groups = spectra.reshape(len(spectra), -1, 8)
    power = np.vecdot(groups, groups).real.sum(0)[:, None]
    return np.asarray(groups / np.sqrt(power + np.float32(1e-20)), np.complex64).reshape(spectra.shape)


def _correlation(spectra: NDArray[Any], period: int) -> Samples:
    return np.asarray(np.fft.irfft(spectra, period), np.float32)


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
    spectra = np.fft.rfft(pilots)[:, :_HIGHEST]
    return np.asarray(spectra.conj(), np.complex64)
