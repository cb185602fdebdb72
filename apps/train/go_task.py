"""Go's net: residual convolutions with pooling over the board, under the contract of KataGo's nets.

It has no batch norm, whose statistics would differ between board sizes. A net that began as version 1 keeps that
layout when it is fitted further: ReLUs, which act on the trunk itself, and a narrow head.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from onnx import ModelProto, TensorProto, numpy_helper
from torch import Tensor
from torch.nn import functional

from apps.train.archive import Array
from apps.train.labelled_games import ILLEGAL, OWNER_STEPS, UNOWNED
from apps.train.layers import POOLED, Layers, T, Weights, drawn
from apps.train.task import Columns, Declared, Size, TrainingTask, divergence, error_loss, known
from engine.errors import NetError
from nets.files import WEIGHTS_KEY
from nets.go.contract import GLOBALS, INPUTS, MULTIPLIERS, OUTPUTS, PLANES
from nets.go.planes import HISTORY, LADDERS

USUAL_BLOCKS, USUAL_CHANNELS = 6, 32
LEAST_HEAD_CHANNELS, HEAD_UNITS = 32, 64
STEM, FIRST_STEM = "input", "stem"  # the name of the first layer tells the two layouts apart
NO_RESULT = -8.0  # the first logit for a game without one, which no target asks for
OWNERSHIP_WEIGHT, SCORE_WEIGHT = 4.0, 0.2
SOFT_WEIGHT, SOFT_TEMPERATURE = 3.0, 3.0  # of the loss that teaches the order of the unlikely moves too
ERROR_WEIGHT, LEAST_ERRORS = 0.02, (0.02, 0.3)  # in the result, and in points
FIRST_ERROR_LOGITS = (-2.4, -1.0)  # for errors of 0.15 and of 3 points
SCORE_OUTPUTS = 6  # the mean, the spread, the lead, one that is not used, and the two errors
HIDDEN_HISTORY = 0.03  # the share of rows that are shown without their last moves, as in analysis
METADATA = {WEIGHTS_KEY: "2", "katago.modelVersion": "10", "katago.postProcess.varianceTimeMultiplier": "0"}
FLOAT = TensorProto.FLOAT
MAP = FLOAT, ("N", 1, "Y", "X")


def _numbers(count: int) -> tuple[int, Sequence[int | str]]:
    return FLOAT, ("N", count, 1, 1)


def _blocks(names: Collection[str]) -> int:
    return sum(name.endswith(".second.weight") for name in names)


def _stem(names: Collection[str]) -> str:
    return FIRST_STEM if f"{FIRST_STEM}.weight" in names else STEM


def _turned(maps: Array, symmetry: int) -> Array:
    maps = maps[..., :: -1 if symmetry & 1 else 1, :: -1 if symmetry & 2 else 1]
    return maps.swapaxes(-1, -2) if symmetry & 4 else maps


def _hide_history(planes: Array, rows: Array) -> None:
    planes[rows, HISTORY:LADDERS] = 0
    planes[rows, LADDERS + 1 : LADDERS + 3] = planes[rows, LADDERS : LADDERS + 1]


def _with_errors(arrays: Columns) -> Columns:
    """A net's or a checkpoint's arrays, with the predicted errors that version 1 lacks. They begin as constants."""
    arrays = dict(arrays)
    for name, values in arrays.items():
        if name.rpartition("/")[2] in ("score.weight", "score.bias") and values.shape[-1:] == (4,):
            added = FIRST_ERROR_LOGITS if name in ("score.bias", "weights/score.bias") else (0, 0)
            arrays[name] = np.concatenate([values, np.full((*values.shape[:-1], 2), added, np.float32)], -1)
    return arrays


def _random_weights(blocks: int, wide: int, stem: str, rng: np.random.Generator) -> Weights:
    """Random weights. Those of the global inputs are zero, so that one that no row sets does no harm."""
    head = LEAST_HEAD_CHANNELS if stem == FIRST_STEM else max(wide, LEAST_HEAD_CHANNELS)
    weights = drawn(rng, stem, wide, PLANES, 3, 3) | drawn(rng, "rules", GLOBALS, wide, gain=0, bias=False)
    for block in range(blocks):
        weights |= drawn(rng, f"block{block}.first", wide, wide, 3, 3)
        weights |= drawn(rng, f"block{block}.second", wide, wide, 3, 3, gain=0.3 / math.sqrt(blocks))
        if block % 2 and block < blocks - 1:
            weights |= drawn(rng, f"block{block}.pool", POOLED * wide, wide, gain=0.1, bias=False)
    weights |= drawn(rng, "head", head, wide, 1, 1)
    weights |= drawn(rng, "head.pool", POOLED * wide, head, gain=0.1, bias=False)
    weights |= drawn(rng, "judge", POOLED * head, HEAD_UNITS, gain=0.5)
    weights |= drawn(rng, "judge.rules", GLOBALS, HEAD_UNITS, gain=0, bias=False)
    for name in ("policy", "ownership"):
        weights |= drawn(rng, name, 1, head, 1, 1, gain=0.3)
    for name, outputs in (("pass", 1), ("value", 3), ("score", SCORE_OUTPUTS)):
        weights |= drawn(rng, name, HEAD_UNITS, outputs, gain=0.1)
    weights["value.bias"][2] = NO_RESULT
    weights["score.bias"][4:] = FIRST_ERROR_LOGITS
    return weights


def _soft_policy_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """The policy's loss at a high temperature. It counts only where most moves have a share, as a net's have."""
    soft = shares.clamp(0) ** (1 / SOFT_TEMPERATURE)
    is_dense = 2 * (shares > 0).sum(1) > (shares != ILLEGAL).sum(1)
    return divergence(soft / soft.sum(1, keepdim=True), (logits / SOFT_TEMPERATURE).log_softmax(1)).sum(1) * is_dense


def _errors_loss(value: Tensor, score: Tensor, targets: Tensor) -> Tensor:
    """The loss of the errors that the net predicts of its result and score. A record, with no spread, teaches none."""
    chances, (wanted, mask) = value.softmax(1), known(targets)
    misses = wanted[:, 0] - chances[:, 0] + chances[:, 1], wanted[:, 1] - score[:, 0] * MULTIPLIERS["scoreMean"]
    scales = MULTIPLIERS["shorttermValueError"], MULTIPLIERS["shorttermScoreError"]
    losses = [
        error_loss(miss.detach(), (functional.softplus(logit) * scale + 1e-9).log() / 2, least**2)
        for miss, logit, scale, least in zip(misses, score[:, 4:].unbind(1), scales, LEAST_ERRORS, strict=True)
    ]
    return (losses[0] + losses[1]) * mask[:, :3].all(1)


def _score_loss(score: Tensor, targets: Tensor, area: int) -> Tensor:
    """The losses of the score's mean, spread and lead, in half sides of the board. A rout's errors count less."""
    points = torch.stack([score[:, 0], functional.softplus(score[:, 1]), score[:, 2]], 1) * MULTIPLIERS["scoreMean"]
    wanted, mask = known(targets)
    found, wanted = ((2 * values / math.sqrt(area)).asinh() for values in (points, wanted))
    return (functional.smooth_l1_loss(found, wanted, reduction="none", beta=0.5) * mask).sum(1)


def _ownership_loss(logits: Tensor, owners: Tensor) -> Tensor:
    mine = ((1 + owners / OWNER_STEPS) / 2).clamp(0, 1)
    terms = divergence(mine, functional.logsigmoid(2 * logits)) + divergence(
        1 - mine, functional.logsigmoid(-2 * logits)
    )
    return (terms * (owners != UNOWNED)).mean(1)


class GoTask(TrainingTask):
    """The training of a Go net: its policy, value, score and ownership."""

    inputs: ClassVar[Declared] = {INPUTS[0]: (FLOAT, ("N", PLANES, "Y", "X")), INPUTS[1]: _numbers(GLOBALS)}
    outputs: ClassVar[Declared] = dict(
        zip(OUTPUTS, (MAP, _numbers(1), _numbers(3), _numbers(SCORE_OUTPUTS), MAP), strict=True)
    )
    metadata: ClassVar[Mapping[str, str]] = METADATA
    usual_rows, parts, held_rows, convolves = 64, 4, 1000, True

    def columns(self, size: Size) -> Mapping[str, tuple[type, tuple[int, ...]]]:
        area = math.prod(size)
        return {
            "planes": (np.uint8, (math.ceil(PLANES * area / 8),)),
            "globals": (np.float16, (GLOBALS,)),
            "policy": (np.float16, (area + 1,)),
            "value": (np.float32, (4,)),
            "ownership": (np.int8, (area,)),
        }

    def new_weights(self, blocks: int | None, channels: int | None, rng: np.random.Generator) -> Weights:
        return _random_weights(blocks or USUAL_BLOCKS, channels or USUAL_CHANNELS, STEM, rng)

    def shape_of(self, weights: Weights) -> tuple[int, int]:
        return _blocks(weights), len(weights[f"{_stem(weights)}.bias"])

    def weights_in(self, model: ModelProto) -> Weights:
        try:
            found = _with_errors({tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer})
            wanted = _random_weights(*self.shape_of(found), _stem(found), np.random.default_rng())
            return {name: found[name].reshape(like.shape).astype(np.float32) for name, like in wanted.items()}
        except (KeyError, ValueError, TypeError, IndexError):
            raise NetError("its weights are damaged") from None

    def resumed(self, weights: Weights, state: Columns) -> tuple[Weights, Columns]:
        stem = _stem([name.removeprefix("weights/") for name in state])
        return _random_weights(*self.shape_of(weights), stem, np.random.default_rng()), _with_errors(state)

    def net(self, layers: Layers[T], *inputs: T) -> Sequence[T]:
        def mixed(name: str, pool: str, maps: T) -> T:
            """A convolution, which may be told of the whole board."""
            local = layers.convolve(name, maps)
            if f"{pool}.weight" in layers.names:
                local = layers.add(local, layers.as_map(layers.dense(pool, layers.pool(maps))))
            return activate(local)

        (planes, rules), stem = inputs, _stem(layers.names)
        activate = layers.relu if stem == FIRST_STEM else layers.silu
        shift = layers.as_map(layers.dense("rules", rules))
        active = activate(trunk := layers.add(layers.convolve(stem, planes), shift))
        for block in range(_blocks(layers.names)):
            inner = mixed(f"block{block}.first", f"block{block}.pool", active)
            trunk = layers.add(layers.convolve(f"block{block}.second", inner), active if stem == FIRST_STEM else trunk)
            active = activate(trunk)
        head = mixed("head", "head.pool", active)
        judge = activate(layers.add(layers.dense("judge", layers.pool(head)), layers.dense("judge.rules", rules)))
        numbers = [layers.as_map(layers.dense(name, judge)) for name in ("pass", "value", "score")]
        return layers.convolve("policy", head), *numbers, layers.convolve("ownership", head)

    def batch(self, size: Size, rows: Columns, rng: np.random.Generator) -> Columns:
        (width, height), count, symmetry = size, len(rows["value"]), int(rng.integers(8))

        def turned(flat: Array) -> Array:
            return _turned(flat.reshape(count, height, width), symmetry).reshape(count, -1)

        planes = np.unpackbits(rows["planes"], axis=1, count=PLANES * width * height)
        planes, has_passes = planes.reshape(count, PLANES, height, width), rows["globals"][:, :5].any(1)
        _hide_history(planes, np.flatnonzero((rng.random(count) < HIDDEN_HISTORY) & ~has_passes))
        planes = _turned(planes, symmetry)
        return {
            INPUTS[0]: planes.transpose(0, 2, 3, 1).astype(np.float32, order="C").transpose(0, 3, 1, 2),
            INPUTS[1]: rows["globals"].astype(np.float32),
            "policy": np.hstack([turned(rows["policy"][:, :-1]), rows["policy"][:, -1:]], dtype=np.float32),
            "value": rows["value"],
            "ownership": turned(rows["ownership"]).astype(np.float32),
        }

    def losses(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        policy, passing, value, score, ownership = (output.flatten(1) for output in outputs)
        logits = torch.cat([policy, passing], 1).masked_fill(batch["policy"] == ILLEGAL, -1e4)
        result, mask = known(batch["value"][:, 0])
        chances = torch.stack([(1 + result) / 2, (1 - result) / 2, 0 * result], 1).clamp(0, 1)
        return {
            "policy": divergence(batch["policy"].clamp(0), logits.log_softmax(1)).sum(1),
            "soft policy": SOFT_WEIGHT * _soft_policy_loss(logits, batch["policy"]),
            "value": divergence(chances, value.log_softmax(1)).sum(1) * mask,
            "score": SCORE_WEIGHT * _score_loss(score, batch["value"][:, 1:], policy.shape[1]),
            "ownership": OWNERSHIP_WEIGHT * _ownership_loss(ownership, batch["ownership"]),
            "error": ERROR_WEIGHT * _errors_loss(value, score, batch["value"]),
        }
