"""The inputs of `codecnet-2`: the spectrum's geometry, and each subframe beside the excitation so far.

An encoder puts its pulses where the repeated past falls short, so they line up with that past in place, sign
and timing. Forcing a lag leaves the pulses to make up for it, and overwriting anything breaks the alignment.
"""

import itertools
import math

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, clipped, load, logarithms, store, total, zeros
from stegvox.detect.geometry_features import FEATURES as FRAME_FEATURES
from stegvox.detect.geometry_features import TRACK, Rows, describe_frames
from stegvox.g729.excitation import (
    HISTORY,
    MAX_SHARPENING,
    MIN_SHARPENING,
    PULSES,
    TRACKS,
    Pulses,
    adaptive_vector,
    fixed_vector,
    predict_code_gain,
    remember_gain,
)
from stegvox.g729.frames import C1, C2, GA1, GB1, L0, L1, L2, L3, P1, P2
from stegvox.g729.gain_search import CORRECTION_DECIBELS, CORRECTIONS, PITCH_GAINS
from stegvox.g729.lags import FIRST_LAG_THIRDS, LAST_FRACTIONAL_LAG, SECOND_LAG_THIRDS
from stegvox.g729.synthesis import pulse_positions
from stegvox.g729.tables import SUBFRAME

# Where each group of a subframe's real features starts. Those from _RATIOS to _ALIGNMENT are logarithms.
_FLAGS, _RATIOS, _ENVELOPE, _ALIGNMENT, _TIMING, _SPECTRUM, FEATURES = 0, 8, 16, 24, 32, 40, 48
_RATIO_SCALES = np.array([2, 1, 0.3, 0.7, 0.7, 0.7, 1.5, 1.5, *[0.8] * 8], np.float32)
_SETTLING_SUBFRAMES = 10

_JUMP = 18  # in thirds of a sample, each way; larger jumps look alike
_JUMP_ROWS, _PAIR_ROWS = 2 * _JUMP + 2, 2 * 8 * 16
_PAIRS = np.array(list(itertools.combinations(range(PULSES), 2)))
# Where each table starts: P1, P2, the jump with the fraction, the jump over two subframes, gains, pulses.
_SECOND, _JUMPS, _LEAPS, _GAINS, _PULSE_PAIRS, ROWS = itertools.accumulate(
    (256, 32, 2 * 4 * _JUMP_ROWS, 2 * _JUMP_ROWS, 128, len(_PAIRS) * _PAIR_ROWS)
)
TERMS = 4 + len(_PAIRS)

# By position, the one whose index differs in the lowest bit.
_STEP, _TRACK = np.divmod(np.arange(SUBFRAME), TRACKS)
_SIBLINGS = np.where(_TRACK < 3, TRACKS * (_STEP ^ 1) + _TRACK, TRACKS * _STEP + 7 - _TRACK)
_MARGIN, _SPAN_SUBFRAMES = 8, 64
_FULL_SCALE, _QUIET = 32767.0, np.float32(0.01)

STEADINESS = 8
# Whether a choice recurs: of the whole spectrum, L1, P1 and the gains. Each has a table and a reach.
_SEEN_STARTS, _SEEN_REACHES = (0, 4096, 4224, 4480, 4608), (40, 8, 8, 4)
_SMOOTHING = np.float32(1 / 12)  # forwards, then backwards
_NEAR_SILENCE = -1.2  # a subframe's level, as `_finish` leaves it: some six steps of 16-bit audio


def describe_subframes(clips: Fields) -> tuple[Floats, Rows, Floats, Rows, Floats]:
    """`describe_frames`' features and spectral rows, each subframe's features and rows, and the steadiness.

    Only the last reaches across a gap.
    """
    features, spectral_rows, _ = describe_frames(clips)
    shape = clips.shape[:2]
    subframes = np.zeros((*shape, 2, FEATURES), np.float32)
    rows = np.zeros((*shape, 2, TERMS), np.int32)
    scratch = np.zeros((5, HISTORY + _SPAN_SUBFRAMES * SUBFRAME), np.float32)
    clips, steadiness = np.require(clips, requirements=["C", "W"]), np.zeros((*shape, STEADINESS), np.float32)
    _describe(clips, features, subframes, rows, scratch)
    _describe_steadiness(clips, features, subframes, steadiness, np.empty(_SEEN_STARTS[-1], np.int32))
    return features, spectral_rows, subframes, rows, steadiness


FRONT_ENDS = {"excitation-1": describe_subframes}


