"""The arithmetic of a sparse Xiangqi net: a position's value, and the logits of its moves.

docs/developers/inference.md gives the layers, and layout.py how their weights lie in memory.
"""

import math

import numpy as np
import onnx

from engine.games.xiangqi.board import XiangqiBoard
from engine.games.xiangqi.moves import MoveList
from engine.jit import Array, Record, field, inlined, kernel, mix, wide
from nets.native.lanes import CACHE_LINE, WORD, Address, load_one, prefetch
from nets.native.multiply import aligned
from nets.tables import TABLE_STEPS
from nets.xiangqi.attacks import map_attacks
from nets.xiangqi.blocks import (
    BLOCK,
    SHORTS,
    WORDS,
    Block,
    add_floats,
    add_integers,
    add_shorts,
    floats_of,
    high_bytes,
    load_block,
    load_repeated,
    lowest_bit,
    max_floats,
    max_shorts,
    min_floats,
    min_shorts,
    multiply_floats,
    multiply_shorts,
    nonzero_words,
    pair_products,
    shorts_of,
    store_block,
    subtract_shorts,
    to_floats,
    to_shorts,
    total_of_integers,
)
from nets.xiangqi.features import MOST_FEATURES, MOVE_FEATURES, Features, MoveFeatures, describe_board, describe_moves
from nets.xiangqi.layout import (
    BYTE_OFFSET,
    LARGEST_SHORT,
    TRUNK_ONE,
    board_table,
    float_layer,
    move_layers,
    trunk_layer,
)
from nets.xiangqi.trunks import TrunkCache, attach_cache, cache_memory, keep_trunk, prefetch_slot, recall_trunk
from nets.xiangqi.weights import MOST_CHANNELS, checked_weights, widths_of

LEAST_LOG_ERROR, MOST_LOG_ERROR = math.log(1e-3), math.log(2.0)
assert MOST_FEATURES * (TABLE_STEPS - 1) <= LARGEST_SHORT  # so no sum of a position's rows overflows


class NetWorkspace(Record):
    """One worker's space, and the addresses of the weights and of its sums."""

    found: Features = field(Features.layout)
    move_rows: MoveFeatures = field(MoveFeatures.layout)
    cache: TrunkCache = field(TrunkCache.layout)
    channels: int = field(np.int64)  # widened to a multiple of BLOCK
    hidden: int = field(np.int64)
    plan: int = field(np.int64)
    move: int = field(np.int64)  # widened to a multiple of SHORTS
    in_bytes: bool = field(np.bool_)  # the board's table is, and not in floats
    logit_step: float = field(np.float32)
    board_table: Address = field(np.int64)
    hidden_layer: Address = field(np.int64)
    deep_layer: Address = field(np.int64)
    outcome_layer: Address = field(np.int64)  # win, draw, loss, and the logarithm of the error
    plan_layer: Address = field(np.int64)
    context_layer: Address = field(np.int64)
    move_table: Address = field(np.int64)
    policy_weights: Address = field(np.int64)
    trunk: Address = field(np.int64)
    first: Address = field(np.int64)  # layers write to these two in turn
    second: Address = field(np.int64)


@inlined
def _activated_shorts(sums: Block) -> Block:
    clipped = min_shorts(max_shorts(sums, shorts_of(0)), shorts_of(TABLE_STEPS))
    return multiply_shorts(clipped, clipped)  # type: ignore[no-any-return]


@inlined
def _activated_floats(sums: Block) -> Block:
    clipped = min_floats(max_floats(sums, floats_of(0.0)), floats_of(1.0))
    return multiply_floats(multiply_floats(clipped, clipped), floats_of(TRUNK_ONE))  # type: ignore[no-any-return]


@inlined
def _sum_bytes(workspace: NetWorkspace) -> None:
    """Fill the trunk. Rows are added as shorts, and their high bytes apart, which leaves the sums of the low bytes."""
    pitch, found = workspace.channels, workspace.found
    offsets = shorts_of(found.count * BYTE_OFFSET)
    for channel in range(0, pitch, BLOCK):
        both = high = shorts_of(0)
        ahead = BLOCK if channel + BLOCK < pitch else 0
        for index in range(found.count):
            address = workspace.board_table + channel + found.position[index] * pitch
            prefetch(address + ahead)
            prefetch(address + ahead + CACHE_LINE)
            row = load_block(address)
            both, high = add_shorts(both, row), add_shorts(high, high_bytes(row))
        low = subtract_shorts(both, multiply_shorts(high, shorts_of(256)))
        store_block(workspace.trunk + 2 * channel, _activated_shorts(subtract_shorts(low, offsets)))
        store_block(workspace.trunk + 2 * channel + BLOCK, _activated_shorts(subtract_shorts(high, offsets)))


