"""The steps of a transformer: norms, rotations and attention, each for one position.

Attention puts a panel of queries along the lanes. The softmax then runs down the rows with no sum across lanes, and
its result is already laid out as the panel of the next product. Keys and values are read where they lie.
"""

import math

import numpy as np

from engine.jit import inlined, kernel, local_copy
from nets.native.lanes import SPAN, WORD, Address, at_least, exp, load, load_one, spread, store, store_one, swap, total
from nets.native.multiply import BLOCK, COLUMNS, PANEL, load_pair, multiply_block, store_pair
from nets.native.step import NORMALISE, ROTATE, Scratch, Step, finish


@kernel
def _normalise(step: Step) -> None:
    """Each run of `window` points is divided by its root mean square."""
    step = local_copy(step)
    for first in range(0, step.height * step.width, step.window):
        start, squares = step.source.address + first * step.source.pitch, spread(0.0)
        for at in range(start, start + step.window * step.breadth, PANEL):
            left, right = load_pair(at)
            squares = squares + (left * left + right * right)
        scale = 1 / math.sqrt(total(squares) / (step.window * step.channels) + step.epsilon)
        for point in range(first, first + step.window):
            for offset in range(0, step.breadth, SPAN):
                finish(step, point, offset, load(step.source.address + point * step.source.pitch + offset) * scale)


@kernel
def _rotate(step: Step) -> None:
    """The factor holds each point's cosines, and then its sines."""
    step = local_copy(step)
    for point in range(step.height * step.width):
        source, turns = step.source.address + point * step.source.pitch, step.factor.address + point * step.factor.pitch
        for offset in range(0, step.breadth, SPAN):
            value, cosines, sines = load(source + offset), load(turns + offset), load(turns + step.breadth + offset)
            finish(step, point, offset, value * cosines + swap(value) * sines)


@inlined
def _transpose(source: Address, source_pitch: int, target: Address, target_pitch: int, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            entry = load_one(source + row * source_pitch + column * WORD)
            store_one(target + column * target_pitch + row * WORD, entry)


@inlined
def _times_panel(rows: Address, pitch: int, pace: int, count: int, words: int, panel: Address, target: Address) -> None:
    """`count` rows, `pitch` apart, each of `words` entries that are `pace` apart. It reads on to a whole block."""
    for top in range(0, count, BLOCK):
        for row, pair in enumerate(multiply_block(False, rows + top * pitch, pitch, pace, words, panel, panel, 0), top):
            store_pair(target + row * PANEL, pair)


@inlined
def _soften(column: Address, rows: int, shares: Address) -> None:
    """One span of a panel's scores becomes weights. `shares` gets what makes them sum to 1."""
    most, sums = load(column), spread(0.0)
    for at in range(column, column + rows * PANEL, PANEL):
        most = at_least(load(at), most)
    for at in range(column, column + rows * PANEL, PANEL):
        weight = exp(load(at) - most)
        sums = sums + weight
        store(at, weight)
    store(shares, spread(1.0) / sums)


@inlined
def _attend_with_head(step: Step, scratch: Scratch, head: int, first: int) -> None:
    """For the panel of queries that starts at the point `first`."""
    points, depth, value_depth = step.height * step.width, step.channels // step.heads, step.window
    count, panel, scores, shares = min(COLUMNS, points - first), scratch.packed, scratch.products, scratch.line
    queries, keys, values, target = step.source, step.factor, step.addend, step.target
    _transpose(queries.address + first * queries.pitch + head * depth * WORD, queries.pitch, panel, PANEL, count, depth)
    _times_panel(keys.address + head * depth * WORD, keys.pitch, WORD, points, depth, panel, scores)
    for half in (0, SPAN):
        _soften(scores + half, points, shares + half)
    _times_panel(values.address + head * value_depth * WORD, WORD, values.pitch, value_depth, points, scores, panel)
    for at in range(panel, panel + value_depth * PANEL, PANEL):
        store_pair(at, (load(at) * load(shares), load(at + SPAN) * load(shares + SPAN)))
    corner = target.address + first * target.pitch + head * value_depth * WORD
    _transpose(panel, PANEL, corner, target.pitch, value_depth, count)


@kernel
def _attend(step: Step, scratch: Scratch) -> None:
    """The source holds the queries, the factor the keys and the addend the values, `window` channels for each head."""
    step, scratch = local_copy(step), local_copy(scratch)
    for head in range(step.heads):
        for first in range(0, step.height * step.width, COLUMNS):
            _attend_with_head(step, scratch, head, first)
    for point in range(step.height * step.width):
        for padding in range(step.heads * step.window * WORD, step.breadth, WORD):
            store_one(step.target.address + point * step.target.pitch + padding, np.float32(0))


@kernel
def run_transformer_step(step: Step, scratch: Scratch) -> None:
    if step.kind == NORMALISE:
        _normalise(step)
    elif step.kind == ROTATE:
        _rotate(step)
    else:
        _attend(step, scratch)
