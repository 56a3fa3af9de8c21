"""The usual estimators of lowest-bit replacement, on G.711 in level order. Each gives the rate."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stegvox.g711.companding import SAMPLE_OF, STEP_OF

ORDER, BLOCK = 16, 400


def weighted_stego(fields):
    """Fridrich and Goljan (2004), with a two-sided linear predictor for each 50 ms."""
    around = sliding_window_view(SAMPLE_OF[fields].astype(float), 2 * ORDER + 1)
    around = around[: len(around) // BLOCK * BLOCK].reshape(-1, BLOCK, 2 * ORDER + 1)
    own, sides = around[..., ORDER, None], around[..., :ORDER] + around[..., :ORDER:-1]
    turned = sides.transpose(0, 2, 1)
    errors = (own - sides @ np.linalg.solve(turned @ sides + np.eye(ORDER), turned @ own))[..., 0]
    fields = fields[ORDER:][: errors.size].reshape(errors.shape)
    # Weighted by a smooth curve through the steps, and not in near silence: either would bias it.
    smooth = np.maximum(np.abs(own[..., 0]), 256) / 23
    weights = smooth**2 / (errors.var(axis=1, keepdims=True) + 64) * (own.std(axis=1) > 64)
    return 2 * (weights * errors / STEP_OF[fields] * (2 * (fields & 1) - 1)).sum() / (weights.sum() + 1e-9)


def sample_pairs(fields):
    """Dumitrescu, Wu and Wang (2003), on neighbouring samples."""
    first, second = fields[:-1], fields[1:]
    apart = first != second
    away = np.count_nonzero(apart & ((first < second) == (second & 1 == 0)))
    towards, paired = np.count_nonzero(apart) - away, np.count_nonzero(first >> 1 == second >> 1)
    return np.roots([paired / 2, 2 * away - len(first), towards - away]).real.min(initial=1)
