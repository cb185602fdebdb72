"""A sparse net's weights as the kernels want them: in whole blocks, and as integers where that is quicker."""

from collections.abc import Mapping

import numpy as np

from engine.jit import Array
from nets.tables import TABLE_STEPS, as_bytes
from nets.xiangqi.blocks import BLOCK, SHORTS, WORDS
from nets.xiangqi.features import MOVE_FEATURES

TRUNK_ONE = TABLE_STEPS**2  # the trunk is shorts, and this stands for 1
BYTE_OFFSET = 128  # added to a table's bytes, so that none is negative
LARGEST_SHORT, LARGEST_INTEGER = 2**15 - 1, 2**31 - 1
TINY = 1e-12  # a smaller weight is as good as zero


def _widened(values: Array, step: int) -> Array:
    """An array with zeros added, so that its last axis is a multiple of `step`."""
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % step)])


def _in_shorts(weights: Array, least_input: int, most_input: int) -> tuple[Array, Array]:
    """Weights [in, out] as shorts, and each column's scale. No sum over a BLOCK of inputs can pass 32 bits.

    The kernels add those sums as floats, so a wide layer is rounded as finely as a narrow one.
    """
    blocks = _widened(weights.T.astype(np.float64), BLOCK).reshape(weights.shape[1], -1, BLOCK)
    ends = np.multiply.outer([least_input, most_input], blocks)
    reach = np.maximum(ends.max(0).sum(-1), -ends.min(0).sum(-1)).max(1)
    room = LARGEST_INTEGER - BLOCK * most_input / 2  # rounding may add a half to each weight
    scales = np.minimum(LARGEST_SHORT / (np.abs(weights).max(0).astype(np.float64) + TINY), room / (reach + TINY))
    return np.rint(weights * scales).astype(np.int16), scales


def board_table(table: Array) -> Array:
    """The board's table as floats, or if it fits as bytes: a block's first 64 channels in the shorts' low bytes."""
    if (steps := as_bytes(table)) is None:
        return _widened(table, BLOCK)
    offset = _widened(steps, BLOCK).view(np.uint8) ^ np.uint8(BYTE_OFFSET)
    return offset.reshape(len(table), -1, 2, SHORTS).swapaxes(2, 3).reshape(len(table), -1)


def trunk_layer(weights: Mapping[str, Array], name: str) -> Array:
    """A layer from the trunk. Each 32 outputs have a block of shorts for each two inputs, then scales and biases."""
    shorts, scales = _in_shorts(weights[f"{name}.weight"], 0, TRUNK_ONE)
    parts = len(scales) // WORDS
    pairs = _widened(shorts.T, BLOCK).reshape(parts, WORDS, -1, 2).swapaxes(1, 2).reshape(parts, -1)
    floats = (
        values.astype(np.float32).reshape(parts, WORDS) for values in (1 / scales / TRUNK_ONE, weights[f"{name}.bias"])
    )
    return np.hstack([pairs, *(values.view(np.int16) for values in floats)])


def float_layer(weights: Mapping[str, Array], *names: str, step: int = WORDS) -> Array:
    """Layers side by side. Each 32 outputs have a block for each input, and then one of biases."""
    matrix = _widened(np.hstack([np.vstack([weights[f"{n}.weight"], weights[f"{n}.bias"]]) for n in names]), step)
    return matrix.reshape(len(matrix), -1, WORDS).swapaxes(0, 1)


def move_layers(weights: Mapping[str, Array]) -> tuple[dict[str, Array], float]:
    """The policy's last layers, and what an integer of their result stands for.

    The moves' table is shorts, each channel on a scale at which no move's sum can overflow. The context is negated, and
    on the same scales.
    """
    table = weights["move.table"]
    scales = (LARGEST_SHORT // MOVE_FEATURES) / np.abs(table).max(0).clip(0.5)
    context = {name: weights[name] * -scales for name in ("context.weight", "context.bias")}
    shorts, (scale,) = _in_shorts(weights["policy.weight"] / scales[:, None], -LARGEST_SHORT, LARGEST_SHORT)
    arrays = {
        "context_layer": float_layer(context, "context", step=SHORTS),
        "move_table": _widened(np.rint(table * scales).astype(np.int16), SHORTS),
        "policy_weights": _widened(shorts.ravel(), SHORTS),
    }
    return arrays, float(1 / scale)
