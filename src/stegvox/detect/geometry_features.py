"""What a frame's indices mean, as inputs for `codecnet`. Nothing here is learned.

Model files name this front end, so its output must never change: add another to FRONT_ENDS instead.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, load, logarithms, signs, store, total, two_least, zeros
from stegvox.g729.excitation import PULSES
from stegvox.g729.frames import C1, C2, L0, L1, L2, L3, P1, P2
from stegvox.g729.gain_search import CORRECTION_DECIBELS, PITCH_GAINS
from stegvox.g729.lags import FIRST_LAG_THIRDS, LAST_FRACTIONAL_LAG, SECOND_LAG_THIRDS
from stegvox.g729.lsf import MEMORY_FRAMES
from stegvox.g729.lsf_search import CODEWORDS, STARTS, codeword
from stegvox.g729.neighbours import FORESTS
from stegvox.g729.tables import LSF_PREDICTOR, LSF_RESIDUAL_WEIGHT, LSF_STAGE1, ORDER

Rows = NDArray[np.int32]

# Where each group of real features starts.
PRESENT, EXCITATION, TRACK, _GAPS, _MARGINS, _SWAPS, _FLAGS, FEATURES = 0, 1, 9, 59, 69, 75, 84, 88
EXCITATION_FEATURES, _SWAP_FEATURES = TRACK - EXCITATION, _FLAGS - _SWAPS
SPECTRAL_TERMS, EXCITATION_TERMS = 3, 5 + 2 * 6

_STAGE1_COLUMNS = np.ascontiguousarray(LSF_STAGE1.T)
_FAR_IN_THE_MIDDLE = np.float32(1e9) * (np.arange(255) == 127)  # slid along, it rules out one codeword
_NEAREST = np.concatenate(
    [forest.nearest + start for forest, start in zip(FORESTS.values(), STARTS[:3], strict=True)]
)
# The codewords whose nearest neighbour is c are _ORIGINS[_FIRST_ORIGIN[c] : _FIRST_ORIGIN[c + 1]].
_ORIGINS = _NEAREST.argsort(kind="stable")
_FIRST_ORIGIN = np.searchsorted(_NEAREST[_ORIGINS], np.arange(len(CODEWORDS) + 1))
_TAPS = np.concatenate([LSF_RESIDUAL_WEIGHT[:, None], LSF_PREDICTOR], axis=1)  # (L0, frames back, 10)
_MEAN_LSF, TRACK_SCALE = LSF_STAGE1.mean(axis=0), 7
_GUESSES = 3
_QUANTISATION_NOISE = np.float32(0.002)  # squared, summed over a frame's ten frequencies

_LAG_STEPS = 18  # in thirds of a sample, each way; larger jumps look alike
_LOGARITHMS = np.log(np.arange(SECOND_LAG_THIRDS.max() + 4).clip(1)).astype(np.float32)  # of lags and jumps
_LAG_ROWS, _PAIR_ROWS = 4 * (2 * _LAG_STEPS + 2), 2 * 8 * 16
_PULSE_PAIRS = np.array(list(itertools.combinations(range(PULSES), 2)))
_LAGS_START, _GAINS_START = 256, 256 + 2 * _LAG_ROWS
_PAIRS_START = _GAINS_START + 2 * 128
SPECTRAL_ROWS, EXCITATION_ROWS = len(CODEWORDS) + 128, _PAIRS_START + len(_PULSE_PAIRS) * _PAIR_ROWS


def describe_frames(clips: Fields) -> tuple[Floats, Rows, Rows]:
    """Real features, and rows of a spectral and an excitation table, each (clips, frames, ...).

    A frame that is MISSING gets zeros, and no feature reaches across it.
    """
    shape = clips.shape[:2]
    features = np.zeros((*shape, FEATURES), np.float32)
    spectral, excitation = (
        np.zeros((*shape, terms), np.int32) for terms in (SPECTRAL_TERMS, EXCITATION_TERMS)
    )
    scratch = np.empty((3, max(shape[1], 2), ORDER), np.float32)
    _describe(np.require(clips, requirements=["C", "W"]), features, spectral, excitation, scratch)
    return features, spectral, excitation


FRONT_ENDS = {"geometry-1": describe_frames}


def rebuilt_lsf(clips: Fields) -> Floats:
    """(clips, frames, 10): the frequencies that a decoder gets."""
    lsf: Floats = describe_frames(clips)[0][..., TRACK : TRACK + ORDER] / TRACK_SCALE + _MEAN_LSF
    return lsf


@kernel
def _describe(clips: Fields, features: Floats, spectral: Rows, excitation: Rows, scratch: Floats) -> None:
    for clip in range(len(clips)):
        start = 0
        for stop in range(clips.shape[1] + 1):
            if stop == clips.shape[1] or clips[clip, stop, L0] < 0:
                run = clips[clip, start:stop]
                _describe_spectrum(run, features[clip, start:stop], spectral[clip, start:stop], scratch)
                _describe_excitation(run, features[clip, start:stop], excitation[clip, start:stop])
                start = stop + 1


@step
def softened(values: Vector) -> Vector:
    """Linear near 0, and never beyond 3."""
    return values / (values * signs(values) * (1 / 3) + 1)


@step
def rebuild_track(run: Fields, residuals: Floats, track: Floats) -> None:
    """The frequencies that a decoder gets. The run's first residual stands in for those before it."""
    for frame in range(len(run)):
        residual = codeword(run[frame, L1]) + codeword(128 + run[frame, L2]) + codeword(160 + run[frame, L3])
        store(residuals[frame], 0, residual)
        lsf = zeros(ORDER)
        for back in range(MEMORY_FRAMES + 1):
            lsf += load(_TAPS[run[frame, L0], back], 0, ORDER) * load(
                residuals[max(frame - back, 0)], 0, ORDER
            )
        store(track[frame], 0, lsf)


