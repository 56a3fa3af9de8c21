"""Combining the groups' sums so that, of three or more, a minority that lies cannot steer the result."""

from collections.abc import Sequence

import numpy as np

from stegvox.detect.calibration import Calibration, Doubles, Tally
from stegvox.detect.centring import SHIFTS, best_shifts
from stegvox.federate.thresholds import threshold

MIN_GROUPS = 3  # of two, nothing tells which is right

_FAR = 2.0  # times the groups' median
_PROBE_SECONDS = 2.0


def _suspects(groups: int) -> int:
    """How many of so many groups may lie."""
    return max(groups // 4, 1) if groups >= MIN_GROUPS else 0


def trimmed_mean(rows: Doubles, weights: Sequence[float] | Doubles, *, robust: bool = True) -> Doubles:
    """Of each column, without its highest and lowest values. A liar picks its weight, so none counts."""
    if not (cut := _suspects(len(rows)) * robust):
        return np.asarray(np.average(rows, axis=0, weights=weights))
    return np.asarray(np.sort(rows, axis=0)[cut:-cut].mean(axis=0))


def mean_update(updates: Doubles, samples: Doubles, *, robust: bool = True) -> Doubles:
    """A far update is dropped whole first: trimming alone would let it choose which honest values remain."""
    if robust and (most := _suspects(len(updates))):
        distances = np.linalg.norm(updates - np.median(updates, axis=0), axis=1)
        kept = _without_worst(distances / max(np.median(distances), 1e-12), most)
        updates, samples = updates[kept], samples[kept]
    return trimmed_mean(updates, samples, robust=robust)


def shifts(slopes: Doubles, *, robust: bool = True) -> Doubles:
    """Each channel's best shift. Groups that hold none of a channel's method have no view of it."""
    pooled = best_shifts(slopes.sum(axis=0))
    if robust:
        own = np.array([best_shifts(group) for group in slopes])
        has_method = slopes.reshape(len(slopes), -1, len(SHIFTS))[..., 0] < -0.5
        for channel, groups in enumerate(has_method.T):
            if groups.sum() >= MIN_GROUPS:
                pooled[channel] = trimmed_mean(own[groups, channel], ())
    return pooled


def pooled_tally(tallies: Sequence[Tally], *, robust: bool = True) -> Doubles:
    """Without a group whose thresholds are far above the others', and with none counted as far larger."""
    vectors = np.array([tally.vector for tally in tallies])
    if robust and (most := _suspects(len(tallies))):
        fits = [Calibration.fit(tally) for tally in tallies]
        floor = np.median([fit.median[0] for fit in fits], axis=0)
        heights = np.array([threshold(fit, _PROBE_SECONDS) for fit in fits]) - floor
        excess = (heights / np.maximum(np.median(heights, axis=0), 1e-3)).max(axis=1)
        sizes = np.abs(vectors).sum(axis=1)
        vectors = vectors * np.minimum(_FAR * np.median(sizes) / sizes, 1)[:, None]
        vectors = vectors[_without_worst(excess, most)]
    return np.asarray(vectors.sum(axis=0))


def _without_worst(excess: Doubles, most: int) -> list[int]:
    worst = [group for group in np.argsort(-excess)[:most] if excess[group] > _FAR]
    return [group for group in range(len(excess)) if group not in worst]
