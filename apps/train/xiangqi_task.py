"""Xiangqi's net: sums of table rows for the features of a position and of each move, and a few small layers."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from onnx import ModelProto, TensorProto
from torch import Tensor

from apps.train.labelled_games import KEPT_MOVES, SQUARE_OF
from apps.train.layers import Layers, T, Weights, drawn
from apps.train.task import Columns, Declared, Size, TrainingTask, divergence, error_loss, known
from apps.train.xiangqi_rows import RowEncoder, describe_rows
from engine.errors import InputError
from engine.games.xiangqi.board import EMPTY, KING, PAWN
from engine.games.xiangqi.moves import MOST_MOVES
from nets.tables import LARGEST_ENTRY, TABLE_STEPS
from nets.xiangqi.features import AREA, CLOCK, MOST_FEATURES, MOVE_FEATURES, PALACE, VERSION_1_ROWS
from nets.xiangqi.weights import (
    CHANNEL_STEP,
    INPUTS,
    METADATA,
    OUTPUTS,
    Widths,
    checked_weights,
    migrated,
    weight_shapes,
    widths_of,
)

USUAL_CHANNELS = 128
VALUE_WEIGHT = 8.0  # a teacher's score is far less noisy than its choice of move
RESULT_WEIGHT, DRAW_WEIGHT = 0.05, 0.1  # of the rows that know the chance of a draw: those of whole games
ERROR_WEIGHT, LEAST_VARIANCE = 0.02, 1e-4  # of the rows whose value is a score, and not a game's result
FIRST_SUM, FIRST_LOG_ERROR = 38 / TABLE_STEPS, -1.5  # in a new net
NEW_ENTRY = 0.02  # the standard deviation of a table, in the channels that are added to a net
MOST_MEN = [{KING: 1, PAWN: 5, 7: 0}.get(piece & 7, 2) for piece in range(EMPTY)]
TINY = 1e-9


def _binary(wanted: Tensor, chance: Tensor, other: Tensor) -> Tensor:
    return divergence(wanted, (chance + TINY).log()) + divergence(1 - wanted, (other + TINY).log())


def log_softmax_by_row(logits: Tensor, rows: Tensor, count: int) -> Tensor:
    logits = logits - logits.new_zeros(count).scatter_reduce(0, rows, logits.detach(), "amax", include_self=False)[rows]
    return logits - logits.new_zeros(count).index_add(0, rows, logits.exp()).index_select(0, rows).log()


def _weights_of(state: Columns) -> Weights:
    return {name.removeprefix("weights/"): values for name, values in state.items() if name.startswith("weights/")}


def _migrated_state(first: Columns) -> Columns:
    """A checkpoint's arrays, from those of a net of version 1. New weights have no averages of their gradients."""
    state = dict(first)
    for name, values in migrated(_weights_of(first)).items():
        state[f"weights/{name}"] = values
        state.setdefault(f"step/{name}", np.zeros((), np.float32))
        for key in (f"{average}/{name}" for average in ("momentum", "exp_avg", "exp_avg_sq")):
            state[key] = np.zeros_like(values)
            if key in first:
                state[key][: len(first[key])] = first[key]
    return state


def heads(layers: Layers[T], features: T) -> tuple[T, T, T]:
    """The part of the net that sees no moves: the outcome's logits, the log of its error, and the moves' context."""
    trunk = layers.squared_clip(layers.look_up("board", features))
    deep = layers.relu(layers.dense("deep", layers.relu(layers.dense("hidden", trunk))))
    context = layers.dense("context", layers.relu(layers.dense("policy_hidden", trunk)))
    return layers.dense("wdl", deep), layers.dense("error", deep), context


