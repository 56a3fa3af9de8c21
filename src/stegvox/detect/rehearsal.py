"""Keeping what a model could find while it is tuned on data that lacks it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stegvox.data.clips import Clips, join
from stegvox.detect.models.network import find_network


def rehearsed(clips: Clips, network: str, lessons: Sequence[str], *, seed: int) -> Clips:
    """`clips`, and clips made from their covers for each of `lessons` that they do not hold already.

    `network` and `lessons` are the starting model's `shape.network` and `lessons`. A new clip keeps its
    cover's source, so the result can be split by speaker. The same arguments give the same clips.
    """
    missing = [lesson for lesson in lessons if lesson not in set(clips.methods)]
    random = np.random.default_rng(seed)
    parts = find_network(network).rehearsal(clips[~clips.is_stego], missing, random) if missing else []
    return replace(join([clips, *parts]), recipe=clips.recipe)
