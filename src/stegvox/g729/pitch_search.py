"""Open-loop and closed-loop pitch analysis (A.3.4, A.3.7)."""

import math
from typing import NamedTuple

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, argmax, every, load, store, total, zeros
from stegvox.g729.excitation import adaptive_vector
from stegvox.g729.filters import convolve
from stegvox.g729.frames import FRAME_SAMPLES
from stegvox.g729.restriction import BARRED
from stegvox.g729.tables import MAX_LAG, MIN_LAG, SUBFRAME

LAG_SLOTS = 128  # a vector over lags runs from MAX_LAG down


@step
def open_loop_lag(weighted: Floats, start: int, scratch: Floats) -> int:
    """A rough lag for the frame at `start`: the best of three ranges, favouring submultiples (A.3.4)."""
    correlations = zeros(LAG_SLOTS)
    for n in range(start, start + FRAME_SAMPLES, 2):
        correlations += load(weighted, n - MAX_LAG, LAG_SLOTS) * weighted[n]
    store(scratch, 0, correlations)

    short = 39 - argmax(load(scratch, MAX_LAG - 39, 20))
    middle = 79 - argmax(load(scratch, MAX_LAG - 79, 40))
    even = 142 - 2 * argmax(every(load(scratch, MAX_LAG - 142, 64), 2))
    long = even + 1 - argmax(load(scratch, MAX_LAG - even - 1, 3))

    short_score = scratch[MAX_LAG - short] / _magnitude(weighted, start - short)
    middle_score = scratch[MAX_LAG - middle] / _magnitude(weighted, start - middle)
    long_score = scratch[MAX_LAG - long] / _magnitude(weighted, start - long)
    middle_score += 0.25 * long_score * _multiples(middle, long)
    short_score += 0.2 * middle_score * _multiples(short, middle)
    if short_score >= max(middle_score, long_score):
        return short
    return middle if middle_score >= long_score else long


@step
def thorough_open_loop_lag(weighted: Floats, start: int, scratch: Floats) -> int:
    """The same as the main body of the standard finds it, from every sample (3.4)."""
    correlations = zeros(LAG_SLOTS)
    for n in range(start, start + FRAME_SAMPLES):
        correlations += load(weighted, n - MAX_LAG, LAG_SLOTS) * weighted[n]
    store(scratch, 0, correlations)
    best, best_score = 0, -BARRED
    for lag in (
        MAX_LAG - argmax(load(scratch, 0, 64)),
        79 - argmax(load(scratch, MAX_LAG - 79, 40)),
        39 - argmax(load(scratch, MAX_LAG - 39, 20)),
    ):
        past = load(weighted, start - lag, FRAME_SAMPLES)
        score = scratch[MAX_LAG - lag] / math.sqrt(total(past * past) + 0.01)
        if best == 0 or score >= 0.85 * best_score:
            best, best_score = lag, score
    return best


@step
def _magnitude(weighted: Floats, start: int) -> float:
    decimated = every(load(weighted, start, FRAME_SAMPLES), 2)
    return math.sqrt(total(decimated * decimated) + 0.01)


@step
def _multiples(lag: int, longer: int) -> int:
    return int(abs(2 * lag - longer) < 5) + int(abs(3 * lag - longer) < 7)


@step
def first_search_start(open_loop: int) -> int:
    """The lowest of the seven lags that the first subframe searches."""
    return min(max(open_loop - 3, MIN_LAG), MAX_LAG - 6)


class Matching(NamedTuple):
    """What the closed-loop search weighs lags by, besides the target."""

    lag_penalty: Floats
    fraction_penalty: Floats
    thorough: bool  # as in the main body of the standard (3.7), which normalises and looks further
    response: Floats
    padded: Floats


@step
def _match(backward_target: Vector, vector: Vector, penalty: float, matching: Matching) -> float:
    score = float(total(backward_target * vector))
    if matching.thorough:
        filtered = convolve(vector, matching.response, matching.padded)
        score /= math.sqrt(total(filtered * filtered) + 0.01)
    return score - penalty * (1.0 + abs(score))


@step
def closed_loop_lag(
    backward_target: Vector, excitation: Floats, start: int, lags: range, matching: Matching
) -> int:
    """The allowed whole lag whose past excitation best matches the backward-filtered target (A.3.7)."""
    best, best_score = lags.start, -float(BARRED)
    for lag in lags:
        past = load(excitation, start - lag, SUBFRAME)
        score = _match(backward_target, past, matching.lag_penalty[lag], matching)
        if score > best_score:
            best, best_score = lag, score
    return best


@step
def refine_lag(
    backward_target: Vector, excitation: Floats, start: int, lag: int, fractional: bool, matching: Matching
) -> int:
    """Returns the lag in thirds; its vector is in `excitation`."""
    best, best_score, best_vector = 3 * lag, -float(BARRED), zeros(SUBFRAME)
    for attempt in range((5 if matching.thorough else 3) if fractional else 1):
        thirds = 3 * lag + (0, -1, 1, -2, 2)[attempt]
        vector = adaptive_vector(excitation, start, thirds)
        penalty = matching.lag_penalty[(thirds + 1) // 3] + matching.fraction_penalty[-thirds % 3]
        score = _match(backward_target, vector, penalty, matching)
        if attempt == 0 or score > best_score:
            best, best_score, best_vector = thirds, score, vector
    store(excitation, start, best_vector)
    return best
