"""A sparse net whose tables are rounded to bytes and summed by the kernels of `tables.py`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from apps.train.layers import TorchLayers
from engine.games.xiangqi.moves import MOST_MOVES
from lab.reinforce.launch import Launcher
from lab.reinforce.rows import Inputs
from lab.reinforce.tables import MOVES_AT_ONCE, WORD_BYTES, ZERO, Bags, Policy
from nets.tables import LARGEST_ENTRY, TABLE_STEPS
from nets.xiangqi.features import MOST_FEATURES, MOVE_FEATURES

UNIT = 1 / TABLE_STEPS


class InputTensors:
    """Room for the inputs of some positions."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.features = torch.zeros(count, MOST_FEATURES, dtype=torch.int16, device=device)
        self.move_features = torch.zeros(count, MOST_MOVES, MOVE_FEATURES, dtype=torch.int16, device=device)
        self.move_counts = torch.zeros(count, dtype=torch.int64, device=device)

    def give_addresses(self, inputs: Inputs) -> None:
        for name, tensor in vars(self).items():
            setattr(inputs, name, tensor.data_ptr())


def _bags(bags: Bags, table: Tensor, features: Tensor, sums: Tensor) -> Bags:
    bags.table, bags.features, bags.sums = table.data_ptr(), features.data_ptr(), sums.data_ptr()
    bags.length, bags.channels, bags.unit = features.shape[-1], sums.shape[1], UNIT
    return bags


class _LookUp(torch.autograd.Function):
    """The sums of rounded rows. The gradient passes straight through the rounding."""

    @staticmethod
    def forward(context: Any, table: Tensor, features: Tensor, packed: Tensor, launch: Launcher) -> Tensor:
        context.features, context.shape, context.launch = features, table.shape, launch
        sums = table.new_empty(len(features), table.shape[1])
        launch("sum_rows", _bags(Bags.new(), packed, features, sums), sums.numel() // WORD_BYTES)
        return sums

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        sums, table = gradients[0].contiguous(), gradients[0].new_zeros(context.shape)
        context.launch("add_gradient", _bags(Bags.new(), table, context.features, sums), sums.numel())
        return table, None, None, None


class RoundedLayers(TorchLayers):
    """`Layers` whose tables are kept within what bytes can hold, and used as rounded."""

    def __init__(self, weights: Mapping[str, Tensor], launch: Launcher) -> None:
        super().__init__(weights)
        self._launch = launch
        self._packed: dict[str, Tensor] = {}
        self.repack()

    @torch.no_grad()
    def repack(self) -> None:
        """Round the tables again, after they have changed."""
        for name in ("board", "move"):
            table = self._weights[f"{name}.table"].clamp_(-LARGEST_ENTRY, LARGEST_ENTRY)
            rounded = torch.add(ZERO + 0.5, table, alpha=TABLE_STEPS).to(torch.uint8)
            self._packed[name] = rounded.view(len(table), WORD_BYTES, -1).transpose(1, 2).contiguous()

    def look_up(self, name: str, features: Tensor) -> Tensor:
        parts = self._weights[f"{name}.table"], features, self._packed[name], self._launch
        sums: Tensor = _LookUp.apply(*parts)  # type: ignore[no-untyped-call]
        return sums

    def add_logits(self, inputs: InputTensors, context: Tensor, logits: Tensor) -> None:
        """The rest of the policy after its context, in one kernel and with no gradient."""
        policy = Policy.new()
        _bags(policy.bags, self._packed["move"], inputs.move_features, context)
        policy.move_counts, policy.logits = inputs.move_counts.data_ptr(), logits.data_ptr()
        policy.weights = self._weights["policy.weight"].data_ptr()
        self._launch("add_logits", policy, context.numel() // WORD_BYTES * MOVES_AT_ONCE)