@inlined
def _sum_floats(workspace: NetWorkspace) -> None:
    pitch, found = workspace.channels * WORD, workspace.found
    for channel in range(0, workspace.channels, SHORTS):
        first = second = floats_of(0.0)
        for index in range(found.count):
            row = workspace.board_table + channel * WORD + found.position[index] * pitch
            first, second = add_floats(first, load_block(row)), add_floats(second, load_block(row + BLOCK))
        store_block(workspace.trunk + 2 * channel, to_shorts(_activated_floats(first), _activated_floats(second)))


@kernel
def _fill_trunk(workspace: NetWorkspace) -> None:
    if workspace.in_bytes:
        _sum_bytes(workspace)
    else:
        _sum_floats(workspace)


@kernel
def _from_trunk(workspace: NetWorkspace, layer: Address, outputs: int) -> None:
    """A dense layer and ReLU, into `first`. It skips the pairs of inputs that are zero."""
    for output in range(0, outputs, WORDS):
        total = floats_of(0.0)
        for trunk in range(workspace.trunk, workspace.trunk + 2 * workspace.channels, 2 * BLOCK):
            sums = shorts_of(0)
            pairs = nonzero_words(load_block(trunk)) | nonzero_words(load_block(trunk + BLOCK)) << WORDS
            while pairs:
                pair = lowest_bit(pairs)
                pairs &= pairs - 1
                sums = add_integers(
                    sums, pair_products(load_repeated(trunk + pair * WORD), load_block(layer + pair * BLOCK))
                )
            total = add_floats(total, to_floats(sums))
            layer += 2 * WORDS * BLOCK
        values = add_floats(multiply_floats(total, load_block(layer)), load_block(layer + BLOCK))
        store_block(workspace.first + output * WORD, max_floats(values, floats_of(0.0)))
        layer += 2 * BLOCK


@kernel
def _dense(source: Address, inputs: int, layer: Address, floor: float, target: Address, outputs: int) -> None:
    for output in range(0, outputs, WORDS):
        even, odd = load_block(layer + inputs * BLOCK), floats_of(0.0)  # two sums, so that neither waits for the other
        for at in range(source, source + inputs * WORD, 2 * WORD):
            even = add_floats(even, multiply_floats(load_repeated(at), load_block(layer)))
            odd = add_floats(odd, multiply_floats(load_repeated(at + WORD), load_block(layer + BLOCK)))
            layer += 2 * BLOCK
        store_block(target + output * WORD, max_floats(add_floats(even, odd), floats_of(floor)))
        layer += BLOCK


@inlined
def _fill_floors(workspace: NetWorkspace) -> None:
    """Put the negated context in `first`, as shorts. Past their range, a channel gives the same for every move."""
    _from_trunk(workspace, workspace.plan_layer, workspace.plan)
    lowest, highest = -float(LARGEST_SHORT), floats_of(LARGEST_SHORT)
    _dense(workspace.first, workspace.plan, workspace.context_layer, lowest, workspace.second, workspace.move)
    for channel in range(0, workspace.move, SHORTS):
        at = workspace.second + channel * WORD
        floors = to_shorts(min_floats(load_block(at), highest), min_floats(load_block(at + BLOCK), highest))
        store_block(workspace.first + 2 * channel, floors)


@inlined
def _fill_logits(workspace: NetWorkspace, count: int, logits: Array) -> None:
    """relu(context + rows) is context + max(rows, -context), and what all moves share is left out."""
    pitch, moves = 2 * workspace.move, workspace.move_rows.moves
    for move in range(count):
        logits[move] = 0
    for offset in range(0, pitch, BLOCK):
        floors, weights = load_block(workspace.first + offset), load_block(workspace.policy_weights + offset)
        table = workspace.move_table + offset
        for move in range(count):
            rows = shorts_of(0)
            for index in range(MOVE_FEATURES):
                rows = add_shorts(rows, load_block(table + moves[move, index] * pitch))
            total = total_of_integers(pair_products(max_shorts(rows, floors), weights))
            logits[move] += np.float32(total) * workspace.logit_step