@kernel
def _describe(clips: Fields, features: Floats, subframes: Floats, rows: Rows, scratch: Floats) -> None:
    for clip in range(len(clips)):
        start = 0
        for stop in range(clips.shape[1] + 1):
            if stop == clips.shape[1] or clips[clip, stop, L0] < 0:
                if stop > start:
                    run, out = clips[clip, start:stop], subframes[clip, start:stop]
                    _describe_indices(run, out, rows[clip, start:stop])
                    _describe_signal(run, out, scratch)
                    _finish(features[clip, start:stop], out)
                start = stop + 1


@step
def _lag_thirds(fields: Fields, subframe: int) -> int:
    return int(SECOND_LAG_THIRDS[fields[P1], fields[P2]] if subframe else FIRST_LAG_THIRDS[fields[P1]])


@step
def _jump(lag: int, earlier: int) -> int:
    """How far a lag is from the nearest multiple or submultiple of an earlier one."""
    now, then = np.float32(lag), np.float32(earlier)
    nearest = then * np.rint(now / then) if lag >= earlier else then / np.rint(then / now)
    return min(max(int(np.rint(now - nearest)), -_JUMP), _JUMP)


@step
def _describe_indices(run: Fields, features: Floats, rows: Rows) -> None:
    previous = before = 0
    for frame in range(len(run)):
        fields = run[frame]
        for subframe in range(2):
            out, terms, at = features[frame, subframe], rows[frame, subframe], C2 if subframe else C1
            code, sign_bits, gains = fields[at], fields[at + 1], 16 * fields[at + 2] + fields[at + 3]
            lag = _lag_thirds(fields, subframe)
            fraction = lag % 3 if subframe or lag <= 3 * LAST_FRACTIONAL_LAG + 2 else 3
            jump = _jump(lag, previous) if previous else _JUMP + 1
            leap = _jump(lag, before) if before else _JUMP + 1

            out[0], out[1] = 1, 2 * subframe - 1
            out[2] = max(_SETTLING_SUBFRAMES - 2 * frame - subframe, 0) / 5
            out[3], out[4] = 4 * PITCH_GAINS[gains] - 2.5, CORRECTION_DECIBELS[gains] / 4
            out[5], out[6] = (jump / 2 if abs(jump) < 6 else 0), abs(lag - previous) > 2 * _JUMP
            out[_RATIOS], out[_RATIOS + 1] = lag / 160, (1 + abs(jump)) / 4

            terms[0] = _SECOND + fields[P2] if subframe else fields[P1]
            terms[1] = _JUMPS + 4 * (subframe * _JUMP_ROWS + jump + _JUMP) + fraction
            terms[2], terms[3] = _LEAPS + subframe * _JUMP_ROWS + leap + _JUMP, _GAINS + gains
            for pair in range(len(_PAIRS)):
                a, b = _PAIRS[pair, 0], _PAIRS[pair, 1]
                places = 16 * (code >> 3 * a & 7) + (code >> 3 * b & (15 if b == PULSES - 1 else 7))
                opposed = (sign_bits >> a ^ sign_bits >> b) & 1
                terms[4 + pair] = _PULSE_PAIRS + pair * _PAIR_ROWS + 2 * places + opposed
            previous, before = lag, previous