@step
def _describe_spectrum(run: Fields, features: Floats, rows: Rows, scratch: Floats) -> None:
    residuals, track, work = scratch[0], scratch[1], scratch[2]
    rebuild_track(run, residuals, track)
    for frame in range(len(run)):
        out, switch, l1 = features[frame], run[frame, L0], run[frame, L1]
        lsf, residual = load(track[frame], 0, ORDER), load(residuals[frame], 0, ORDER)
        rise = lsf - load(track[max(frame - 1, 0)], 0, ORDER)
        fall = lsf - load(track[min(frame + 1, len(run) - 1)], 0, ORDER)
        store(out, TRACK, (lsf - load(_MEAN_LSF, 0, ORDER)) * TRACK_SCALE)
        store(out, TRACK + ORDER, softened(rise * 30))
        store(out, TRACK + 2 * ORDER, softened(fall * 30))
        store(out, TRACK + 3 * ORDER, softened((rise + fall) * 25))
        store(out, TRACK + 4 * ORDER, (residual - codeword(l1)) * 12)
        for i in range(ORDER):
            gap = track[frame, i] - (track[frame, i - 1] if i else np.float32(0))
            out[_GAPS + i] = max(gap, np.float32(0.03))

        # The encoder's target is unknown: it lies between what was sent and what the neighbours suggest.
        towards_neighbours = (rise + fall) / load(_TAPS[switch, 0], 0, ORDER) * -0.5
        _cell_margins(residual, towards_neighbours * 0.3, l1, out[_MARGINS:], work)
        for field in range(3):
            sent = STARTS[field] + run[frame, L1 + field]
            _swap_gains(run, frame, sent, track, out[_SWAPS + 3 * field :])
            rows[frame, field] = sent
        if switch:
            rows[frame, 0] += len(CODEWORDS)

        out[PRESENT] = 1
        out[_FLAGS], out[_FLAGS + 1] = max(MEMORY_FRAMES - frame, 0) / 2, frame == len(run) - 1
        out[_FLAGS + 2] = total(rise * rise) + _QUANTISATION_NOISE
        out[_FLAGS + 3] = total(fall * fall) + _QUANTISATION_NOISE

    # Afterwards, since a vector cannot be loaded at once from numbers that were just stored singly.
    for frame in range(len(run)):
        out = features[frame]
        store(out, _GAPS, logarithms(load(out, _GAPS, ORDER)) * 2 + 2.8)
        store(out, _SWAPS, logarithms(load(out, _SWAPS, _SWAP_FEATURES)) * 3)
        store(out, _FLAGS + 2, logarithms(load(out, _FLAGS + 2, 2)) + 4)