@kernel
def position_value(
    workspace: NetWorkspace, board: XiangqiBoard, legal: MoveList, checked: bool, clock: int
) -> tuple[float, float, float]:
    """The mover's result (win less loss), the chance of a draw, and the standard deviation of the result's error.

    `clock` is in plies, as if the move limit were the usual one.
    """
    key = board.hash ^ mix(clock)
    prefetch_slot(workspace.cache, key)
    describe_board(board, legal, checked, clock, workspace.found)
    _fill_trunk(workspace)
    keep_trunk(workspace.cache, key, workspace.trunk)
    hidden, at = workspace.hidden, workspace.first
    _from_trunk(workspace, workspace.hidden_layer, hidden)
    _dense(workspace.first, hidden, workspace.deep_layer, 0.0, workspace.second, hidden)
    _dense(workspace.second, hidden, workspace.outcome_layer, -math.inf, at, wide(WORDS))
    win, draw, loss = load_one(at), load_one(at + WORD), load_one(at + 2 * WORD)
    top = max(win, draw, loss)
    win, draw, loss = math.exp(win - top), math.exp(draw - top), math.exp(loss - top)
    scale = 1 / (np.float64(win) + draw + loss)
    error = math.exp(min(max(load_one(at + 3 * WORD), LEAST_LOG_ERROR), MOST_LOG_ERROR))
    return (np.float64(win) - loss) * scale, draw * scale, error


@kernel
def move_logits(
    workspace: NetWorkspace, board: XiangqiBoard, legal: MoveList, checked: bool, clock: int, fresh: bool, logits: Array
) -> None:
    """Write the logit of each legal move, less a constant.

    `fresh` says that the workspace's last call was for this position's value.
    """
    if not fresh:
        key = board.hash ^ mix(clock)
        prefetch_slot(workspace.cache, key)
        map_attacks(board, workspace.found.attack_map)
        # A sum of floats depends on the order of its rows, so a recalled one could make a search unrepeatable.
        if not (workspace.in_bytes and recall_trunk(workspace.cache, key, workspace.trunk)):
            describe_board(board, legal, checked, clock, workspace.found)
            _fill_trunk(workspace)
    describe_moves(board, legal, checked, workspace.found, workspace.move_rows)
    _fill_floors(workspace)
    _fill_logits(workspace, legal.count, logits)


class Network:
    """A net's weights, laid out for the kernels. All threads share them."""

    def __init__(self, model: onnx.ModelProto) -> None:
        weights = checked_weights(model)
        self.widths, (arrays, self._logit_step) = widths_of(weights), move_layers(weights)
        arrays |= {
            "board_table": board_table(weights["board.table"]),
            "hidden_layer": trunk_layer(weights, "hidden"),
            "deep_layer": float_layer(weights, "deep"),
            "outcome_layer": float_layer(weights, "wdl", "error"),
            "plan_layer": trunk_layer(weights, "policy_hidden"),
        }
        self._arrays = {name: aligned(values) for name, values in arrays.items()}
        self._cache = cache_memory(2 * arrays["board_table"].shape[1])

    def attach(self, workspace: NetWorkspace) -> object:
        """Point a new workspace at the weights. The result holds its memory, and must be kept as long as it is used."""
        table = self._arrays["board_table"]
        workspace.channels, workspace.in_bytes = table.shape[1], table.dtype == np.uint8
        workspace.hidden, workspace.plan = self.widths.hidden, self.widths.plan
        workspace.move, workspace.logit_step = self._arrays["move_table"].shape[1], self._logit_step
        attach_cache(workspace.cache, self._cache, 2 * table.shape[1])
        own = {name: aligned(np.zeros(MOST_CHANNELS, np.float32)) for name in ("trunk", "first", "second")}
        for name, array in (self._arrays | own).items():
            setattr(workspace, name, array.ctypes.data)
        return self, own
