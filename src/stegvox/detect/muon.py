"""Muon (Jordan et al., 2024): momentum, with each weight matrix's step made nearly orthogonal.

In pretraining, a clip's sound gives a few directions far louder gradients than its hidden bits give the rest.
Levelling the directions about halves the time to learn the faint ones.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAM_SIZE = 0.2  # of a typical Adam step, in learning rates, so that one rate suits both


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Any], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                direction = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                size = group["lr"] * _ADAM_SIZE * max(direction.shape) ** 0.5
                weight.detach().mul_(1 - group["lr"] * group["weight_decay"])
                weight.detach().sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (a, b, c), matrix = _NEWTON_SCHULZ, matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
