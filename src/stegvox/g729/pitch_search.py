"""Open-loop and closed-loop pitch analysis (A.3.4, A.3.7)."""

import math

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, argmax, every, load, store, total, zeros
from stegvox.g729.excitation import adaptive_vector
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


@step
def closed_loop_lag(
    backward_target: Vector, excitation: Floats, start: int, lags: range, penalty: Floats
) -> int:
    """The allowed whole lag whose past excitation best matches the backward-filtered target (A.3.7)."""
    best, best_score = lags.start, -BARRED
    for lag in lags:
        score = total(backward_target * load(excitation, start - lag, SUBFRAME)) - penalty[lag]
        if score > best_score:
            best, best_score = lag, score
    return best


@step
def refine_lag(backward_target: Vector, excitation: Floats, start: int, lag: int, fractions: int) -> int:
    """Try `fractions` of 0, -1/3 and 1/3. Returns the lag in thirds; its vector is in `excitation`."""
    best, best_score, best_vector = 3 * lag, -BARRED, zeros(SUBFRAME)
    for attempt in range(fractions):
        thirds = 3 * lag + (0, -1, 1)[attempt]
        vector = adaptive_vector(excitation, start, thirds)
        score = total(backward_target * vector)
        if score > best_score:
            best, best_score, best_vector = thirds, score, vector
    store(excitation, start, best_vector)
    return best