class XiangqiTask(TrainingTask):
    """The training of a Xiangqi net: its policy and value."""

    inputs: ClassVar[Declared] = {
        INPUTS[0]: (TensorProto.INT64, ("N", "F")),
        INPUTS[1]: (TensorProto.INT64, ("M", MOVE_FEATURES)),
        INPUTS[2]: (TensorProto.INT64, ("M",)),
    }
    outputs: ClassVar[Declared] = {
        OUTPUTS[0]: (TensorProto.FLOAT, ("N", 3)),
        OUTPUTS[1]: (TensorProto.FLOAT, ("M", 1)),
        OUTPUTS[2]: (TensorProto.FLOAT, ("N", 1)),
    }
    metadata: ClassVar[Mapping[str, str]] = METADATA
    usual_rows, parts, held_rows = 1024, 1, 20_000

    def columns(self, size: Size) -> Mapping[str, tuple[type, tuple[int, ...]]]:
        return {
            "pieces": (np.int8, (AREA,)),
            "turn": (np.uint8, (2,)),
            "moves": (np.int16, (KEPT_MOVES,)),
            "policy": (np.float16, (KEPT_MOVES,)),
            "value": (np.float32, (2,)),
        }

    def are_sound(self, rows: Columns) -> bool:
        pieces = rows["pieces"]
        counts = np.stack([(pieces == piece).sum(1) for piece in range(EMPTY + 1)], 1)
        kings = (SQUARE_OF[(pieces == 8 * side + KING).argmax(1)] for side in (0, 1))
        crowned = all(np.isin(squares, palace).all() for squares, palace in zip(kings, PALACE, strict=True))
        counted = (counts.sum(1) == AREA).all() and (counts[:, :EMPTY] <= MOST_MEN).all()
        return bool(crowned and counted and counts[:, [KING, 8 + KING]].all() and (rows["turn"][:, 0] < 2).all())

    def new_weights(self, blocks: int | None, channels: int | None, rng: np.random.Generator) -> Weights:
        """Random weights. Tables are zero, so an unseen feature does no harm, except for the ever-present clock."""
        channels = channels or USUAL_CHANNELS
        if blocks or channels % CHANNEL_STEP:
            raise InputError(f"a Xiangqi net has no blocks, and its channels are a multiple of {CHANNEL_STEP}")
        shapes = weight_shapes(Widths(channels))
        weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        weights["board.table"][CLOCK:VERSION_1_ROWS] = FIRST_SUM
        weights["error.bias"][:] = FIRST_LOG_ERROR
        for name in ("hidden", "deep", "wdl", "policy_hidden", "context", "policy"):
            weights |= drawn(rng, name, *shapes[f"{name}.weight"], bias=name != "policy")
        return weights

    def shape_of(self, weights: Weights) -> tuple[None, int]:
        return None, weights["board.table"].shape[1]

    def weights_in(self, model: ModelProto) -> Weights:
        return checked_weights(model)

    def in_bytes(self, weights: Weights) -> Weights:
        """The weights with tables that fit in bytes. A move's channel is scaled down, and the board's are clipped."""
        scale = np.maximum(np.abs(weights["move.table"]).max(0) / LARGEST_ENTRY, 1)
        weights = weights | {name: weights[name] / scale for name in ("move.table", "context.weight", "context.bias")}
        weights["policy.weight"] = weights["policy.weight"] * scale[:, None]
        for name in ("board.table", "move.table"):
            weights[name] = np.rint(weights[name].clip(-LARGEST_ENTRY, LARGEST_ENTRY) * TABLE_STEPS) / TABLE_STEPS
        return weights

    def widened(self, weights: Weights, channels: int, rng: np.random.Generator) -> Weights:
        """The weights with more channels, in bytes. Nothing reads a new channel yet, so the answers hardly change."""
        old = widths_of(weights)
        if channels < old.channels or channels % CHANNEL_STEP:
            raise InputError(f"channels must be a multiple of {CHANNEL_STEP}, and the start net has {old.channels}")
        shapes = weight_shapes(old._replace(channels=channels, move=max(old.move, Widths(channels).move)))
        wider = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        for name in ("board.table", "move.table"):
            used = weights[name].any(1)
            wider[name][used] = rng.normal(0, NEW_ENTRY, (used.sum(), shapes[name][1]))
        wider["board.table"][CLOCK:VERSION_1_ROWS] = FIRST_SUM
        for name, values in weights.items():
            wider[name][tuple(map(slice, values.shape))] = values
        return self.in_bytes(wider)

    def resumed(self, weights: Weights, state: Columns) -> tuple[Weights, Columns]:
        if "weights/deep.weight" not in state:
            state = _migrated_state(state)
        if any(width % CHANNEL_STEP for width in widths_of(_weights_of(state))):
            raise ValueError("the kernels cannot sum rows of such a width")
        shapes = weight_shapes(widths_of(_weights_of(state)))
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}, state

    def net(self, layers: Layers[T], *inputs: T) -> Sequence[T]:
        features, move_features, move_rows = inputs
        wdl, error, context = heads(layers, features)
        moves = layers.relu(layers.add(layers.look_up("move", move_features), layers.pick(context, move_rows)))
        return wdl, layers.dense("policy", moves), error

    def batch(self, size: Size, rows: Columns, rng: np.random.Generator) -> Columns:
        count = len(rows["value"])
        features, move_features = (
            np.zeros((count, MOST_FEATURES), np.int64),
            np.empty((count * MOST_MOVES, MOVE_FEATURES), np.int64),
        )
        move_rows, shares = np.empty(len(move_features), np.int64), np.empty(len(move_features), np.float32)
        given = rows["pieces"], rows["turn"], rows["moves"], rows["policy"].astype(np.float32)
        moves = describe_rows(
            RowEncoder.new(), given, rng.random(count) < 0.5, features, move_features, move_rows, shares
        )
        inputs = features[:, : features.any(0).sum()].copy(), move_features[:moves], move_rows[:moves]
        return dict(zip(INPUTS, inputs, strict=True)) | {"policy": shares[:moves], "value": rows["value"]}

    def losses(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        (win, draw, loss), rows = outputs[0].softmax(1).unbind(1), batch["move_rows"]
        terms = divergence(batch["policy"], log_softmax_by_row(outputs[1].flatten(), rows, len(win)))
        (result, scored), (drawn_share, whole) = known(batch["value"][:, 0]), known(batch["value"][:, 1])
        is_result = whole & (drawn_share == 1 - result.abs())
        weight = VALUE_WEIGHT * scored * torch.where(is_result, RESULT_WEIGHT, 1.0)
        miss = result - (win - loss).detach()
        return {
            "policy": torch.zeros_like(win).index_add(0, rows, terms),
            "value": weight * _binary(((1 + result) / 2).clamp(0, 1), win + draw / 2, loss + draw / 2),
            "draw": DRAW_WEIGHT * whole * _binary(drawn_share.clamp(0, 1), draw, win + loss),
            "error": ERROR_WEIGHT * (scored & ~is_result) * error_loss(miss, outputs[2].flatten(), LEAST_VARIANCE),
        }
