"""What fitting needs to know of a game: its net, how rows become inputs, and the losses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from onnx import ModelProto
from torch import Tensor

from apps.train.archive import Array
from apps.train.layers import Layers, T, Weights
from engine.errors import InputError

Declared = Mapping[str, tuple[int, Sequence[int | str]]]  # each tensor's ONNX type and shape
Size = tuple[int, int]
Columns = dict[str, Array]


class TrainingTask(ABC):
    """One game's net, its inputs and its losses."""

    inputs: ClassVar[Declared]
    outputs: ClassVar[Declared]
    metadata: ClassVar[Mapping[str, str]]  # for the net's metadata
    usual_rows: ClassVar[int]  # in a step
    parts: ClassVar[int]  # of a step, each on one size of board
    convolves: ClassVar[bool] = False  # and so is quicker in bfloat16, where the processor has it
    held_rows: ClassVar[int]  # that the loss is measured on

    @abstractmethod
    def columns(self, size: Size) -> Mapping[str, tuple[type, tuple[int, ...]]]:
        """The type and shape of each part of a shard's row."""

    def are_sound(self, rows: Columns) -> bool:
        """Whether kernels can be trusted with these rows."""
        return True

    @abstractmethod
    def new_weights(self, blocks: int | None, channels: int | None, rng: np.random.Generator) -> Weights: ...
    @abstractmethod
    def shape_of(self, weights: Weights) -> tuple[int | None, int]:
        """The blocks and channels of a net with these weights."""

    @abstractmethod
    def weights_in(self, model: ModelProto) -> Weights:
        """The weights of a net that the trainer wrote."""

    def widened(self, weights: Weights, channels: int, rng: np.random.Generator) -> Weights:
        """A start net's weights, with this many channels."""
        raise InputError("the channels are those of the start net")

    @abstractmethod
    def resumed(self, weights: Weights, state: Columns) -> tuple[Weights, Columns]:
        """Weights of the shapes that a checkpoint's fit has, and its arrays as this release names and shapes them."""

    @abstractmethod
    def net(self, layers: Layers[T], *inputs: T) -> Sequence[T]: ...
    @abstractmethod
    def batch(self, size: Size, rows: Columns, rng: np.random.Generator) -> Columns:
        """The inputs under their names, and the targets, turned by a random symmetry."""

    @abstractmethod
    def losses(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The losses by name, each [row], weighted, and 0 for a perfect answer. One is `policy`."""


def divergence(targets: Tensor, logs: Tensor) -> Tensor:
    """The terms of the Kullback-Leibler divergence, from the logarithms of the net's probabilities."""
    return targets.xlogy(targets) - targets * logs


def known(targets: Tensor) -> tuple[Tensor, Tensor]:
    """The targets with 0 for each that is unknown, and a mask of the others."""
    return targets.nan_to_num(), ~targets.isnan()


def error_loss(miss: Tensor, log_error: Tensor, least_variance: float) -> Tensor:
    """The negative log-likelihood of a miss under a normal distribution, less the least that it could be."""
    log_ratio = (miss.square() + least_variance).log() - 2 * log_error
    return (log_ratio.exp() - log_ratio - 1) / 2
