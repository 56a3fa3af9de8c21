"""Estimating the samples that a raised gain cut off, by autoregressive interpolation.

One clipped sample spreads an error of many strides over its whole frame. The sender leaves no sample at full
scale, so any that is there was clipped afterwards.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import AudioFile, Samples, read_blocks
from stegvox.hiding.buffer import BlockBuffer, spans

_FULL_SCALE = 1 - 1.5 * 2.0**-15
_CORE, _MARGIN, _ORDER = 256, 128, 48  # samples mended at a time, samples around them, and the predictor's
_WINDOW = np.hanning(_CORE + 2 * _MARGIN)
_MOST_CLIPPED = 128  # in a window; beyond that the estimate is slow and worthless


def declipped_blocks(audio: AudioFile) -> Iterator[Samples]:
    """Like `read_blocks`, with zeros up to the end of the last block."""
    buffer, count = BlockBuffer(read_blocks(audio.path), row=(audio.channels,)), -(-audio.samples // _CORE)
    for start, stop in spans(count, 256):
        block = buffer.read(start * _CORE - _MARGIN, stop * _CORE + _MARGIN)
        magnitudes = np.abs(block)
        clipped = (magnitudes > _FULL_SCALE) & (magnitudes <= 1)
        if clipped.any():
            cores = clipped[_MARGIN:-_MARGIN].reshape(stop - start, _CORE, -1).any(axis=1)
            for core, channel in np.argwhere(cores):
                window = np.s_[core * _CORE : core * _CORE + len(_WINDOW), channel]
                mended = _interpolate(block[window], clipped[window])
                block[window][_MARGIN:-_MARGIN] = mended[_MARGIN:-_MARGIN]
        yield block[_MARGIN:-_MARGIN]


def _interpolate(window: Samples, clipped: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Fit a linear predictor, and give the clipped samples the values that it predicts best; three times."""
    samples, lags = window.astype(np.float64), np.arange(_ORDER)
    unknown = np.flatnonzero(clipped[_ORDER:-_ORDER]) + _ORDER
    for _ in range(3 if len(unknown) <= _MOST_CLIPPED else 0):
        correlation = np.fft.irfft(np.abs(np.fft.rfft(samples * _WINDOW, 2 * len(samples))) ** 2)
        correlation[0] *= 1 + 1e-8
        predictor = np.linalg.solve(correlation[np.abs(lags[:, None] - lags)], correlation[lags + 1])
        whitening = np.append(1, -predictor)
        cost = np.correlate(whitening, whitening, "full")
        between = np.pad(cost[_ORDER:], (0, len(samples)))[np.abs(unknown[:, None] - unknown)]
        samples[unknown] -= np.linalg.solve(between, np.convolve(samples, cost, "same")[unknown])
    return samples
