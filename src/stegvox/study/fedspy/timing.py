"""The paper's Figure 6: how long a trained detector takes over one clip."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from stegvox.detect.export import export_detector
from stegvox.detect.models.network import build_network
from stegvox.study.fedspy.grid import Cell
from stegvox.study.fedspy.store import Store

_CLIPS = 300


def detection_times(cells: Sequence[Cell], store: Store) -> list[dict[str, Any]]:
    """Each cell's median milliseconds on one thread. They take turns, so a busy spell slows all alike."""
    setting = cells[0].setting
    clips = store.dataset(setting.hidings[0], setting.test_pairs, test=True)
    detectors = []
    for cell in cells:
        network = build_network(cell.model, clips.clip_length, seed=cell.seed)
        network.load_weights(store.load(cell)[1])
        detectors.append(export_detector(network, cell.model, {}))
    seconds = np.zeros((min(_CLIPS, len(clips)), len(cells)))
    for row, column in np.ndindex(seconds.shape):
        # Untimed, or the first cell of each model would pay for bringing its code back into the cache.
        detectors[column].log_odds(clips.inputs[-1:])
        began = time.perf_counter()
        detectors[column].log_odds(clips.inputs[row : row + 1])
        seconds[row, column] = time.perf_counter() - began
    return [
        {"model": cell.model, "regime": cell.regime, "milliseconds": 1000 * float(median)}
        for cell, median in zip(cells, np.median(seconds, axis=0), strict=True)
    ]
