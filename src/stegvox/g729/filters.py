"""Filters over one subframe. A(z) is held in `TAPS` floats: 1, its ten coefficients, then zeros."""

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, first, load, shifted, store, zeros
from stegvox.g729.tables import ORDER, SUBFRAME

TAPS = 16
PADDED = 3 * SUBFRAME  # a padded subframe lies between two subframes of zeros


@step
def inverse_filter(lp: Floats, signal: Floats, start: int) -> Vector:
    """The subframe at `start` through A(z). The ten samples before it must exist."""
    residual = load(signal, start, SUBFRAME)
    for delay in range(1, ORDER + 1):
        residual += load(signal, start - delay, SUBFRAME) * lp[delay]
    return residual


@step
def synthesis_filter(lp: Floats, signal: Floats, start: int) -> None:
    """Pass the subframe at `start` through 1/A(z), in place. The ten samples before it are past outputs."""
    feedback = shifted(load(lp, 0, TAPS))
    state = zeros(TAPS)
    for n in range(start - ORDER, start):
        state = shifted(state) - feedback * signal[n]
    # Two samples a turn, so that the second need not wait for the first.
    two_ahead = shifted(feedback) - feedback * lp[1]
    for n in range(start, start + SUBFRAME, 2):
        rest = shifted(state)
        one, two = signal[n] + first(state), signal[n + 1] + first(rest)
        signal[n], signal[n + 1] = one, two - lp[1] * one
        state = shifted(rest) - two_ahead * one - feedback * two


@step
def convolve(signal: Vector, response: Floats, scratch: Floats) -> Vector:
    """Filter a subframe from rest. `response` and `scratch` are padded subframes."""
    store(scratch, SUBFRAME, signal)
    even, odd = zeros(SUBFRAME), zeros(SUBFRAME)  # two sums, so that neither waits for the other
    for delay in range(0, SUBFRAME, 2):
        even += load(scratch, SUBFRAME - delay, SUBFRAME) * response[SUBFRAME + delay]
        odd += load(scratch, SUBFRAME - delay - 1, SUBFRAME) * response[SUBFRAME + delay + 1]
    return even + odd
