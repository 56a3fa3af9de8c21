"""The two codebooks' vectors and their gains, as both the encoder and the decoder build them."""

import math

import numpy as np

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, load, store, total, zeros
from stegvox.g729.tables import GAIN_PREDICTOR, INTERPOLATION, MAX_LAG, SUBFRAME

TRACKS = 5  # track t holds the positions t, t + 5, ... t + 35
PULSES = 4
MIN_SHARPENING, MAX_SHARPENING = 0.2, 0.8

_REACH = 10  # taps of the interpolation filter on each side
HISTORY = MAX_LAG + 2 + _REACH  # the past excitation that the longest lag reads
# By thirds of a sample ahead: the filter's 20 taps in time order.
_PHASES = np.array(
    [[*INTERPOLATION[t : t + 30 : 3][::-1], *INTERPOLATION[3 - t :: 3][:_REACH]] for t in range(3)]
)
_BLOCK = 8  # the shortest lag may read what was written ten samples earlier

Pulses = tuple[int, int, int, int]


def initial_gain_memory() -> Floats:
    """The last four prediction errors in dB, newest first, before the first frame (4.3)."""
    return np.full(len(GAIN_PREDICTOR), -14, np.float32)


@step
def adaptive_vector(excitation: Floats, start: int, lag_thirds: int) -> Vector:
    """Repeat the past at a lag in thirds of a sample, into the subframe at `start` (3.7.1)."""
    whole = (lag_thirds + 2) // 3
    taps, source = _PHASES[3 * whole - lag_thirds], start - whole - _REACH + 1
    if whole >= SUBFRAME + _REACH:
        vector = zeros(SUBFRAME)
        for tap in range(2 * _REACH):
            vector += load(excitation, source + tap, SUBFRAME) * taps[tap]
        store(excitation, start, vector)
        return vector
    for offset in range(0, SUBFRAME, _BLOCK):
        block = zeros(_BLOCK)
        for tap in range(2 * _REACH):
            block += load(excitation, source + offset + tap, _BLOCK) * taps[tap]
        store(excitation, start + offset, block)
    return load(excitation, start, SUBFRAME)


@step
def sharpen(signal: Floats, start: int, lag: int, gain: float) -> None:
    """The pitch pre-filter of the fixed codebook, in place (equation 46)."""
    for n in range(start + lag, start + SUBFRAME):
        signal[n] += np.float32(gain) * signal[n - lag]


@step
def fixed_vector(positions: Pulses, sign_bits: int, lag: int, sharpening: float, code: Floats) -> Vector:
    """Four signed pulses, sharpened, in the first subframe of `code` (3.8)."""
    store(code, 0, zeros(SUBFRAME))
    for pulse in range(PULSES):
        code[positions[pulse]] = 1 if sign_bits >> pulse & 1 else -1
    sharpen(code, 0, lag, sharpening)
    return load(code, 0, SUBFRAME)


@step
def predict_code_gain(code: Vector, memory: Floats) -> float:
    """The fixed-codebook gain that the last four subframes lead one to expect (3.9.1)."""
    decibels = 30 + total(load(memory, 0, 4) * load(GAIN_PREDICTOR, 0, 4))
    return math.exp(decibels * (math.log(10) / 20)) * math.sqrt(SUBFRAME / total(code * code))


@step
def remember_gain(decibels: float, memory: Floats) -> None:
    """Push a subframe's prediction error, 20 log10 of its correction factor (equation 72)."""
    memory[0], memory[1], memory[2], memory[3] = decibels, memory[0], memory[1], memory[2]
