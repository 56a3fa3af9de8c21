"""Post-processing of decoded speech (A.4.2), a subframe at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, clipped, first, load, rounded, shifted, store, total
from stegvox.g729.filters import PADDED, TAPS, convolve, inverse_filter, synthesis_filter
from stegvox.g729.synthesis import FULL_SCALE, TINY, Decoder
from stegvox.g729.tables import MAX_LAG, ORDER, SUBFRAME

Pcm = NDArray[np.int16]

_NUMERATOR = (0.55 ** np.arange(TAPS)).astype(np.float32)
_DENOMINATOR = (0.7 ** np.arange(TAPS)).astype(np.float32)
_PITCH_WEIGHT = 0.5
_LAG_REACH = 3
_TILT_WEIGHT = 0.8
_RESPONSE = 22  # samples of the short-term filter's response that its tilt is measured on
_GAIN_DECAY = (0.9 ** np.arange(1, SUBFRAME + 1)).astype(np.float32)
# Equation 91, doubled to undo the encoder's halving.
_B0, _B1, _A1, _A2 = map(np.float32, (2 * 0.93980581, 2 * -1.8795834, 1.9330735, -0.93589199))
_POLE = np.roots([1, -float(_A1), -float(_A2)])[0]
_POLE_RESPONSE = np.r_[
    np.zeros(SUBFRAME), (_POLE ** np.arange(1, 2 * SUBFRAME + 1)).imag / _POLE.imag
].astype(np.float32)


class Postfilter(NamedTuple):
    """The filters' memories. Signals hold past samples, then the subframe."""

    numerator: Floats
    denominator: Floats
    residual: Floats
    voiced: Floats
    shaped: Floats
    gain: Floats
    levelled: Floats
    output: Floats
    scratch: Floats


def new_postfilter() -> Postfilter:
    return Postfilter(
        numerator=np.zeros(TAPS, np.float32),
        denominator=np.zeros(TAPS, np.float32),
        residual=np.zeros(MAX_LAG + SUBFRAME, np.float32),
        voiced=np.zeros(1 + SUBFRAME, np.float32),
        shaped=np.zeros(ORDER + SUBFRAME, np.float32),
        gain=np.ones(1, np.float32),
        levelled=np.zeros(2 + SUBFRAME, np.float32),
        output=np.zeros(SUBFRAME, np.float32),
        scratch=np.zeros(PADDED, np.float32),
    )


@step
def postfilter_frame(
    decoder: Decoder, lags: tuple[int, int], state: Postfilter, samples: Pcm, at: int
) -> None:
    """Filter the decoder's frame into `samples` from `at` on. A lag of 0 means that there is no pitch."""
    for subframe in range(2):
        start = subframe * SUBFRAME
        _filter_subframe(decoder.filters[subframe], decoder.speech, ORDER + start, lags[subframe], state)
        store(state.scratch, SUBFRAME, rounded(clipped(load(state.output, 0, SUBFRAME), FULL_SCALE)))
        for n in range(SUBFRAME):
            samples[np.uint64(at + start + n)] = state.scratch[SUBFRAME + n]  # unsigned: no test for wrapping


@step
def _filter_subframe(lp: Floats, speech: Floats, start: int, lag: int, state: Postfilter) -> None:
    store(state.numerator, 0, load(lp, 0, TAPS) * load(_NUMERATOR, 0, TAPS))
    store(state.denominator, 0, load(lp, 0, TAPS) * load(_DENOMINATOR, 0, TAPS))
    store(state.residual, 0, load(state.residual, SUBFRAME, MAX_LAG))
    store(state.residual, MAX_LAG, inverse_filter(state.numerator, speech, start))
    voiced = _long_term_filter(state.residual, lag)
    state.voiced[0] = state.voiced[SUBFRAME]
    store(state.voiced, 1, voiced)
    store(state.shaped, 0, load(state.shaped, SUBFRAME, ORDER))
    store(state.shaped, ORDER, voiced - load(state.voiced, 0, SUBFRAME) * _tilt(state))
    synthesis_filter(state.denominator, state.shaped, ORDER)
    levelled = _match_level(load(state.shaped, ORDER, SUBFRAME), load(speech, start, SUBFRAME), state.gain)
    _high_pass(levelled, state)


@step
def _long_term_filter(residual: Floats, lag: int) -> Vector:
    """Add the best-matching past near the transmitted lag, if it predicts 3 dB or more (A.4.2.1)."""
    current = load(residual, MAX_LAG, SUBFRAME)
    if not lag:
        return current
    best = lowest = min(lag, MAX_LAG - _LAG_REACH) - _LAG_REACH
    correlation = np.float32(0)
    for candidate in range(lowest, lowest + 2 * _LAG_REACH + 1):
        product = total(current * load(residual, MAX_LAG - candidate, SUBFRAME))
        if product > correlation:
            best, correlation = candidate, product
    past = load(residual, MAX_LAG - best, SUBFRAME)
    past_energy = total(past * past) + 8
    if 2 * correlation * correlation < past_energy * (total(current * current) + 8):
        return current
    weight = _PITCH_WEIGHT * min(float(correlation / past_energy), 1.0)
    return (current + past * weight) * (1 / (1 + weight))


@step
def _tilt(state: Postfilter) -> float:
    """The coefficient that undoes the short-term filter's spectral tilt (A.4.2.3)."""
    pending, feedback = load(state.numerator, 0, TAPS), shifted(load(state.denominator, 0, TAPS))
    energy = correlation = previous = np.float32(0)
    for _ in range(_RESPONSE):
        sample = first(pending)
        pending = shifted(pending) - feedback * sample
        energy, correlation, previous = energy + sample * sample, correlation + sample * previous, sample
    return _TILT_WEIGHT * max(float(correlation / energy), 0.0)


@step
def _match_level(filtered: Vector, speech: Vector, gain: Floats) -> Vector:
    """Move the gain, sample by sample, towards the one that restores the energy (A.4.2.4)."""
    target = math.sqrt(total(speech * speech) / (total(filtered * filtered) + TINY))
    gains: Vector = load(_GAIN_DECAY, 0, SUBFRAME) * (gain[0] - target) + target
    gain[0] = _GAIN_DECAY[-1] * (gain[0] - target) + target
    return filtered * gains


@step
def _high_pass(signal: Vector, state: Postfilter) -> None:
    """4.2.5. The poles act by convolution, which takes a fraction of the time of their recursion."""
    store(state.levelled, 0, load(state.levelled, SUBFRAME, 2))
    store(state.levelled, 2, signal)
    older, old = load(state.levelled, 0, SUBFRAME), load(state.levelled, 1, SUBFRAME)
    ringing = load(_POLE_RESPONSE, SUBFRAME + 1, SUBFRAME) * state.output[-1]
    ringing += load(_POLE_RESPONSE, SUBFRAME, SUBFRAME) * (_A2 * state.output[-2])
    driven = convolve((signal + older) * _B0 + old * _B1 + TINY, _POLE_RESPONSE, state.scratch)
    store(state.output, 0, driven + ringing)
