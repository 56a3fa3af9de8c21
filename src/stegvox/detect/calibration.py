"""What a detector's evidence looks like on clean streams of each length, and on each method at each rate.

It is fitted from a `Tally` of counts and sums, which several sites can add up under secure aggregation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.data.clips import G729, PCM, UNKNOWN_METHOD, Clips, number_names

Doubles = NDArray[np.float64]

# Files of version 1 numbered these methods instead of naming them. The next number stood for any other.
VERSION_1_METHODS = {
    G729: ("cnv", "cnv-substitute", "pms", "pulse-lsb"),
    PCM: ("clear", "robust", "paper", "lsb"),
}
TAIL_SHARE = 0.1  # of clean windows lie above `Calibration.shoulder`

_SCALES = 2 ** np.arange(7)  # window lengths, in units of the shortest
_ENOUGH_WINDOWS = 40  # that do not overlap, to fit a longer window on its own
_ENOUGH_BEYOND, _LEEWAY = 3, 2  # windows that show a far tail, and by how much they may exceed it
_MOST_REFITTED_BEND = 0.08  # a site's few calls cannot show one, and its plain tail is wider already
_RATE_BINS = 10
# Evidence is binned on an asinh scale: finely near 0, and out to +-200.
_EDGES = np.sinh(np.linspace(-6, 6, 1201))


class Tally:
    """Named views of one flat vector. Stego of a method that is not in `methods` counts as UNKNOWN_METHOD."""

    def __init__(self, vector: Doubles, channels: int, methods: Sequence[str]) -> None:
        self.vector, self.methods = vector, (*methods, UNKNOWN_METHOD)
        shapes = self._shapes(channels, methods)
        parts = np.split(vector, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        # By scale: [windows that do not overlap, their seconds]. By scale and channel: the windows' means.
        # By method and rate: [clips, summed rate, summed evidence of each channel].
        self.extent, self.histograms, self.responses = map(np.reshape, parts, shapes)

    @staticmethod
    def _shapes(channels: int, methods: Sequence[str]) -> list[tuple[int, ...]]:
        return [
            (len(_SCALES), 2),
            (len(_SCALES), channels, len(_EDGES) - 1),
            (len(methods) + 1, _RATE_BINS, 2 + channels),
        ]

    @classmethod
    def empty(cls, channels: int, methods: Sequence[str]) -> Self:
        size = sum(int(np.prod(shape)) for shape in cls._shapes(channels, methods))
        return cls(np.zeros(size), channels, methods)

    def add_clean(self, evidence: NDArray[np.floating], step_seconds: float) -> None:
        """Count every window of one clean stream, whose evidence is (steps, channels)."""
        sums = np.cumsum(np.pad(evidence, ((1, 0), (0, 0))), axis=0, dtype=float)
        for scale, steps in enumerate(_SCALES[len(evidence) >= _SCALES]):
            self.extent[scale] += len(evidence) // steps * np.array([1, steps * step_seconds])
            bins = np.searchsorted(_EDGES[1:-1], (sums[steps:] - sums[:-steps]) / steps)
            np.add.at(self.histograms[scale], (np.arange(evidence.shape[1]), bins), 1)

    def add_stego(self, evidence: NDArray[np.floating], method: str, rate: float) -> None:
        """Count (clips, channels) of mean evidence."""
        row = self.methods.index(method if method in self.methods else UNKNOWN_METHOD)
        rate_bin = round(rate * (_RATE_BINS - 1))
        self.responses[row, rate_bin] += [
            len(evidence),
            len(evidence) * rate,
            *evidence.sum(axis=0, dtype=float),
        ]

    def add_clips(self, clips: Clips, evidence: NDArray[np.floating], seconds: float) -> None:
        """Count labelled clips of `seconds` each. Each source's covers stand for one clean stream."""
        covers = np.flatnonzero(~clips.is_stego)
        _, sources = number_names(clips.sources[covers])
        for rows in np.split(covers[sources.argsort(kind="stable")], np.bincount(sources).cumsum()[:-1]):
            self.add_clean(evidence[rows], seconds)
        for row in np.flatnonzero(clips.is_stego):
            self.add_stego(evidence[row : row + 1], clips.methods[row], float(clips.rates[row]))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A clean window's mean evidence has an exponential tail, whose place and width depend on its length.

    Attributes:
        seconds: (scales,) the window lengths that were measured. A longer window is held to the longest,
            because a speaker's or a device's bias does not average out.
        median, shoulder, tail: (scales, channels). `tail` is the mean excess over `shoulder`.
        methods, rates, shifts: for each measured method and rate, how far it moves each
            channel from the clean median. A rate of 0 is one that is not known.
        shares: (channels,) of the false-alarm rate. A channel with none was never trained to fire.
        bend: (channels,) how much heavier than exponential the far tail is: a generalised Pareto shape.
        even_odds: rows of a clip's seconds and the log-odds to take off for it, where the network was not
            trained to be even at one length.
    """

    seconds: Doubles
    median: Doubles
    shoulder: Doubles
    tail: Doubles
    methods: NDArray[np.str_]
    rates: Doubles
    shifts: Doubles
    shares: Doubles
    bend: Doubles = field(default_factory=lambda: np.zeros(1))
    even_odds: Doubles = field(default_factory=lambda: np.zeros((0, 2)))

    @classmethod
    def fit(cls, tally: Tally) -> Self:
        windows = tally.extent[:, 0]
        usable = (windows >= _ENOUGH_WINDOWS) | (_SCALES == 1)
        if windows[0] < 1:
            raise StegvoxError("there are no clean clips to calibrate on")
        median, shoulder, excess = np.apply_along_axis(_fit_tail, 2, tally.histograms[usable]).transpose(
            2, 0, 1
        )
        # One standard error wider, since few windows lie in the tail.
        tail = excess * (1 + (TAIL_SHARE * windows[usable, None]) ** -0.5)
        methods, rate_bins = np.nonzero(tally.responses[..., 0] >= 1)
        means = tally.responses[methods, rate_bins, 1:] / tally.responses[methods, rate_bins, :1]
        seconds = tally.extent[usable, 1] / windows[usable]
        names, shares = np.array(tally.methods)[methods], np.full(len(median[0]), 1 / len(median[0]))
        return cls(seconds, median, shoulder, tail, names, means[:, 0], means[:, 1:] - median[-1], shares)

    def refitted(self, tally: Tally) -> Self:
        """With the clean side taken from `tally`, and what is known of the methods kept."""
        kept = {name: getattr(self, name) for name in ("methods", "rates", "shifts", "shares", "even_odds")}
        return replace(self.fit(tally), bend=np.minimum(self.bend, _MOST_REFITTED_BEND), **kept)

    def with_bend(self, tally: Tally) -> Self:
        """With tails that hold as far out as `tally` reaches. That takes thousands of streams."""
        scales = len(self.seconds)
        above = np.flip(np.flip(tally.histograms[:scales], 2).cumsum(axis=2), 2)
        shares = above / above[..., :1]
        is_far = (shares < TAIL_SHARE / 10) & (shares * tally.extent[:scales, :1, None] >= _ENOUGH_BEYOND)
        excess = np.maximum((_EDGES[:-1] - self.shoulder[..., None]) / self.tail[..., None], 0)
        # Whatever the bend, the tail is scaled to pass through the point that 1% of the windows exceed.
        knee = np.median(np.where(shares > TAIL_SHARE / 10, excess, 0).max(axis=2), axis=0)
        bend, scale = np.zeros(len(self.shares)), knee / np.log(10)
        for candidate in np.linspace(0.01, 0.6, 60):
            claimed = TAIL_SHARE * np.exp(-_bent(excess / np.maximum(scale, 0.5)[:, None], bend[:, None]))
            is_short = (is_far & (shares > _LEEWAY * claimed)).any(axis=(0, 2))
            bend[is_short], scale[is_short] = candidate, knee[is_short] * candidate / (10**candidate - 1)
        return replace(self, tail=self.tail * np.maximum(scale, 0.5), bend=bend)

    def spread_at(self, seconds: float) -> Doubles:
        """(channels,) the standard deviation of a clean window's mean, judged by its upper side."""
        return self.at(self.shoulder + self.tail - self.median, seconds) / 1.755

    @property
    def responsive_channels(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.shares)

    def at(self, table: Doubles, seconds: float) -> Doubles:
        """A (scales, channels) table's row for a window of any length."""
        place = float(np.interp(np.log(seconds), np.log(self.seconds), np.arange(len(table))))
        row: Doubles = table[int(place)] * (1 - place % 1) + table[math.ceil(place)] * (place % 1)
        return row

    def surprise(self, means: Doubles, seconds: float) -> Doubles:
        """-log of the chance that a clean window of this length has mean evidence as high as `means`."""
        if seconds < self.seconds[0]:  # judged as the shortest measured window, with the rest of it clean
            means = self.median[0] + (means - self.median[0]) * seconds / self.seconds[0]
        excess = (means - self.at(self.shoulder, seconds)) / self.at(self.tail, seconds)
        surprise: Doubles = _bent(excess, self.bend) - np.log(TAIL_SHARE)
        return surprise


def _bent(excess: Doubles, bend: Doubles) -> Doubles:
    if not bend.any():
        return excess
    shape = np.maximum(bend, 1e-9)
    return np.asarray(np.minimum(excess, 0) + np.log1p(shape * np.maximum(excess, 0)) / shape)


def _fit_tail(counts: Doubles) -> Doubles:
    shares = np.append(0, counts.cumsum()) / counts.sum()
    median, shoulder = np.interp([0.5, 1 - TAIL_SHARE], shares, _EDGES)
    tail = np.interp(1 - TAIL_SHARE * (np.arange(1000) + 0.5) / 1000, shares, _EDGES)
    # Never lighter than a normal distribution's, which a few windows could suggest by chance.
    return np.array([median, shoulder, max(tail.mean() - shoulder, 0.37 * (shoulder - median))])
