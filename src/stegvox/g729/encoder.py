"""The G.729 Annex A encoder (A.3)."""

from typing import NamedTuple

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, backwards, load, store, total, zeros
from stegvox.g729.analysis import FRAME_START, Analysis, analyse
from stegvox.g729.excitation import (
    HISTORY,
    MAX_SHARPENING,
    MIN_SHARPENING,
    fixed_vector,
    initial_gain_memory,
    predict_code_gain,
    remember_gain,
    sharpen,
)
from stegvox.g729.filters import PADDED, TAPS, convolve, inverse_filter, synthesis_filter
from stegvox.g729.frames import C1, C2, FIELD_NAMES, FRAME_SAMPLES, P0, P1, P2, PITCH_PARITY, Stream
from stegvox.g729.gain_search import (
    CORRECTION_DECIBELS,
    CORRECTIONS,
    GROWTH_SUBFRAMES,
    PITCH_GAINS,
    needs_taming,
    search_gains,
    track_growth,
)
from stegvox.g729.lags import LAST_FRACTIONAL_LAG, RELATIVE_LAGS, RELATIVE_START
from stegvox.g729.lsf import interpolate_filters
from stegvox.g729.lsf_search import error_weights, quantise_lsf
from stegvox.g729.pitch_search import (
    LAG_SLOTS,
    closed_loop_lag,
    first_search_start,
    open_loop_lag,
    refine_lag,
)
from stegvox.g729.pulse_search import pulse_index, pulse_workspace, search_pulses
from stegvox.g729.restriction import LAG_SEARCHES, PULSE_SEARCHES, Choices, Restriction, to_penalties
from stegvox.g729.tables import INITIAL_LSF, ORDER, SUBFRAME

_WEIGHTING = (0.75 ** np.arange(TAPS)).astype(np.float32)  # turns A(z) into A(z / gamma) (A.3.3)
_LOW_PASS = 0.7
_TINY = 1e-12  # keeps decaying signals clear of denormal numbers, which are slow


class _State(NamedTuple):
    """The encoder's memory and working space. Signals hold `HISTORY` past samples, then the frame."""

    lsp: Floats
    filters: Floats  # A(z) of each subframe
    weighted_filters: Floats  # A(z / gamma) of each subframe, and a row of working space
    weighted_speech: Floats
    excitation: Floats
    weighted_error: Floats  # ten past samples, then the subframe's target
    gain_memory: Floats
    error_growth: Floats
    response: Floats  # of the weighted synthesis filter, padded
    padded: Floats
    scratch: Floats
    pulse_work: Floats


def encode_samples(samples: Floats) -> Stream:
    """Encode 8 kHz mono samples with full scale at 1."""
    return encode_analysis(analyse(samples))


def encode_analysis(
    analysis: Analysis, restriction: Restriction | None = None, *, lsf_weights: Floats | None = None
) -> Stream:
    """Encode analysed speech, keeping each search within `restriction`.

    `lsf_weights` replaces the standard's error weights, to imitate other makers' encoders.
    """
    fields = np.zeros((len(analysis.lsf), len(FIELD_NAMES)), np.int16)
    penalties, choices = to_penalties(restriction or {}, len(fields))
    weights = error_weights(analysis.lsf) if lsf_weights is None else lsf_weights
    lsf = quantise_lsf(analysis.lsf, weights, penalties, choices, fields)
    _encode_excitation(analysis.speech, lsf, penalties, choices, fields, _initial_state())
    return Stream.of_speech(fields)


def _initial_state() -> _State:
    def silence(*shape: int) -> Floats:
        return np.zeros(shape, np.float32)

    return _State(
        lsp=np.tile(np.cos(INITIAL_LSF), (2, 1)),
        filters=silence(2, TAPS),
        weighted_filters=silence(3, TAPS),
        weighted_speech=silence(HISTORY + FRAME_SAMPLES),
        excitation=silence(HISTORY + FRAME_SAMPLES),
        weighted_error=silence(ORDER + SUBFRAME),
        gain_memory=initial_gain_memory(),
        error_growth=np.ones(GROWTH_SUBFRAMES, np.float32),
        response=silence(PADDED),
        padded=silence(PADDED),
        scratch=silence(LAG_SLOTS),
        pulse_work=pulse_workspace(),
    )