@step
def _describe_signal(run: Fields, features: Floats, scratch: Floats) -> None:
    """Rebuild the excitation as a decoder would (4.1), from silence, and measure each subframe against it."""
    excitation, gain_memory = scratch[0], scratch[1]
    store(excitation, 0, zeros(HISTORY))
    store(gain_memory, 0, zeros(4) + CORRECTION_DECIBELS[16 * run[0, GA1] + run[0, GB1]])
    start, sharpening, last_energy, last_added = HISTORY, MIN_SHARPENING, _QUIET, _QUIET
    for frame in range(len(run)):
        fields = run[frame]
        for subframe in range(2):
            out, at = features[frame, subframe], C2 if subframe else C1
            positions, sign_bits = pulse_positions(fields[at]), fields[at + 1]
            lag, gains = _lag_thirds(fields, subframe), 16 * fields[at + 2] + fields[at + 3]
            adaptive = adaptive_vector(excitation, start, lag)
            code = fixed_vector(positions, sign_bits, (lag + 1) // 3, sharpening, scratch[2])
            pitch_gain, fixed = (
                PITCH_GAINS[gains],
                code * (CORRECTIONS[gains] * predict_code_gain(code, gain_memory)),
            )
            # The tiny constant keeps a decaying signal clear of denormal numbers, which are slow.
            signal = clipped(adaptive * pitch_gain + fixed, _FULL_SCALE) + 1e-6
            store(excitation, start, signal)

            past, added = _power(adaptive), _power(fixed)
            energy, ratios = _power(signal), out[_RATIOS:]
            ratios[2], ratios[3], ratios[4] = energy / 2000, added / past, past / last_energy
            ratios[5], ratios[6], ratios[7] = added / energy, added / last_added, energy / last_energy
            if frame == 0 and subframe == 0:
                ratios[3] = ratios[4] = ratios[6] = ratios[7] = 1
            _align(adaptive * (1 / math.sqrt(past)), positions, sign_bits, out, scratch[3], scratch[4])

            remember_gain(CORRECTION_DECIBELS[gains], gain_memory)
            sharpening = min(max(pitch_gain, MIN_SHARPENING), MAX_SHARPENING)
            start, last_energy, last_added = start + SUBFRAME, energy, added
            if start == len(excitation):
                store(excitation, 0, load(excitation, start - HISTORY, HISTORY))
                start = HISTORY


@step
def _power(signal: Vector) -> np.float32:
    return total(signal * signal) * np.float32(1 / SUBFRAME) + _QUIET


@step
def _align(
    past: Vector, positions: Pulses, sign_bits: int, out: Floats, padded: Floats, power: Floats
) -> None:
    """How the pulses, and their siblings, lie against the repeated `past`, which has unit power."""
    store(padded, _MARGIN, past)
    store(power, _MARGIN, past * past)
    timing = zeros(8)
    for pulse in range(PULSES):
        sign, place = np.float32(2 * (sign_bits >> pulse & 1) - 1), _MARGIN + positions[pulse]
        timing += load(padded, place - 3, 8) * sign
        for side, at in enumerate((place, _MARGIN + _SIBLINGS[positions[pulse]])):
            around = (
                power[at - 2] + power[at + 2] + np.float32(2) * (power[at - 1] + power[at] + power[at + 1])
            )
            out[_ALIGNMENT + side * PULSES + pulse] = sign * padded[at]
            out[_ENVELOPE + side * PULSES + pulse] = around * np.float32(1 / 8) + np.float32(0.1)
    store(out, _TIMING, timing * 0.4)
    out[7] = total(past * load(padded, _MARGIN + 1, SUBFRAME)) * np.float32(3 / SUBFRAME)


@step
def _finish(frames: Floats, features: Floats) -> None:
    """Afterwards, since a vector cannot be loaded at once from numbers that were just stored singly."""
    for frame in range(len(frames)):
        for subframe in range(2):
            out = features[frame, subframe]
            ratios = logarithms(load(out, _RATIOS, 16)) * load(_RATIO_SCALES, 0, 16)
            store(out, _RATIOS, clipped(ratios, 5.0))
            store(out, _SPECTRUM, load(frames[frame], TRACK, 8))


@kernel
def _describe_steadiness(
    clips: Fields, frames: Floats, subframes: Floats, steadiness: Floats, seen: Rows
) -> None:
    """How much the sound around each frame repeats itself, as a tone or a hum does."""
    for clip in range(len(clips)):
        out, length = steadiness[clip], clips.shape[1]
        for row in range(len(seen)):
            seen[row] = -length - 100
        for frame in range(length):
            fields, first = clips[clip, frame], subframes[clip, frame, 0]
            if fields[L0] >= 0:
                spectrum = (fields[L1] * 1061 + fields[L2] * 32 + fields[L3]) & 4095
                choices = (
                    spectrum,
                    np.int64(fields[L1]),
                    np.int64(fields[P1]),
                    16 * fields[GA1] + fields[GB1],
                )
                for kind in range(4):
                    row = int(_SEEN_STARTS[kind] + choices[kind])
                    out[frame, kind] = 6 * (frame - seen[row] <= _SEEN_REACHES[kind]) - (0, 2, 1, 1)[kind]
                    seen[row] = frame
                out[frame, 4], out[frame, 5] = first[3], frames[clip, frame, FRAME_FEATURES - 2]
                out[frame, 6] = min(4 * max(_NEAR_SILENCE - first[_RATIOS + 2], 0), 4)
                out[frame, 7] = 2 * abs(first[_RATIOS + 7]) - 1
        for backwards in range(2):
            running, weight = zeros(STEADINESS), np.float32(1e-6)
            for turn in range(length):
                frame = length - 1 - turn if backwards else turn
                if clips[clip, frame, L0] >= 0:
                    running += (load(out, frame * STEADINESS, STEADINESS) - running) * _SMOOTHING
                    weight += (np.float32(1) - weight) * _SMOOTHING
                    store(out, frame * STEADINESS, running * (np.float32(1) / weight))
