"""Quantisation of the line spectral frequencies (3.2.4)."""

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, argmin, load, store, total
from stegvox.g729.frames import L0, L1, L2, L3
from stegvox.g729.lsf import SPLIT, initial_memory, look_up_residual, predict, remember, stabilise
from stegvox.g729.restriction import BARRED, FREE, LSF_SEARCHES, SWITCH_SEARCH, WANTED_LABEL, Choices, Limits
from stegvox.g729.tables import LSF_PREDICTOR, LSF_RESIDUAL_WEIGHT, LSF_STAGE1, LSF_STAGE2, ORDER

_STAGE1_COLUMNS = np.ascontiguousarray(LSF_STAGE1.T)
_STAGE2_COLUMNS = np.ascontiguousarray(LSF_STAGE2.T)
_STAGE1_SIZE, _STAGE2_SIZE = len(LSF_STAGE1), len(LSF_STAGE2)
# One table of all 192 codewords, each as ten coefficients, and where each field's codewords start in it.
_IS_LOWER = np.arange(ORDER) < SPLIT
CODEWORDS = np.concatenate([LSF_STAGE1, LSF_STAGE2 * _IS_LOWER, LSF_STAGE2 * ~_IS_LOWER])
STARTS = (0, 128, 160, 192)


def error_weights(lsf: Floats) -> Floats:
    """How much each coefficient's error counts: more where its neighbours are close (equation 22)."""
    bounded = np.empty((len(lsf), ORDER + 2), np.float32)
    bounded[:, 0], bounded[:, 1:-1], bounded[:, -1] = 0.04 * np.pi, lsf, 0.92 * np.pi
    weights: Floats = 10 * np.minimum(bounded[:, 2:] - bounded[:, :-2] - 1, 0) ** 2 + 1
    weights[:, 4:6] *= 1.2
    return weights


def quantise_lsf(lsf: Floats, weights: Floats, limits: Limits, fields: Fields) -> Floats:
    """Write L0 to L3 of `fields`, and return the frequencies that a decoder will get from them."""
    quantised = np.empty_like(lsf)
    scratch = np.empty((3, ORDER), np.float32)
    _quantise(lsf, weights, *limits, fields, quantised, initial_memory(), scratch)
    return quantised


@kernel
def _quantise(
    lsf: Floats,
    weights: Floats,
    penalties: Floats,
    choices: Choices,
    labels: Choices,
    fields: Fields,
    quantised: Floats,
    memory: Floats,
    scratch: Floats,
) -> None:
    target, residuals = scratch[0], scratch[1:]
    for frame in range(len(lsf)):
        rows, indices = choices[frame, LSF_SEARCHES:], fields[frame]
        label = choices[frame, WANTED_LABEL]
        wanted, least_error = load(lsf[frame], 0, ORDER), np.float32(0)
        for switch in range(2):
            prediction, scale = (
                predict(LSF_PREDICTOR[switch], memory),
                load(LSF_RESIDUAL_WEIGHT[switch], 0, ORDER),
            )
            store(target, 0, (wanted - prediction) / scale)
            l1 = _search_first_stage(target, penalties[rows[0]])
            l2 = _search_second_stage(target, l1, weights[frame], 0, penalties[rows[1]])
            l3 = _search_second_stage(target, l1, weights[frame], SPLIT, penalties[rows[2]])
            if label != FREE:
                l1, l2, l3 = _relabel(target, l1, l2, l3, weights[frame], labels, label)
            look_up_residual(l1, l2, l3, residuals[switch])
            result = prediction + load(residuals[switch], 0, ORDER) * scale
            error = total((result - wanted) * (result - wanted) * load(weights[frame], 0, ORDER))
            error += penalties[choices[frame, SWITCH_SEARCH], switch]
            if switch == 0 or error < least_error:
                least_error = error
                indices[L0], indices[L1], indices[L2], indices[L3] = switch, l1, l2, l3
                store(quantised[frame], 0, result)
        remember(residuals[indices[L0]], memory)
        stabilise(quantised[frame])


@step
def _relabel(
    target: Floats, l1: int, l2: int, l3: int, weights: Floats, labels: Choices, wanted: int
) -> tuple[int, int, int]:
    """The indices, with one changed if their label is not the `wanted` one."""
    rows = (l1, STARTS[1] + l2, STARTS[2] + l3)
    wrong = labels[rows[0]] ^ labels[rows[1]] ^ labels[rows[2]] ^ wanted
    if wrong == 0:
        return l1, l2, l3
    error = load(target, 0, ORDER) - codeword(rows[0]) - codeword(rows[1]) - codeword(rows[2])
    best, least = rows[0], BARRED
    for field in range(3):
        for row in range(STARTS[field], STARTS[field + 1]):
            if labels[row] == labels[rows[field]] ^ wrong:
                difference = error + codeword(rows[field]) - codeword(row)
                cost = total(difference * difference * load(weights, 0, ORDER))
                if cost < least:
                    best, least = row, cost
    if best < STARTS[1]:
        return best, l2, l3
    return (l1, best - STARTS[1], l3) if best < STARTS[2] else (l1, l2, best - STARTS[2])


@step
def codeword(row: int) -> Vector:
    return load(CODEWORDS, row * ORDER, ORDER)


@step
def _search_first_stage(target: Floats, penalty: Floats) -> int:
    error = load(penalty, 0, _STAGE1_SIZE)
    for i in range(ORDER):
        difference = load(_STAGE1_COLUMNS[i], 0, _STAGE1_SIZE) - target[i]
        error += difference * difference
    return argmin(error)


@step
def _search_second_stage(target: Floats, l1: int, weights: Floats, start: int, penalty: Floats) -> int:
    error = load(penalty, 0, _STAGE2_SIZE)
    for i in range(start, start + SPLIT):
        difference = load(_STAGE2_COLUMNS[i], 0, _STAGE2_SIZE) - (target[i] - LSF_STAGE1[l1, i])
        error += difference * difference * weights[i]
    return argmin(error)