@step
def _cell_margins(start: Vector, stride: Vector, l1: int, out: Floats, work: Floats) -> None:
    """How much nearer each of three targets is to its two best other first-stage codewords than to `l1`."""
    store(work, 0, start)
    store(work, ORDER, stride)
    squares, slopes = load(_FAR_IN_THE_MIDDLE, 127 - l1, 128), zeros(128)
    for i in range(ORDER):
        difference = load(_STAGE1_COLUMNS[i], 0, 128) - work[0, i]
        squares += difference * difference
        slopes += difference * work[1, i]
    for guess in range(_GUESSES):
        move = stride * guess
        least, second = two_least(squares - slopes * (2 * guess))
        own, moved = codeword(l1) - start - move, total(move * move)
        reach = 8 * _root(total(own * own)) + 1
        out[2 * guess], out[2 * guess + 1] = (
            reach - 8 * _root(least + moved),
            reach - 8 * _root(second + moved),
        )


@step
def _root(square: np.float32) -> np.float32:
    return np.float32(math.sqrt(max(square, np.float32(0))))


@step
def _swap_gains(run: Fields, frame: int, sent: int, track: Floats, out: Floats) -> None:
    """How much smoother the track would be had a codeword whose nearest neighbour is `sent` been there.

    Three ratios, for the best such codeword: of the step into this frame, of all the steps that the
    predictor carries it to, and of this frame's distance from the mean of the two before.
    """
    best_step = best_steps = best_level = np.float32(0.3)
    for origin in range(_FIRST_ORIGIN[sent], _FIRST_ORIGIN[sent + 1]):
        change, earlier = codeword(_ORIGINS[origin]) - codeword(sent), zeros(ORDER)
        steps = np.float32(1)
        for later in range(frame, min(frame + MEMORY_FRAMES + 2, len(run))):
            moved = zeros(ORDER)
            if later - frame <= MEMORY_FRAMES:
                moved = change * load(_TAPS[run[later, L0], later - frame], 0, ORDER)
            lsf = load(track[later], 0, ORDER)
            if later:
                steps *= _shrinkage(lsf - load(track[later - 1], 0, ORDER), moved - earlier)
            if later == frame:
                before = (
                    load(track[max(frame - 1, 0)], 0, ORDER) + load(track[max(frame - 2, 0)], 0, ORDER)
                ) * 0.5
                best_step, best_level = (
                    max(best_step, steps),
                    max(best_level, _shrinkage(lsf - before, moved)),
                )
            earlier = moved
        best_steps = max(best_steps, steps)
    out[0], out[1], out[2] = best_step, best_steps, best_level


@step
def _shrinkage(distance: Vector, change: Vector) -> np.float32:
    noise = _QUANTISATION_NOISE
    return (total(distance * distance) + noise) / (total((distance + change) * (distance + change)) + noise)


@step
def _describe_excitation(run: Fields, features: Floats, rows: Rows) -> None:
    """The gains, the pitch track, and how each subframe's pulses lie to one another."""
    previous = 0
    for frame in range(len(run)):
        fields, terms = run[frame], rows[frame]
        terms[0] = fields[P1]
        for subframe in range(2):
            lag = SECOND_LAG_THIRDS[fields[P1], fields[P2]] if subframe else FIRST_LAG_THIRDS[fields[P1]]
            fraction = lag % 3 if subframe or lag <= 3 * LAST_FRACTIONAL_LAG + 2 else 3
            jump = min(max(lag - previous, -_LAG_STEPS), _LAG_STEPS) if previous else _LAG_STEPS + 1
            at = C2 if subframe else C1
            code, sign_bits, gains = fields[at], fields[at + 1], 16 * fields[at + 2] + fields[at + 3]

            out = features[frame, EXCITATION + 4 * subframe :]
            out[0], out[1] = 3 * PITCH_GAINS[gains] - 2, CORRECTION_DECIBELS[gains] / 5
            out[2] = 2 * _LOGARITHMS[lag] - 10
            out[3] = _LOGARITHMS[3 + abs(lag - previous)] - 2 if previous else 0
            terms[1 + subframe] = _LAGS_START + subframe * _LAG_ROWS + 4 * (jump + _LAG_STEPS) + fraction
            terms[3 + subframe] = _GAINS_START + 128 * subframe + gains
            for pair in range(len(_PULSE_PAIRS)):
                a, b = _PULSE_PAIRS[pair, 0], _PULSE_PAIRS[pair, 1]
                places = 16 * (code >> 3 * a & 7) + (code >> 3 * b & (15 if b == PULSES - 1 else 7))
                opposed = (sign_bits >> a ^ sign_bits >> b) & 1
                terms[5 + 6 * subframe + pair] = _PAIRS_START + pair * _PAIR_ROWS + 2 * places + opposed
            previous = lag
