"""codecnet's dimensions, and its inference in integers: over twice as fast as its graph, and as accurate.

It only accelerates. A file whose weights are not laid out as it expects runs from its graph.
"""

import numpy as np

from stegvox.core.archive import Arrays, below
from stegvox.core.frames import Mask
from stegvox.core.jit import kernel
from stegvox.core.simd import Floats, load, store, zeros
from stegvox.detect import geometry_features as geometry
from stegvox.detect.geometry_features import Rows
from stegvox.detect.integer_layer import IntegerLayer
from stegvox.detect.shape import Shape

SPECTRAL_WIDTH, EXCITATION_WIDTH = 64, 32
SPECTRAL_REACHES, EXCITATION_REACHES = (1, 1, 2, 1, 0), (1, 1)
# Scales that let every layer learn at a similar pace, from a start at even odds.
TABLE_SCALE, EVIDENCE_SCALE, OFFSET_SCALE = 3.0, 20.0, 0.1
INITIAL_LOG_ODDS, INITIAL_OFFSET = -2.0, -1.5


def accelerated(shape: Shape, weights: Arrays) -> "CodecNetRunner | None":
    try:
        return CodecNetRunner(weights) if shape.network == "codecnet" else None
    except (KeyError, ValueError):
        return None


class CodecNetRunner:
    """Maps the front end's arrays to evidence. Weights of the wrong shape raise ValueError."""

    def __init__(self, weights: Arrays) -> None:
        self._spectral = _Branch(
            below("spectral", weights, "."),
            (geometry.SPECTRAL_ROWS, SPECTRAL_WIDTH),
            SPECTRAL_REACHES,
            range(geometry.FEATURES),
        )
        self._excitation = _Branch(
            below("excitation", weights, "."),
            (geometry.EXCITATION_ROWS, EXCITATION_WIDTH),
            EXCITATION_REACHES,
            range(geometry.EXCITATION, geometry.EXCITATION + geometry.EXCITATION_FEATURES),
        )
        biases = weights["output.bias"]
        self._channels = len(biases) // 2
        output = weights["output.weight"].reshape(2 * self._channels, SPECTRAL_WIDTH + EXCITATION_WIDTH)
        self._outputs = [
            IntegerLayer.quantise(part[..., None], (biases / 2).astype(np.float32))
            for part in np.hsplit(output, [SPECTRAL_WIDTH])
        ]

    def __call__(self, features: Floats, spectral_rows: Rows, excitation_rows: Rows) -> Floats:
        present = features[..., geometry.PRESENT] > 0
        outputs = np.zeros((*present.shape, len(self._outputs[0].biases)), np.float32)
        self._outputs[0].add(self._spectral(features, spectral_rows, present), present, outputs)
        self._outputs[1].add(self._excitation(features, excitation_rows, present), present, outputs)
        by_channel = outputs[..., : 2 * self._channels].transpose(2, 0, 1).copy()  # for NumPy's fast loops
        carrying, offset = by_channel[: self._channels] + INITIAL_LOG_ODDS, by_channel[self._channels :]
        softplus = np.maximum(carrying, 0) + np.log(1 + np.exp(-np.abs(carrying)))
        evidence: Floats = (softplus + OFFSET_SCALE * (offset + INITIAL_OFFSET)) * EVIDENCE_SCALE * present
        return evidence.transpose(1, 2, 0)


class _Branch:
    def __init__(
        self, weights: Arrays, table: tuple[int, int], reaches: tuple[int, ...], features: range
    ) -> None:
        width = table[1]
        self._table = np.float32(TABLE_SCALE) * weights["table"].astype(np.float32).reshape(table)
        entry = weights["entry.weight"].reshape(width, len(features), 1)
        entry = np.pad(entry, ((0, 0), (features.start, features.stop % 2), (0, 0)))
        self._entry = IntegerLayer.quantise(entry, weights["entry.bias"].reshape(width))
        self._blocks = [
            IntegerLayer.quantise(
                weights[f"blocks.{block}.mix.weight"].reshape(2 * width, width, 3 if reach else 1),
                weights[f"blocks.{block}.mix.bias"].reshape(2 * width),
                reach=reach,
                gated=True,
            )
            for block, reach in enumerate(reaches)
        ]

    def __call__(self, features: Floats, rows: Rows, present: Mask) -> Floats:
        frames = np.empty((*present.shape, self._table.shape[1]), np.float32)
        _sum_rows(self._table, rows.reshape(present.size, -1), frames)
        self._entry.add(features, present, frames)
        for block in self._blocks:
            block.add(frames, present, frames)
        return frames


@kernel
def _sum_rows(table: Floats, rows: Rows, frames: Floats) -> None:
    width = table.shape[1]
    for frame in range(len(rows)):
        for column in range(0, width, 32):
            total = zeros(32)
            for term in range(rows.shape[1]):
                total += load(table, rows[frame, term] * width + column, 32)
            store(frames, frame * width + column, total)
