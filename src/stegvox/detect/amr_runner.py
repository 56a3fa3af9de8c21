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


def accelerated(shape: Shape, weights: Arrays) -> "AmrNetRunner | None":
    try:
        return AmrNetRunner(weights, shape.channels)
    except (KeyError, ValueError):
        return None


class AmrNetRunner:
    def __init__(self, weights: Arrays, channels: int) -> None:
        if len(weights) != 2 + sum(3 + 2 * len(branch.reaches) for branch in (SPECTRAL, EXCITATION)):
            raise ValueError("there are other layers")
        self._spectral = IntegerBranch(below("spectral", weights, "."), SPECTRAL)
        self._excitation = IntegerBranch(below("excitation", weights, "."), EXCITATION)
        output = weights["output.weight"].reshape(2 * channels, SPECTRAL.width + SUBFRAMES * EXCITATION.width)
        self._by_frame, self._by_subframe = (part.T.copy() for part in np.hsplit(output, [SPECTRAL.width]))
        self._biases = weights["output.bias"].reshape(2 * channels)

    def __call__(self, frames: Floats, frame_rows: Rows, subframes: Floats, subframe_rows: Rows) -> Floats:
        present = frames[..., 0] > 0
        by_subframe = self._excitation(
            subframes.reshape(len(frames), -1, subframes.shape[-1]),
            subframe_rows,
            present.repeat(SUBFRAMES, 1),
        )
        outputs = self._spectral(frames, frame_rows, present) @ self._by_frame + self._biases
        outputs += by_subframe.reshape(*present.shape, -1) @ self._by_subframe
        carrying, offset = np.split(outputs, 2, axis=2)
        carrying = carrying + INITIAL_LOG_ODDS
        softplus = np.maximum(carrying, 0) + np.log1p(np.exp(-abs(carrying)))
        evidence: Floats = EVIDENCE_SCALE * (softplus + OFFSET_SCALE * (offset + INITIAL_OFFSET))
        return evidence * present[..., None]
