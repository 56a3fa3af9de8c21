"""The G.729 Annex A encoder (A.3)."""

from typing import NamedTuple

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, backwards, load, rounded, store, total, zeros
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
    Matching,
    closed_loop_lag,
    first_search_start,
    open_loop_lag,
    refine_lag,
    thorough_open_loop_lag,
)
from stegvox.g729.pulse_search import pulse_index, pulse_workspace, search_pulses
from stegvox.g729.restriction import (
    FRACTION_SEARCHES,
    GAIN_SEARCHES,
    LAG_SEARCHES,
    PULSE_SEARCHES,
    SIGN_SEARCHES,
    Choices,
    Restriction,
    to_limits,
)
from stegvox.g729.tables import INITIAL_LSF, ORDER, SUBFRAME

_LOW_PASS = 0.7
_TINY = 1e-12  # keeps decaying signals clear of denormal numbers, which are slow


class Style(NamedTuple):
    """Where conforming encoders differ. The defaults are Annex A's, and the rest imitate other makers'."""

    weighting: float = 0.75  # gamma (A.3.3)
    thorough_pitch: bool = False  # the pitch searches of the standard's main body
    whole_numbers: bool = False  # signals are rounded as in 16 bits, which shows in near silence


ANNEX_A = Style()


class _State(NamedTuple):
    """The encoder's memory and working space. Signals hold `HISTORY` past samples, then the frame."""

    style: Style
    weighting: Floats  # turns A(z) into A(z / gamma)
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
    analysis: Analysis,
    restriction: Restriction | None = None,
    *,
    lsf_weights: Floats | None = None,
    style: Style = ANNEX_A,
) -> Stream:
    """Encode analysed speech, keeping each search within `restriction`.

    `lsf_weights` replaces the standard's error weights, to imitate other makers' encoders.
    """
    fields = np.zeros((len(analysis.lsf), len(FIELD_NAMES)), np.int16)
    limits = to_limits(restriction or {}, len(fields))
    weights = error_weights(analysis.lsf) if lsf_weights is None else lsf_weights
    lsf = quantise_lsf(analysis.lsf, weights, limits, fields)
    _encode_excitation(analysis.speech, lsf, limits.penalties, limits.choices, fields, _initial_state(style))
    return Stream.of_speech(fields)


