"""From samples to line spectral frequencies: pre-processing and LP analysis (3.1 to 3.2.3, A.3.2)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, load, rounded, store, total
from stegvox.g729.frames import FRAME_SAMPLES, SAMPLE_RATE
from stegvox.g729.tables import INITIAL_LSF, ORDER

Doubles = NDArray[np.float64]

WINDOW_SAMPLES = 240
FRAME_START = 120  # in the window; the 40 samples after the frame are the look-ahead

_WINDOW = np.concatenate(
    [0.54 - 0.46 * np.cos(2 * np.pi * np.arange(200) / 399), np.cos(2 * np.pi * np.arange(40) / 159)]
).astype(np.float32)
# 60 Hz of bandwidth expansion, and a noise floor 40 dB down.
_LAG_WINDOW = np.exp(-0.5 * (2 * np.pi * 60 * np.arange(ORDER + 1) / SAMPLE_RATE) ** 2)
_LAG_WINDOW[0] = 1.0001
_GRID = np.cos(np.pi * np.arange(51) / 50)
_HALF = ORDER // 2


@dataclass(frozen=True, eq=False)
class Analysis:
    """The part of encoding that no restriction changes, so that one analysis serves many encodings."""

    speech: Floats  # pre-processed; frame k's analysis window starts at sample 80 k
    lsf: Floats  # (frames, 10) radians


def analyse(samples: Floats) -> Analysis:
    """Analyse 8 kHz mono samples with full scale at 1. Silence completes the last frame."""
    frames = -(-len(samples) // FRAME_SAMPLES)
    history = WINDOW_SAMPLES - FRAME_SAMPLES
    speech = np.zeros(history + frames * FRAME_SAMPLES, np.float32)
    speech[history : history + len(samples)] = samples
    lsf = np.empty((frames, ORDER), np.float32)
    _analyse(speech, lsf, np.zeros(WINDOW_SAMPLES + ORDER, np.float32), np.zeros((4, ORDER + 1)))
    return Analysis(speech, lsf)


@kernel
def _analyse(speech: Floats, lsf: Floats, windowed: Floats, scratch: Doubles) -> None:
    correlation, lp, polynomials = scratch[0], scratch[1], scratch[2:]
    _preprocess(speech)
    for frame in range(len(lsf)):
        _autocorrelate(speech, frame * FRAME_SAMPLES, windowed, correlation)
        if not (_levinson_durbin(correlation, lp) and _find_lsf(lp, polynomials, lsf[frame])):
            for i in range(ORDER):
                lsf[frame, i] = lsf[frame - 1, i] if frame else INITIAL_LSF[i]


@step
def _preprocess(speech: Floats) -> None:
    """Halve the signal and remove what is below 140 Hz (3.1).

    Input and output are whole numbers, as in a 16-bit encoder: in near silence, rounding shapes the spectrum.
    """
    x1 = x2 = y1 = y2 = 0.0
    for n in range(len(speech)):
        x = np.rint(min(max(speech[n] * 32768.0, -32768.0), 32767.0))
        # The tiny constant keeps a decaying output clear of denormal numbers, which are slow.
        y = 0.46363718 * (x + x2) - 0.92724705 * x1 - 0.9114024 * y2 + 1e-20 + 1.9059465 * y1
        x1, x2, y1, y2 = x, x1, y, y1
        speech[n] = np.rint(y)


@step
def _autocorrelate(speech: Floats, start: int, windowed: Floats, correlation: Doubles) -> None:
    """3.2.1."""
    signal = rounded(load(speech, start, WINDOW_SAMPLES) * load(_WINDOW, 0, WINDOW_SAMPLES))
    store(windowed, 0, signal)
    for lag in range(ORDER + 1):
        correlation[lag] = total(signal * load(windowed, lag, WINDOW_SAMPLES)) * _LAG_WINDOW[lag]
    correlation[0] += 0.5


@step
def _levinson_durbin(correlation: Doubles, lp: Doubles) -> bool:
    """3.2.2. False where the filter would be unstable."""
    error = correlation[0]
    lp[0] = 1.0
    for order in range(1, ORDER + 1):
        unexplained = 0.0
        for j in range(order):
            unexplained += lp[j] * correlation[order - j]
        reflection = -unexplained / error
        if abs(reflection) > 0.9995:
            return False
        for j in range(1, order // 2 + 1):
            low, high = lp[j], lp[order - j]
            lp[j], lp[order - j] = low + reflection * high, high + reflection * low
        lp[order] = reflection
        error *= 1 - reflection * reflection
    return True


@step
def _chebyshev(polynomial: Doubles, x: float) -> float:
    """Equation 17, at x = cos(frequency)."""
    b1, b2 = 1.0, 0.0
    for k in range(1, _HALF):
        b1, b2 = 2 * x * b1 - b2 + polynomial[k], b1
    return float(x * b1 - b2 + polynomial[_HALF] / 2)


@step
def _find_lsf(lp: Doubles, polynomials: Doubles, lsf: Floats) -> bool:
    """The alternating roots of the sum and difference polynomials (3.2.3). False unless all ten are found."""
    polynomials[0, 0] = polynomials[1, 0] = 1.0
    for i in range(_HALF):
        polynomials[0, i + 1] = lp[i + 1] + lp[ORDER - i] - polynomials[0, i]
        polynomials[1, i + 1] = lp[i + 1] - lp[ORDER - i] + polynomials[1, i]

    found = 0
    low, at_low = 1.0, _chebyshev(polynomials[0], 1.0)
    for point in range(1, len(_GRID)):
        polynomial = polynomials[found & 1]
        high, at_high = low, at_low
        low, at_low = _GRID[point], _chebyshev(polynomial, _GRID[point])
        if at_low * at_high > 0:
            continue
        for _ in range(2):
            middle = (low + high) / 2
            at_middle = _chebyshev(polynomial, middle)
            if at_low * at_middle <= 0:
                high, at_high = middle, at_middle
            else:
                low, at_low = middle, at_middle
        if at_high != at_low:
            low -= at_low * (high - low) / (at_high - at_low)
        lsf[found] = math.acos(np.float32(low))
        found += 1
        if found == ORDER:
            return True
        at_low = _chebyshev(polynomials[found & 1], low)
    return False
