"""Accuracy, error rates and AUC, with 95% intervals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.data.clips import Clips, as_clips, number_names
from stegvox.detect.detector import Detector, as_detector, check_clips

Interval = tuple[float, float]

_RESAMPLES = 500
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Metrics:
    """Fractions, at even odds. `intervals` has each one's 95% interval under its name."""

    accuracy: float
    fpr: float
    fnr: float
    auc: float
    intervals: dict[str, Interval]
    clips: int
    sources: int


def evaluate(model: PathLike | Detector, dataset: PathLike | Clips) -> Metrics:
    """Score a detector on every clip of a data set."""
    detector = as_detector(model)
    clips, name = as_clips(dataset)
    shape = detector.shape
    check_clips(clips, name, detector.model, codec=shape.codec, fields=shape.fields)
    if not shape.per_frame and clips.clip_length != shape.clip_length:
        raise StegvoxError(
            f"{name}: its clips are {clips.clip_length} frames long, but this model takes {shape.clip_length}"
        )
    return measure(detector.log_odds(clips.inputs), clips)


def measure(log_odds: NDArray[np.floating[Any]], clips: Clips) -> Metrics:
    """Intervals come from resampling whole sources, since one speaker's clips are not independent.

    They are widened to Wilson's where that is wider, as with few sources or no errors.
    """
    is_stego, (names, sources) = clips.is_stego, number_names(clips.sources)
    if is_stego.all() or not is_stego.any():
        raise StegvoxError("the data set needs both cover and stego clips")
    wrong, ranks = (log_odds > 0) != is_stego, np.unique(log_odds, return_inverse=True)[1]

    def figures(weights: NDArray[Any]) -> list[float]:
        covers, stegos = (
            np.bincount(ranks, weights * side, ranks.max() + 1) for side in (~is_stego, is_stego)
        )
        errors = np.bincount(is_stego, weights * wrong) / [covers.sum(), stegos.sum()]
        auc = stegos @ (covers.cumsum() - covers / 2) / (covers.sum() * stegos.sum())
        return [1 - weights @ wrong / weights.sum(), *errors, auc]

    random = np.random.default_rng(0)
    with np.errstate(invalid="ignore"):  # a resample may miss a class
        draws = (
            np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))
            for _ in range(_RESAMPLES)
        )
        lows, highs = np.nanquantile([figures(draw[sources]) for draw in draws], [0.025, 0.975], axis=0)
    values = dict(
        zip(("accuracy", "fpr", "fnr", "auc"), map(float, figures(np.ones(len(clips)))), strict=True)
    )
    counts = len(clips), int((~is_stego).sum()), int(is_stego.sum()), len(clips)
    intervals = {}
    for (figure, value), low, high, count in zip(values.items(), lows, highs, counts, strict=True):
        wilson = wilson_interval(value, count)
        intervals[figure] = float(min(low, wilson[0])), float(max(high, wilson[1]))
    return Metrics(**values, intervals=intervals, clips=len(clips), sources=len(names))


def wilson_interval(share: float, count: int) -> Interval:
    """The 95% interval of a share of `count` independent trials."""
    middle = share + _Z**2 / (2 * count)
    half = _Z * (max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2)) ** 0.5
    return max((middle - half) / (1 + _Z**2 / count), 0.0), min((middle + half) / (1 + _Z**2 / count), 1.0)
