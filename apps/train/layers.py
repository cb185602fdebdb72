"""The operations that our nets are written in. A net is one function of them, which PyTorch runs and ONNX records."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from apps.train.archive import Array
from apps.train.lookup import look_up
from nets.graph import GraphWriter
from nets.katago.functions import FUNCTIONS
from nets.tables import LARGEST_ENTRY, TABLE_STEPS, as_bytes

T = TypeVar("T")
Weights = dict[str, Array]
POOLED = 4  # numbers that `pool` gives for each channel
USUAL_SIDE, SIDE_STEP = 14.0, 0.1


class Layers(Protocol[T]):
    """The operations of a net, on maps [N, C, Y, X] and vectors [N, C]. Weights are NAME.weight and NAME.bias."""

    @property
    def names(self) -> Collection[str]: ...
    def convolve(self, name: str, maps: T) -> T: ...
    def dense(self, name: str, vector: T) -> T: ...
    def look_up(self, name: str, features: T) -> T:
        """The sum of the rows that each list of features names. Row 0 pads a list, and stays zero."""

    def pick(self, vector: T, rows: T) -> T: ...
    def pool(self, maps: T) -> T:
        """Each channel's maximum, and its mean times three powers of the board's side."""

    def as_map(self, vector: T) -> T: ...
    def add(self, left: T, right: T) -> T: ...
    def relu(self, values: T) -> T: ...
    def silu(self, values: T) -> T: ...
    def squared_clip(self, values: T) -> T: ...


def drawn(rng: np.random.Generator, name: str, *shape: int, gain: float = 1.0, bias: bool = True) -> Weights:
    """A new dense layer [in, out] or convolution [out, in, y, x]. At a gain of 1 it keeps the scale through a ReLU."""
    outputs = shape[1] if len(shape) == 2 else shape[0]
    weight = rng.normal(0, gain * math.sqrt(2 * outputs / math.prod(shape)), shape).astype(np.float32)
    return {f"{name}.weight": weight} | ({f"{name}.bias": np.zeros(outputs, np.float32)} if bias else {})


def byte_tables(weights: Weights) -> list[str]:
    """The names of the tables that fit in bytes. A fit keeps them so."""
    return [name for name, values in weights.items() if name.endswith(".table") and as_bytes(values) is not None]


class TorchLayers:
    """`Layers` that PyTorch runs and differentiates. The tables in `rounded` are used as they would be in bytes."""

    def __init__(self, weights: Mapping[str, Tensor], rounded: Collection[str] = ()) -> None:
        self._weights, self.names, self.rounded = weights, weights.keys(), rounded
        self.leak = 0.0  # the slope of a ReLU below zero

    def used(self, name: str) -> Tensor:
        """A weight as the net uses it. The gradient passes through the rounding, so small steps add up."""
        weight = self._weights[name]
        if name not in self.rounded:
            return weight
        with torch.no_grad():
            weight.clamp_(-LARGEST_ENTRY, LARGEST_ENTRY)
            change = (weight * TABLE_STEPS).round_().div_(TABLE_STEPS).sub_(weight)
        return weight + change

    def _of(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")

    def convolve(self, name: str, maps: Tensor) -> Tensor:
        weight, bias = self._of(name)
        return functional.conv2d(maps, weight, bias, padding=weight.shape[2] // 2)

    def dense(self, name: str, vector: Tensor) -> Tensor:
        weight, bias = self._of(name)
        return functional.linear(vector.flatten(1), weight.T, bias)

    def look_up(self, name: str, features: Tensor) -> Tensor:
        return look_up(self.used(f"{name}.table"), features)

    def pick(self, vector: Tensor, rows: Tensor) -> Tensor:
        return vector.index_select(0, rows)

    def pool(self, maps: Tensor) -> Tensor:
        mean, side = maps.mean((2, 3)), (math.sqrt(math.prod(maps.shape[2:])) - USUAL_SIDE) * SIDE_STEP
        return torch.cat([functional.max_pool2d(maps, maps.shape[2:]).flatten(1), mean, mean * side, mean * side**2], 1)

    def as_map(self, vector: Tensor) -> Tensor:
        return vector[:, :, None, None]

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def relu(self, values: Tensor) -> Tensor:
        return functional.leaky_relu(values, self.leak)

    def silu(self, values: Tensor) -> Tensor:
        return functional.silu(values)

    def squared_clip(self, values: Tensor) -> Tensor:
        return functional.hardtanh(values, 0, 1).square()


def _axes(*axes: int) -> Array:
    return np.array(axes, np.int64)


class OnnxLayers:
    """`Layers` that record an ONNX graph. For Go it writes only what the Winograd kernels can run.

    A table is stored as int8 if that changes nothing.
    """

    def __init__(self, weights: Weights, first_input: str) -> None:
        self._weights, self.names, self._first_input = weights, weights.keys(), first_input
        self.graph = GraphWriter("net")
        self._add = self.graph.add
        self._bytes = {name: as_bytes(values) for name, values in weights.items() if name.endswith(".table")}
        for name, values in weights.items():
            self.graph.constant(values if (steps := self._bytes.get(name)) is None else steps, name)

    @cached_property
    def _side(self) -> str:
        area = self._add("ReduceProd", self._add("Shape", self._first_input, start=2))
        side = self._add("Sqrt", self._add("Cast", area, to=TensorProto.FLOAT))
        return self._add("Mul", self._add("Sub", side, USUAL_SIDE), SIDE_STEP)

    def convolve(self, name: str, maps: str) -> str:
        window = self._weights[f"{name}.weight"].shape[2]
        parts = (part for part in (f"{name}.weight", f"{name}.bias") if part in self.names)
        return self._add("Conv", maps, *parts, kernel_shape=[window] * 2, pads=[window // 2] * 4)

    def dense(self, name: str, vector: str) -> str:
        product = self._add("MatMul", self._add("Flatten", vector), f"{name}.weight")
        return self.add(product, f"{name}.bias") if f"{name}.bias" in self.names else product

    def look_up(self, name: str, features: str) -> str:
        rows = self._add("Gather", f"{name}.table", features)
        if self._bytes[f"{name}.table"] is not None:
            rows = self._add("Div", self._add("Cast", rows, to=TensorProto.FLOAT), TABLE_STEPS)
        return self._add("ReduceSum", rows, _axes(1), keepdims=0)

    def pick(self, vector: str, rows: str) -> str:
        return self._add("Gather", vector, rows)

    def pool(self, maps: str) -> str:
        most, mean = (self._add(kind, maps, _axes(2, 3), keepdims=0) for kind in ("ReduceMax", "ReduceMean"))
        scaled = self._add("Mul", mean, self._side)
        return self._add("Concat", most, mean, scaled, self._add("Mul", scaled, self._side), axis=1)

    def as_map(self, vector: str) -> str:
        return self._add("Unsqueeze", vector, _axes(2, 3))

    def add(self, left: str, right: str) -> str:
        return self._add("Add", left, right)

    def relu(self, values: str) -> str:
        return self._add("Relu", values)

    def silu(self, values: str) -> str:
        return self.graph.call(FUNCTIONS["Silu"], values)

    def squared_clip(self, values: str) -> str:
        clipped = self._add("Clip", values, 0.0, 1.0)
        return self._add("Mul", clipped, clipped)
