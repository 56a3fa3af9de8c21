"""A tuned model's thresholds, anchored to those of its starting model.

The sites hold back minutes of calls, where a shipped model was calibrated on a day of them. Thresholds fitted
afresh would be noisy, and blunt on long calls. But the two models' tallies come from the same covers, so the
change between them is measured well, and the starting thresholds are moved by that.
"""

from dataclasses import replace

import numpy as np

from stegvox.detect.calibration import Calibration, Doubles

# In widths of the tail above the shoulder: about where a stream is flagged, and what 1% of clean ones reach.
_FLAGGED, _ONE_IN_A_HUNDRED = 7.0, 2.3


def threshold(calibration: Calibration, seconds: float, widths: float = _FLAGGED) -> Doubles:
    """(channels,) roughly the mean evidence at which a stream of this length is flagged."""
    shoulder, tail = (calibration.at(table, seconds) for table in (calibration.shoulder, calibration.tail))
    return shoulder + tail * widths


def anchored(start: Calibration, before: Calibration, after: Calibration) -> Calibration:
    """`before` and `after` are fitted to the starting and the tuned model on the sites' covers.

    A channel that over 1% of the sites' calls set off, or that the start did not use, takes `after` itself.
    """
    if start.seconds[-1] < after.seconds[-1]:  # the sites have more calls than the start was calibrated on
        return after
    # Means over the window lengths that the sites measured, which are steadier than any one.
    lengths = before.seconds[: len(after.seconds)]
    spreads = [np.mean([fit.spread_at(seconds) for seconds in lengths], axis=0) for fit in (before, after)]
    excess = [threshold(before, s, _ONE_IN_A_HUNDRED) - threshold(start, s) for s in lengths]
    is_alike = (np.max(excess, axis=0) < 0) & (start.shares > 0)

    widening = spreads[1] / np.maximum(spreads[0], 1e-6)
    median = after.median[0] + (start.median - before.median[0]) * widening
    moved = median, median + (start.shoulder - start.median) * widening, start.tail * widening
    afresh = (
        [after.at(table, s) for s in start.seconds] for table in (after.median, after.shoulder, after.tail)
    )
    median, shoulder, tail = (np.where(is_alike, *pair) for pair in zip(moved, afresh, strict=True))
    return replace(
        after,
        seconds=start.seconds,
        median=median,
        shoulder=shoulder,
        tail=tail,
        bend=start.bend * is_alike,
        shifts=after.shifts + after.median[-1] - median[-1],
        shares=after.shares if (after.shares > 0)[start.shares == 0].any() else start.shares,
    )
