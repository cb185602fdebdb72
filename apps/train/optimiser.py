"""Changing the weights: Muon for the hidden matrices, and Adam for tables, biases and the last layers."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from apps.train.recipe import DECAY

USUAL_RATE = 4e-3
WARM_UP, PLATEAU = 0.02, 0.3  # shares of the steps; after the second the rate falls straight to zero
FIRST_LEAK, LEAKY = 0.1, 0.8  # the second is a share of the steps
MOMENTUM, MOST_NORM = 0.95, 5.0
NARROWEST = 16  # a matrix with a shorter side is left to Adam
QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients for Newton-Schulz
ADAM_SIZE = 0.2  # the usual root mean square of Adam's update, which Muon's is scaled to


def _orthogonal(matrix: Tensor) -> Tensor:
    """A matrix with its singular values brought near 1. PyTorch's Muon needs bfloat16, which most CPUs emulate."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix, (linear, cubic, quintic) = matrix / (matrix.norm() + 1e-12), QUINTIC
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def rate_at(step: int, steps: int) -> float:
    return USUAL_RATE * min(1, (step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - PLATEAU))


def leak_at(step: int, steps: int) -> float:
    """The slope of a ReLU below zero at this step.

    Muon's steps keep their size as a gradient fades, so a unit that turns off is pushed on until it is dead.
    While the ReLUs leak, a gradient brings it back.
    """
    return FIRST_LEAK * max(0, 1 - step / (LEAKY * steps))


def _is_hidden(name: str, weight: Tensor) -> bool:
    return name.endswith(".weight") and min(weight.flatten(1).shape) >= NARROWEST


class Optimiser:
    """The running averages of the gradients, and the steps that they give."""

    def __init__(self, weights: Mapping[str, Tensor], board_decay: float = DECAY) -> None:
        self._weights = weights
        self._hidden = {name: weight for name, weight in weights.items() if _is_hidden(name, weight)}
        others = {name: weight for name, weight in weights.items() if name not in self._hidden}
        board = [weight for name, weight in others.items() if name == "board.table"]
        rest = [weight for name, weight in others.items() if name != "board.table"]
        groups: list[dict[str, Any]] = [{"params": board, "weight_decay": board_decay}, {"params": rest}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=DECAY, fused=True)
        self.state = {f"momentum/{name}": torch.zeros_like(weight) for name, weight in self._hidden.items()}
        for name, weight in others.items():
            own = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
            self._adam.state[weight] = own = own | {"step": weight.new_zeros(())}
            self.state |= {f"{part}/{name}": values for part, values in own.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        torch.nn.utils.clip_grad_norm_(self._weights.values(), MOST_NORM)
        for group in self._adam.param_groups:
            group["lr"] = rate
        self._adam.step()
        for name, weight in self._hidden.items():
            assert weight.grad is not None
            momentum = self.state[f"momentum/{name}"].lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonal(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            size = ADAM_SIZE * math.sqrt(max(update.shape))
            weight.mul_(1 - rate * DECAY).sub_(update.reshape(weight.shape), alpha=rate * size)
        for weight in self._weights.values():
            weight.grad = None
