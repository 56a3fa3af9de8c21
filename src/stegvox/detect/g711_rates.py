"""The share of the samples that carry, once a method has been recognised in them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegvox.core.frames import Fields
from stegvox.data.g711_stego import LSB, MATCHING
from stegvox.g711.companding import SAMPLE_OF, STEP_OF

Doubles = NDArray[np.float64]

_SIZE = 512
_WINDOW = np.sin(np.pi * (np.arange(_SIZE) + 0.5) / _SIZE) ** 2
_RUN, _MOST_RUNS = 60, 30  # of windows
_ZERO = 128
_BARE_BINS, _SMOOTHED_BINS = 4, 9


def estimate_rate(fields: Fields, method: str) -> float:
    """From a row of samples, of which it reads a minute at most."""
    windows = sliding_window_view(fields, _SIZE)[:: _SIZE // 2]
    windows = windows[np.arange(len(windows)) // _RUN % (len(windows) // (_RUN * _MOST_RUNS) + 1) == 0]
    rate = {LSB: _replaced, MATCHING: _matched}.get(method, _signed)(windows)
    return round(float(np.clip(rate, 0.01, 1)), 2)


def _sounding(windows: Fields) -> Fields:
    """The windows that span several steps, since only in those is the quantiser's error like noise."""
    loud: Fields = windows[(windows & 255).std(axis=1) > 4]
    return loud


def _replaced(windows: Fields) -> float:
    """Weighted stego, with weights from the midpoints of the pairs, which replacement leaves alone."""
    if len(loud := _sounding(windows)) < len(windows) / 10:
        levels = windows & 255
        usual = np.sort(levels, axis=1)[:, _SIZE // 2, None]
        return 2 * float(np.mean(levels == usual ^ 1) / np.mean(levels >> 1 == usual >> 1))
    steps = STEP_OF[loud].astype(float)
    offsets = steps * ((loud & 1) - 0.5)
    spectra = np.fft.rfft(SAMPLE_OF[loud] * _WINDOW)
    smooth = np.maximum(np.abs(SAMPLE_OF[loud] - offsets), 256) / 23
    signs = np.fft.rfft(offsets / steps**2 * smooth**2 * _WINDOW)
    middle = np.abs(spectra - np.fft.rfft(offsets * _WINDOW)) ** 2
    middle = np.roll(middle, 2, axis=0) + np.roll(middle, -2, axis=0) + 0.05 * middle  # its own would bias it
    weights = 1 / sliding_window_view(
        np.pad(middle, ((0, 0), (4, 4)), "reflect"), _SMOOTHED_BINS, axis=1
    ).mean(axis=2)
    whole = weights.sum(axis=1) @ ((smooth * _WINDOW) ** 2).sum(axis=1) / 4
    return float((weights * (spectra * signs.conj()).real).sum() / whole)


def _matched(windows: Fields) -> float:
    """Where the spectrum is bare, it holds a twelfth of the squared step, and half the rate of it more.

    Sound in every band adds to that, so this is an upper bound.
    """
    if not len(loud := _sounding(windows)):
        return 2 * float(np.mean(windows != np.sort(windows, axis=1)[:, _SIZE // 2, None]))
    noise = ((STEP_OF[loud] * _WINDOW) ** 2).sum(axis=1, keepdims=True)
    ratios = np.abs(np.fft.rfft(SAMPLE_OF[loud] * _WINDOW))[:, 1:-1] ** 2 / noise
    # The lower quartile of an exponential distribution, which the windows with sound in a bin hardly move.
    floors = np.quantile(ratios, 0.25, axis=0) / -np.log(0.75)
    return 2 * (float(np.convolve(floors, np.ones(_BARE_BINS) / _BARE_BINS, "valid").min()) - 1 / 12)


def _signed(windows: Fields) -> float:
    """For an encoder that sends one zero only."""
    minus, plus = (int(np.count_nonzero(windows == zero)) for zero in (_ZERO - 1, _ZERO))
    return float(2 * min(minus, plus) / max(minus + plus, 1))
