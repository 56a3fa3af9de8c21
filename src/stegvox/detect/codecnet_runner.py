"""codecnet's dimensions, and its inference in integers: over twice as fast as its graph, and as accurate.

It only accelerates. A file whose weights are not laid out as it expects runs from its graph.
"""

from typing import Any, NamedTuple

import numpy as np

from stegvox.core.archive import Arrays, below
from stegvox.core.frames import Mask
from stegvox.core.jit import kernel
from stegvox.core.simd import Floats, load, logarithms, signs, store, zeros
from stegvox.detect import excitation_features as excitation
from stegvox.detect import geometry_features as geometry
from stegvox.detect.geometry_features import Rows
from stegvox.detect.integer_layer import IntegerLayer, sigmoid
from stegvox.detect.shape import Shape

SPECTRAL_WIDTH, EXCITATION_WIDTH = 64, 32
SPECTRAL_REACHES, EXCITATION_REACHES = (1, 1, 2, 1, 0), (1, 1)
SUBFRAME_WIDTH, SUBFRAME_REACHES = 48, (1, 2, 0)  # codecnet-2's excitation branch
# Scales that let every layer learn at a similar pace, from a start at even odds.
TABLE_SCALE, EVIDENCE_SCALE, OFFSET_SCALE = 3.0, 20.0, 0.1
INITIAL_LOG_ODDS, INITIAL_OFFSET = -2.0, -1.5
INITIAL_TRUST, INITIAL_NEUTRAL = 2.0, -2.6


_MOST_CHANNELS = 16


class Layout(NamedTuple):
    """Of one branch. It takes `steps` for each frame."""

    table_rows: int
    width: int
    reaches: tuple[int, ...]
    features: range
    steps: int = 1


_SPECTRAL = Layout(geometry.SPECTRAL_ROWS, SPECTRAL_WIDTH, SPECTRAL_REACHES, range(geometry.FEATURES))
_EXCITATION_FEATURES = range(geometry.EXCITATION, geometry.EXCITATION + geometry.EXCITATION_FEATURES)
_EXCITATION = {
    "codecnet": Layout(geometry.EXCITATION_ROWS, EXCITATION_WIDTH, EXCITATION_REACHES, _EXCITATION_FEATURES),
    "codecnet-2": Layout(excitation.ROWS, SUBFRAME_WIDTH, SUBFRAME_REACHES, range(excitation.FEATURES), 2),
}


def accelerated(shape: Shape, weights: Arrays) -> "CodecNetRunner | None":
    try:
        return CodecNetRunner(weights, _EXCITATION[shape.network], shape.channels)
    except (KeyError, ValueError):
        return None


class CodecNetRunner:
    """Maps the front end's arrays to evidence. Weights of another layout raise KeyError or ValueError."""

    def __init__(self, weights: Arrays, layout: Layout, channels: int) -> None:
        self._has_trust = layout.steps == 2
        if len(weights) != 2 + 3 * self._has_trust + sum(
            3 + 2 * len(branch.reaches) for branch in (_SPECTRAL, layout)
        ):
            raise ValueError("there are other layers")
        self._spectral = IntegerBranch(below("spectral", weights, "."), _SPECTRAL)
        self._excitation = IntegerBranch(below("excitation", weights, "."), layout)
        self._channels, self._steps = channels, layout.steps
        padding = (0, 0), (0, _MOST_CHANNELS - channels), (0, 0)
        output, biases = (
            np.pad(weights[name].reshape(2, channels, width), padding).reshape(2 * _MOST_CHANNELS, width)
            for name, width in (
                ("output.weight", SPECTRAL_WIDTH + layout.steps * layout.width),
                ("output.bias", 1),
            )
        )
        self._outputs = [
            IntegerLayer.quantise(part[..., None], biases[:, 0] / 2)
            for part in np.hsplit(output, [SPECTRAL_WIDTH])
        ]
        self._neutral = np.zeros(_MOST_CHANNELS, np.float32)
        if self._has_trust:
            trust = weights["trust.weight"].reshape(_MOST_CHANNELS, excitation.STEADINESS, 1)
            self._trust = IntegerLayer.quantise(
                trust, weights["trust.bias"].reshape(_MOST_CHANNELS) + np.float32(INITIAL_TRUST)
            )
            self._neutral += weights["neutral"].reshape(_MOST_CHANNELS) + INITIAL_NEUTRAL

    def __call__(self, features: Floats, spectral_rows: Rows, *rest: Any) -> Floats:
        present = features[..., geometry.PRESENT] > 0
        outputs = np.zeros((*present.shape, 2 * _MOST_CHANNELS), np.float32)
        self._outputs[0].add(self._spectral(features, spectral_rows, present), present, outputs)
        own, rows = rest[:2] if self._has_trust else (features, rest[0])
        by_step = self._excitation(
            own.reshape(len(own), -1, own.shape[-1]), rows, present.repeat(self._steps, 1)
        )
        self._outputs[1].add(by_step.reshape(*present.shape, -1), present, outputs)
        evidence = np.zeros((*present.shape, _MOST_CHANNELS), np.float32)
        if self._has_trust:
            self._trust.add(rest[2], present, evidence)
        _to_evidence(outputs, present.ravel(), self._has_trust, self._neutral, evidence)
        return evidence[..., : self._channels]


class IntegerBranch:
    def __init__(self, weights: Arrays, layout: Layout) -> None:
        table_rows, width, reaches, features, _ = layout
        self._table = np.float32(TABLE_SCALE) * weights["table"].astype(np.float32).reshape(table_rows, width)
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
def _to_evidence(outputs: Floats, present: Mask, has_trust: bool, neutral: Floats, evidence: Floats) -> None:
    """`evidence` comes in as the log-odds of trust, if the network has any."""
    for frame in range(len(present)):
        carrying = load(outputs, 2 * frame * _MOST_CHANNELS, _MOST_CHANNELS) + INITIAL_LOG_ODDS
        offset = load(outputs, (2 * frame + 1) * _MOST_CHANNELS, _MOST_CHANNELS) + INITIAL_OFFSET
        size = carrying * signs(carrying)
        softplus = (carrying + size) * 0.5 - logarithms(sigmoid(size))
        own, centre = (softplus + offset * OFFSET_SCALE) * EVIDENCE_SCALE, load(neutral, 0, _MOST_CHANNELS)
        if has_trust:
            own = centre + (own - centre) * sigmoid(load(evidence, frame * _MOST_CHANNELS, _MOST_CHANNELS))
        store(evidence, frame * _MOST_CHANNELS, own * (1.0 if present[frame] else 0.0))


@kernel
def _sum_rows(table: Floats, rows: Rows, frames: Floats) -> None:
    width = table.shape[1]
    for frame in range(len(rows)):
        for column in range(0, width, 16):
            total = zeros(16)
            for term in range(rows.shape[1]):
                total += load(table, rows[frame, term] * width + column, 16)
            store(frames, frame * width + column, total)
