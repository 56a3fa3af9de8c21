"""From LSF indices to LP filters, as both the encoder and the decoder do it (3.2.4 to 3.2.6)."""

import math

import numpy as np

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, load, store, zeros
from stegvox.g729.filters import TAPS
from stegvox.g729.tables import INITIAL_LSF, LSF_STAGE1, LSF_STAGE2, ORDER

SPLIT = ORDER // 2  # L2 refines the coefficients below this, L3 the rest
MEMORY_FRAMES = 4


def initial_memory() -> Floats:
    """The last four residuals, newest first, before the first frame (4.3)."""
    return np.tile(INITIAL_LSF, (MEMORY_FRAMES, 1))


@step
def spread(residual: Floats, gap: float) -> None:
    """Push apart neighbours that are closer than `gap`."""
    for i in range(1, ORDER):
        overlap = (residual[i - 1] - residual[i] + gap) / 2
        if overlap > 0:
            residual[i - 1] -= overlap
            residual[i] += overlap


@step
def look_up_residual(l1: int, l2: int, l3: int, residual: Floats) -> None:
    """Equation 19, rearranged twice."""
    for i in range(ORDER):
        residual[i] = LSF_STAGE1[l1, i] + LSF_STAGE2[l2 if i < SPLIT else l3, i]
    spread(residual, 0.0012)
    spread(residual, 0.0006)


@step
def predict(predictor: Floats, memory: Floats) -> Vector:
    """The part of equation 20 that comes from earlier frames. `predictor` is (4, 10)."""
    prediction = zeros(ORDER)
    for back in range(MEMORY_FRAMES):
        prediction += load(predictor, back * ORDER, ORDER) * load(memory, back * ORDER, ORDER)
    return prediction


@step
def remember(residual: Floats, memory: Floats) -> None:
    for back in range(MEMORY_FRAMES - 1, 0, -1):
        store(memory, back * ORDER, load(memory, (back - 1) * ORDER, ORDER))
    store(memory, 0, load(residual, 0, ORDER))


@step
def stabilise(lsf: Floats) -> None:
    """Keep the frequencies in order, apart and inside the band (3.2.4)."""
    for i in range(ORDER - 1):
        if lsf[i + 1] < lsf[i]:
            lsf[i], lsf[i + 1] = lsf[i + 1], lsf[i]
    lsf[0] = max(lsf[0], 0.005)
    for i in range(ORDER - 1):
        lsf[i + 1] = max(lsf[i + 1], lsf[i] + 0.0392)
    lsf[ORDER - 1] = min(lsf[ORDER - 1], 3.135)


@step
def interpolate_filters(lsf: Floats, lsp: Floats, filters: Floats) -> None:
    """Write A(z) of both subframes to `filters` (2, TAPS), and move `lsp` on to this frame (3.2.5).

    `lsp` is (2, 10), in the cosine domain. Its second row is the state between frames.
    """
    for i in range(ORDER):
        current = math.cos(lsf[i])
        lsp[0, i] = (lsp[1, i] + current) / 2
        lsp[1, i] = current
    for subframe in range(2):
        _lsp_to_lp(lsp[subframe], filters[subframe])


@step
def _expand(lsp: Floats, parity: int) -> tuple[float, float, float, float, float, float]:
    """The first six coefficients of the symmetric polynomial that has every other LSP as a root."""
    f1 = f2 = f3 = f4 = f5 = 0.0
    for i in range(parity, ORDER, 2):
        b = -2.0 * lsp[i]
        f1, f2, f3, f4, f5 = f1 + b, f2 + b * f1 + 1, f3 + b * f2 + f1, f4 + b * f3 + f2, f5 + b * f4 + f3
    return 1.0, f1, f2, f3, f4, f5


@step
def _lsp_to_lp(lsp: Floats, lp: Floats) -> None:
    """3.2.6."""
    sums, differences = _expand(lsp, 0), _expand(lsp, 1)
    store(lp, 0, zeros(TAPS))
    lp[0] = 1
    for i in range(1, SPLIT + 1):
        symmetric, antisymmetric = sums[i] + sums[i - 1], differences[i] - differences[i - 1]
        lp[i] = (symmetric + antisymmetric) / 2
        lp[ORDER + 1 - i] = (symmetric - antisymmetric) / 2