@kernel
def _encode_excitation(
    speech: Floats, lsf: Floats, penalties: Floats, choices: Choices, fields: Fields, state: _State
) -> None:
    sharpening = MIN_SHARPENING
    for frame in range(len(fields)):
        interpolate_filters(lsf[frame], state.lsp, state.filters)
        _weigh_speech(speech, frame * FRAME_SAMPLES + FRAME_START, state)
        lowest = first_search_start(open_loop_lag(state.weighted_speech, HISTORY, state.scratch))
        for subframe in range(2):
            start = HISTORY + subframe * SUBFRAME
            target = _prepare_target(state.weighted_filters[subframe], start, state)

            backward_target = _filter_backwards(target, state)
            lags = range(lowest, lowest + (RELATIVE_LAGS if subframe else 7))
            penalty = penalties[choices[frame, LAG_SEARCHES + subframe]]
            lag = closed_loop_lag(backward_target, state.excitation, start, lags, penalty)
            fractions = 3 if subframe or lag <= LAST_FRACTIONAL_LAG else 1
            thirds = refine_lag(backward_target, state.excitation, start, lag, fractions)
            if subframe:
                fields[frame, P2] = thirds - 3 * lowest + 2
            else:
                fields[frame, P1] = thirds - 58 if lag <= LAST_FRACTIONAL_LAG else lag + 112
                fields[frame, P0] = PITCH_PARITY[fields[frame, P1]]
                lowest = RELATIVE_START[lag]

            penalty = penalties[choices[frame, PULSE_SEARCHES + subframe]]
            indices = fields[frame, C2 if subframe else C1 :]
            pitch_gain = _encode_pulses_and_gains(target, start, lag, sharpening, penalty, indices, state)
            sharpening = min(max(pitch_gain, MIN_SHARPENING), MAX_SHARPENING)
        store(state.weighted_speech, 0, load(state.weighted_speech, FRAME_SAMPLES, HISTORY))
        store(state.excitation, 0, load(state.excitation, FRAME_SAMPLES, HISTORY))


@step
def _weigh_speech(speech: Floats, frame_start: int, state: _State) -> None:
    """The LP residual, which stands in for the excitation to come, and the weighted speech (A.3.3)."""
    for subframe in range(2):
        start = HISTORY + subframe * SUBFRAME
        weighted, low_passed = state.weighted_filters[subframe], state.weighted_filters[2]
        store(weighted, 0, load(state.filters[subframe], 0, TAPS) * load(_WEIGHTING, 0, TAPS))
        for i in range(1, ORDER + 1):
            low_passed[i] = weighted[i] - _LOW_PASS * weighted[i - 1]
        residual = inverse_filter(state.filters[subframe], speech, frame_start + subframe * SUBFRAME) + _TINY
        store(state.excitation, start, residual)
        store(state.weighted_speech, start, residual)
        synthesis_filter(low_passed, state.weighted_speech, start)


@step
def _prepare_target(weighted_filter: Floats, start: int, state: _State) -> Vector:
    """The impulse response (A.3.5) and the target of the adaptive-codebook search (A.3.6)."""
    store(state.response, SUBFRAME, zeros(SUBFRAME) + _TINY)
    state.response[SUBFRAME] = 1
    synthesis_filter(weighted_filter, state.response, SUBFRAME)
    store(state.weighted_error, ORDER, load(state.excitation, start, SUBFRAME))
    synthesis_filter(weighted_filter, state.weighted_error, ORDER)
    return load(state.weighted_error, ORDER, SUBFRAME)


@step
def _filter_backwards(target: Vector, state: _State) -> Vector:
    """The target's correlation with the impulse response (equation 52)."""
    return backwards(convolve(backwards(target), state.response, state.padded))


@step
def _encode_pulses_and_gains(
    target: Vector, start: int, lag: int, sharpening: float, penalty: Floats, indices: Fields, state: _State
) -> float:
    """Write a subframe's C, S, GA and GB and update the memories (A.3.8-10). Returns the pitch gain."""
    adaptive = load(state.excitation, start, SUBFRAME)
    filtered_adaptive = convolve(adaptive, state.response, state.padded)
    tamed = needs_taming(state.error_growth, lag)
    ideal_gain = total(target * filtered_adaptive) / (total(filtered_adaptive * filtered_adaptive) + 0.01)
    remainder = target - filtered_adaptive * min(max(float(ideal_gain), 0.0), 0.95 if tamed else 1.2)

    sharpen(state.response, SUBFRAME, lag, sharpening)
    positions, sign_bits = search_pulses(
        _filter_backwards(remainder, state), state.response, penalty, state.pulse_work
    )
    code = fixed_vector(positions, sign_bits, lag, sharpening, state.scratch)
    filtered_code = zeros(SUBFRAME)
    for pulse in range(len(positions)):
        sign = 1 if sign_bits >> pulse & 1 else -1
        filtered_code += load(state.response, SUBFRAME - positions[pulse], SUBFRAME) * sign

    predicted_gain = predict_code_gain(code, state.gain_memory)
    gains = search_gains(target, filtered_adaptive, filtered_code, predicted_gain, tamed)
    pitch_gain, code_gain = PITCH_GAINS[gains], CORRECTIONS[gains] * predicted_gain
    indices[0], indices[1], indices[2], indices[3] = pulse_index(positions), sign_bits, gains >> 4, gains & 15

    remember_gain(CORRECTION_DECIBELS[gains], state.gain_memory)
    track_growth(state.error_growth, lag, pitch_gain)
    store(state.excitation, start, adaptive * pitch_gain + code * code_gain)
    store(state.weighted_error, ORDER, target - filtered_adaptive * pitch_gain - filtered_code * code_gain)
    store(state.weighted_error, 0, load(state.weighted_error, SUBFRAME, ORDER))
    return float(pitch_gain)
