"""Two operations that dominate training on a CPU, as kernels. On a GPU and in export, PyTorch does them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from stegvox.core.jit import kernel
from stegvox.core.simd import Floats, load, store, total, zeros

ATTENTION_UNITS = 32
_MAX_EXPONENT = 40  # so that a product of two exponentials stays finite


def _has_kernel(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.onnx.is_in_onnx_export()


def sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows].sum(-2)`: the sum of several learned vectors."""
    if _has_kernel(table):
        summed: Tensor = _SumRows.apply(table, rows.flatten(0, -2).contiguous())  # type: ignore[no-untyped-call]
        return summed.reshape(*rows.shape[:-1], -1)
    return functional.embedding(rows, table).sum(dim=-2)


def additive_scores(queries: Tensor, keys: Tensor, weights: Tensor) -> Tensor:
    """(clips, steps, steps): `weights . tanh(query + key)` for every pair of steps."""
    if not _has_kernel(queries):
        return torch.tanh(queries.unsqueeze(2) + keys.unsqueeze(1)) @ weights
    # tanh(q + k) = 1 - 2 / (1 + exp(2q) exp(2k)), which needs no exponential per pair.
    exponentials = [(2 * side.float()).clamp(-_MAX_EXPONENT, _MAX_EXPONENT).exp() for side in (queries, keys)]
    scores: Tensor = weights.sum() - 2 * _ReciprocalSum.apply(*exponentials, weights)  # type: ignore[no-untyped-call]
    return scores


def _arrays(*tensors: Tensor) -> list[NDArray[Any]]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(table, rows)
        return functional.embedding_bag(rows, table.detach(), mode="sum")  # this checks the rows' range

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        table, rows = context.saved_tensors
        table_gradient = torch.zeros_like(table)
        _scatter_rows(*_arrays(gradients[0], rows, table_gradient))
        return table_gradient, None


@kernel
def _scatter_rows(gradient: Floats, rows: NDArray[np.int64], table_gradient: Floats) -> None:
    for item in range(len(rows)):
        for term in range(rows.shape[1]):
            row = rows[item, term]
            for column in range(gradient.shape[1]):
                table_gradient[row, column] += gradient[item, column]


class _ReciprocalSum(torch.autograd.Function):
    """`weights . 1 / (1 + query * key)` for every pair of steps."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(queries, keys, weights)
        scores = queries.new_empty(len(queries), queries.shape[1], keys.shape[1])
        _reciprocal_sum(*_arrays(queries, keys, weights, scores))
        return scores

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        queries, keys, weights = context.saved_tensors
        sums = [torch.zeros(tensor.shape) for tensor in (queries, keys, weights)]
        _reciprocal_sum_gradients(*_arrays(queries, keys, gradients[0], *sums))
        return -weights * sums[0] / queries, -weights * sums[1] / keys, sums[2]


@kernel
def _reciprocal_sum(queries: Floats, keys: Floats, weights: Floats, scores: Floats) -> None:
    weight = load(weights, 0, ATTENTION_UNITS)
    clips, steps, _ = queries.shape
    for clip in range(clips):
        for i in range(steps):
            query = load(queries, (clip * steps + i) * ATTENTION_UNITS, ATTENTION_UNITS)
            for j in range(steps):
                key = load(keys, (clip * steps + j) * ATTENTION_UNITS, ATTENTION_UNITS)
                scores[clip, i, j] = total(weight / (query * key + 1))


@kernel
def _reciprocal_sum_gradients(
    queries: Floats, keys: Floats, gradient: Floats, by_query: Floats, by_key: Floats, by_weight: Floats
) -> None:
    """With r = 1 / (1 + query * key), sum gradient * r (1 - r) by query and by key, and gradient * r."""
    clips, steps, _ = queries.shape
    ones = zeros(ATTENTION_UNITS) + 1
    for clip in range(clips):
        for i in range(steps):
            at_query = (clip * steps + i) * ATTENTION_UNITS
            query = load(queries, at_query, ATTENTION_UNITS)
            query_sum, weight_sum = zeros(ATTENTION_UNITS), zeros(ATTENTION_UNITS)
            for j in range(steps):
                at_key = (clip * steps + j) * ATTENTION_UNITS
                reciprocal = ones / (query * load(keys, at_key, ATTENTION_UNITS) + 1)
                scaled = reciprocal * gradient[clip, i, j]
                slope = scaled * (ones - reciprocal)
                weight_sum += scaled
                query_sum += slope
                store(by_key, at_key, load(by_key, at_key, ATTENTION_UNITS) + slope)
            store(by_query, at_query, query_sum)
            store(by_weight, 0, load(by_weight, 0, ATTENTION_UNITS) + weight_sum)
