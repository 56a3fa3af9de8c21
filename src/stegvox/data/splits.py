"""Dividing clips by source, so that no speaker and no cover/stego pair is on both sides."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.data.clips import Clips, number_names

VALIDATION_SHARE = 0.1
_DEALS, _TOLERATED_EXCESS = 50, 1.5  # with few and uneven sources, one deal can be far off


def split(clips: Clips, shares: Sequence[float], *, seed: int) -> list[Clips]:
    """Deal whole sources at random into parts whose sizes follow `shares`. Each part gets both classes."""
    names, sources = number_names(clips.sources)
    counts = np.stack(
        [np.bincount(sources[rows], minlength=len(names)) for rows in (~clips.is_stego, clips.is_stego)], 1
    )
    if (counts > 0).sum(axis=0).min() < len(shares):
        covers, stegos = (counts > 0).sum(axis=0)
        raise StegvoxError(
            f"the data set has covers from {covers} speakers and stego clips from {stegos}, too few to make "
            f"{len(shares)} parts that share none; add recordings or, where a folder holds several speakers, "
            "make it with --speaker-per-file"
        )
    random, deals = np.random.default_rng(seed), []
    for _ in range(_DEALS):
        deals.append(_deal(counts, np.array(shares) / sum(shares), random))
        if deals[-1][0] <= _TOLERATED_EXCESS:
            break
    _, part_of = min(deals, key=lambda deal: deal[0])
    return [clips[part_of[sources] == part] for part in range(len(shares))]


def _deal(
    counts: NDArray[np.intp], shares: NDArray[np.float64], random: np.random.Generator
) -> tuple[float, NDArray[np.intp]]:
    """Give each source to the emptiest part. Returns the worst ratio of size to share, and the parts."""
    held, part_of = np.zeros((len(shares), 2)), np.empty(len(counts), np.intp)
    for source in random.permutation(len(counts)):
        fullness = held[:, counts[source] > 0].min(axis=1) / shares
        part_of[source] = fullness.argmin()
        held[part_of[source]] += counts[source]
    return (float((held.sum(axis=1) / shares).max() / counts.sum()) if held.all() else np.inf), part_of


def split_validation(clips: Clips, *, seed: int) -> tuple[Clips, Clips]:
    """The clips to train on, and a tenth to validate on."""
    training, validation = split(clips, [1 - VALIDATION_SHARE, VALIDATION_SHARE], seed=seed)
    return training, validation


def split_sites(clips: Clips, sites: int, *, seed: int) -> list[Clips]:
    """Near-equal shares for `sites` organisations."""
    return split(clips, [1] * sites, seed=seed)
