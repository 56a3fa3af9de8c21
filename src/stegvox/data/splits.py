"""Dividing clips by source, so that no speaker and no cover/stego pair is on both sides."""

from collections.abc import Sequence

import numpy as np

from stegvox.data.clips import Clips, number_names
from stegvox.errors import StegvoxError

VALIDATION_SHARE = 0.1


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
    held, part_of = np.zeros((len(shares), 2)), np.empty(len(names), int)
    for source in np.random.default_rng(seed).permutation(len(names)):
        fullness = held[:, counts[source] > 0].min(axis=1) / shares
        part_of[source] = fullness.argmin()
        held[part_of[source]] += counts[source]
    return [clips[part_of[sources] == part] for part in range(len(shares))]


def split_validation(clips: Clips, *, seed: int) -> tuple[Clips, Clips]:
    """The clips to train on, and a tenth to validate on."""
    training, validation = split(clips, [1 - VALIDATION_SHARE, VALIDATION_SHARE], seed=seed)
    return training, validation


def split_sites(clips: Clips, sites: int, *, seed: int) -> list[Clips]:
    """Near-equal shares for `sites` organisations."""
    return split(clips, [1] * sites, seed=seed)