def _initial_state(style: Style) -> _State:
    def silence(*shape: int) -> Floats:
        return np.zeros(shape, np.float32)

    return _State(
        style=Style(float(style.weighting), bool(style.thorough_pitch), bool(style.whole_numbers)),
        weighting=(style.weighting ** np.arange(TAPS)).astype(np.float32),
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
        if state.style.thorough_pitch:
            lowest = first_search_start(thorough_open_loop_lag(state.weighted_speech, HISTORY, state.scratch))
        else:
            lowest = first_search_start(open_loop_lag(state.weighted_speech, HISTORY, state.scratch))
        for subframe in range(2):
            start = HISTORY + subframe * SUBFRAME
            target = _prepare_target(state.weighted_filters[subframe], start, state)

            backward_target = _filter_backwards(target, state)
            lags = range(lowest, lowest + (RELATIVE_LAGS if subframe else 7))
            rows = choices[frame, subframe:]
            matching = Matching(
                penalties[rows[LAG_SEARCHES]],
                penalties[rows[FRACTION_SEARCHES]],
                state.style.thorough_pitch,
                state.response,
                state.padded,
            )
            lag = closed_loop_lag(backward_target, state.excitation, start, lags, matching)
            fractional = subframe == 1 or lag <= LAST_FRACTIONAL_LAG
            thirds = refine_lag(backward_target, state.excitation, start, lag, fractional, matching)
            lag = (thirds + 1) // 3
            if subframe:
                fields[frame, P2] = thirds - 3 * lowest + 2
            else:
                fields[frame, P1] = thirds - 58 if fractional else lag + 112
                fields[frame, P0] = PITCH_PARITY[fields[frame, P1]]
                lowest = RELATIVE_START[lag]

            indices = fields[frame, C2 if subframe else C1 :]
            pitch_gain = _encode_pulses_and_gains(
                target, start, lag, sharpening, penalties, rows, indices, state
            )
            sharpening = min(max(pitch_gain, MIN_SHARPENING), MAX_SHARPENING)
        store(state.weighted_speech, 0, load(state.weighted_speech, FRAME_SAMPLES, HISTORY))
        store(state.excitation, 0, load(state.excitation, FRAME_SAMPLES, HISTORY))


@step
def _weigh_speech(speech: Floats, frame_start: int, state: _State) -> None:
    """The LP residual, which stands in for the excitation to come, and the weighted speech (A.3.3)."""
    for subframe in range(2):
        start = HISTORY + subframe * SUBFRAME
        weighted, low_passed = state.weighted_filters[subframe], state.weighted_filters[2]
        store(weighted, 0, load(state.filters[subframe], 0, TAPS) * load(state.weighting, 0, TAPS))
        for i in range(1, ORDER + 1):
            low_passed[i] = weighted[i] - _LOW_PASS * weighted[i - 1]
        residual = inverse_filter(state.filters[subframe], speech, frame_start + subframe * SUBFRAME)
        residual = _as_stored(residual, state) + _TINY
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
    return _as_stored(load(state.weighted_error, ORDER, SUBFRAME), state)


@step
def _as_stored(signal: Vector, state: _State) -> Vector:
    return rounded(signal) if state.style.whole_numbers else signal


@step
def _filter_backwards(target: Vector, state: _State) -> Vector:
    """The target's correlation with the impulse response (equation 52)."""
    return backwards(convolve(backwards(target), state.response, state.padded))


@step
def _encode_pulses_and_gains(
    target: Vector,
    start: int,
    lag: int,
    sharpening: float,
    penalties: Floats,
    rows: Choices,
    indices: Fields,
    state: _State,
) -> float:
    """Write a subframe's C, S, GA and GB and update the memories (A.3.8-10). Returns the pitch gain."""
    adaptive = load(state.excitation, start, SUBFRAME)
    filtered_adaptive = convolve(adaptive, state.response, state.padded)
    tamed = needs_taming(state.error_growth, lag)
    ideal_gain = total(target * filtered_adaptive) / (total(filtered_adaptive * filtered_adaptive) + 0.01)
    remainder = target - filtered_adaptive * min(max(float(ideal_gain), 0.0), 0.95 if tamed else 1.2)

    sharpen(state.response, SUBFRAME, lag, sharpening)
    positions, sign_bits = search_pulses(
        _filter_backwards(remainder, state),
        state.response,
        penalties[rows[PULSE_SEARCHES]],
        penalties[rows[SIGN_SEARCHES]],
        state.pulse_work,
    )
    code = fixed_vector(positions, sign_bits, lag, sharpening, state.scratch)
    filtered_code = zeros(SUBFRAME)
    for pulse in range(len(positions)):
        sign = 1 if sign_bits >> pulse & 1 else -1
        filtered_code += load(state.response, SUBFRAME - positions[pulse], SUBFRAME) * sign

    predicted_gain = predict_code_gain(code, state.gain_memory)
    gains = search_gains(
        target, filtered_adaptive, filtered_code, predicted_gain, tamed, penalties[rows[GAIN_SEARCHES]]
    )
    pitch_gain, code_gain = PITCH_GAINS[gains], CORRECTIONS[gains] * predicted_gain
    indices[0], indices[1], indices[2], indices[3] = pulse_index(positions), sign_bits, gains >> 4, gains & 15

    remember_gain(CORRECTION_DECIBELS[gains], state.gain_memory)
    track_growth(state.error_growth, lag, pitch_gain)
    store(state.excitation, start, _as_stored(adaptive * pitch_gain + code * code_gain, state))
    store(state.weighted_error, ORDER, target - filtered_adaptive * pitch_gain - filtered_code * code_gain)
    store(state.weighted_error, 0, load(state.weighted_error, SUBFRAME, ORDER))
    return float(pitch_gain)
