"""amrnet's dimensions, and its inference in integers. A file with other weights runs from its graph."""

import numpy as np

from stegvox.amr.subframes import SUBFRAMES
from stegvox.core.archive import Arrays, below
from stegvox.core.simd import Floats
from stegvox.detect import amr_excitation, amr_features
from stegvox.detect.amr_features import Rows
from stegvox.detect.codecnet_runner import (
    EVIDENCE_SCALE,
    INITIAL_LOG_ODDS,
    INITIAL_OFFSET,
    OFFSET_SCALE,
    IntegerBranch,
    Layout,
)
from stegvox.detect.shape import Shape

SPECTRAL = Layout(amr_features.FRAME_ROWS, 48, (1, 1, 0), range(amr_features.FRAME_FEATURES))
EXCITATION = Layout(amr_features.SUBFRAME_ROWS, 48, (1, 2, 0), range(amr_excitation.FEATURES), SUBFRAMES)
# What tells speech from other sounds: a frame's spectrum, and its first subframe's gains, lag and levels.
SOUND_FEATURES = [3, 4, 6, 8, 9, 46, 47, 48, 49, 50, 51, 52, 53]
SOUND_WIDTH, SOUND_REACH, INITIAL_TRUST, NEUTRAL = 32, 30, 2.0, -3.0
# The count of pulses that share a place, and the features that foretell it without giving it away.
DOUBLES, CLUES = 16, [feature for feature in range(3, 55) if feature not in (16, 17, 18, 19, 43, 44, 45)]
PAIR_WIDTH, PAIR_SUMMARY, USUAL_DOUBLES, PAIR_SCALE = 48, 8, 0.35, 50.0


def accelerated(shape: Shape, weights: Arrays) -> "AmrNetRunner | None":
    try:
        return AmrNetRunner(weights, shape.channels)
    except (KeyError, ValueError):
        return None


class AmrNetRunner:
    def __init__(self, weights: Arrays, channels: int) -> None:
        learned, pair_inputs = channels - 1, len(SPECTRAL.features) + len(CLUES)
        shapes = {
            "output": (2 * learned, SPECTRAL.width + SUBFRAMES * EXCITATION.width),
            "sound": (SOUND_WIDTH, len(SPECTRAL.features) + len(SOUND_FEATURES)),
            "trust": (learned, SOUND_WIDTH),
            "pairs.clues": (PAIR_WIDTH, pair_inputs),
            "pairs.own": (2, PAIR_WIDTH),
            "pairs.summary": (PAIR_SUMMARY, PAIR_WIDTH),
            "pairs.hidden": (PAIR_WIDTH // 2, PAIR_SUMMARY),
            "pairs.context": (2, PAIR_WIDTH // 2),
        }
        if len(weights) != 2 * len(shapes) + sum(3 + 2 * len(one.reaches) for one in (SPECTRAL, EXCITATION)):
            raise ValueError("there are other layers")
        self._spectral = IntegerBranch(below("spectral", weights, "."), SPECTRAL)
        self._excitation = IntegerBranch(below("excitation", weights, "."), EXCITATION)
        self._weights = {
            name: weights[f"{name}.weight"].reshape(shape).T.copy() for name, shape in shapes.items()
        }
        self._biases = {name: weights[f"{name}.bias"].reshape(shape[0]) for name, shape in shapes.items()}

    def __call__(self, frames: Floats, frame_rows: Rows, subframes: Floats, subframe_rows: Rows) -> Floats:
        present = frames[..., 0] > 0
        by_subframe = self._excitation(
            subframes.reshape(len(frames), -1, subframes.shape[-1]),
            subframe_rows,
            present.repeat(SUBFRAMES, 1),
        )
        branches = self._spectral(frames, frame_rows, present), by_subframe.reshape(*present.shape, -1)
        carrying, offset = np.split(self._linear("output", *branches), 2, axis=2)
        carrying = carrying + INITIAL_LOG_ODDS
        softplus = np.maximum(carrying, 0) + np.log1p(np.exp(-abs(carrying)))
        evidence = EVIDENCE_SCALE * (softplus + OFFSET_SCALE * (offset + INITIAL_OFFSET))
        sound = np.maximum(self._linear("sound", frames, subframes[:, :, 0].take(SOUND_FEATURES, axis=2)), 0)
        trust = _sigmoid(
            _pooled(sound @ self._weights["trust"], frames) + self._biases["trust"] + INITIAL_TRUST
        )
        excess = np.concatenate([trust * (evidence - NEUTRAL), self._pairs(frames, subframes)], axis=2)
        return np.asarray((NEUTRAL + excess) * frames[..., :1])

    def _pairs(self, frames: Floats, subframes: Floats) -> Floats:
        means = np.full(SUBFRAMES, 1 / SUBFRAMES, np.float32) @ subframes
        hidden = np.maximum(self._linear("pairs.clues", frames, means.take(CLUES, axis=2)), 0)
        around = np.maximum(
            self._linear("pairs.hidden", _pooled(self._linear("pairs.summary", hidden), frames)), 0
        )
        expected, trust = np.split(
            self._linear("pairs.own", hidden) + self._linear("pairs.context", around), 2, axis=2
        )
        surplus = means[..., DOUBLES, None] - USUAL_DOUBLES - expected / 2
        return np.asarray(PAIR_SCALE * surplus * _sigmoid(2 * trust + 1))

    def _linear(self, name: str, first: Floats, rest: Floats | None = None) -> Floats:
        """On `first` and `rest` side by side."""
        weights, width = self._weights[name], first.shape[2]
        outputs: Floats = first @ weights[:width] + self._biases[name]
        return outputs if rest is None else outputs + rest @ weights[width:]


def _pooled(values: Floats, frames: Floats) -> Floats:
    present, span = frames[..., :1], 2 * SOUND_REACH + 1
    sums = np.zeros((len(values), values.shape[1] + span, values.shape[2] + 1), np.float32)
    sums[:, SOUND_REACH + 1 : -SOUND_REACH] = np.concatenate([values * present, present], axis=2)
    sums.cumsum(axis=1, out=sums)
    within = sums[:, span:] - sums[:, :-span]
    return np.asarray(within[..., :-1] / (within[..., -1:] + 1))


def _sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))
