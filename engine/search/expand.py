"""Expansion: a leaf's moves, restricted and sorted by prior, become its node's edges."""

import math

import numpy as np

from engine.jit import Array, Record, field, inlined, kernel, wide
from engine.search.leaf import CHANCE, MAX_MOVES, Leaf
from engine.search.node import ERROR_UNIT, NONE, Chunks, Node, Nodes, find_child
from engine.search.pool import Stock, set_edges

USUAL_PURITY = 0.25  # the sum of the squares of a node's priors, which is 1 less their Gini impurity
USUAL_ERROR = 0.15


class Expansion(Record):
    """What `expand` needs besides the tree. The first fields are those of the game's `SearchParameters`."""

    root_temperature: float = field(np.float64)
    temperature: float = field(np.float64)
    purity_weight: float = field(np.float64)
    error_power: float = field(np.float64)

    sorts: bool = field(np.bool_)  # whether priors decide the order of moves
    width: int = field(np.int64)  # the most moves kept below the root
    moves: Array = field(np.int16, MAX_MOVES)  # working space for sorting
    priors: Array = field(np.float32, MAX_MOVES)


@kernel
def _drop_closed_moves(leaf: Leaf, closed_until: Array) -> None:
    """Apply the user's restrictions, unless they leave no move. `closed_until` [player, move] is a depth."""
    kept = 0
    for index in range(leaf.count):
        if closed_until[leaf.player, leaf.moves[index]] <= leaf.depth:
            leaf.moves[kept], leaf.priors[kept] = leaf.moves[index], leaf.priors[index]
            kept += 1
    if kept > 0:
        leaf.count = kept


@kernel
def _count_above(priors: Array, count: int, floor: float) -> int:
    above = np.int32(0)
    for index in range(count):
        above = np.int32(above + (priors[index] > np.float32(floor)))
    return int(above)


@kernel
def _keep_best(expansion: Expansion, leaf: Leaf, width: int) -> None:
    """Sort the moves by prior, keeping `width` at most. Ranks are counted, which needs no branch and vectorises."""
    count = wide(leaf.count)
    floor = 1 / 64 if count > width else -1.0
    while floor > 0 and _count_above(leaf.priors, count, floor) < width:
        floor = floor / 2 if floor > 1e-7 else -1.0
    kept = wide(0)
    for index in range(count):
        expansion.moves[kept], expansion.priors[kept] = leaf.moves[index], leaf.priors[index]
        kept += leaf.priors[index] > floor
    for index in range(kept):
        leaf.priors[index] = -1
    for index in range(kept):
        place = _count_above(expansion.priors, kept, expansion.priors[index])
        while leaf.priors[place] >= 0:  # equal priors keep their order
            place += 1
        leaf.moves[place], leaf.priors[place] = expansion.moves[index], expansion.priors[index]
    leaf.count = min(kept, width)


@kernel
def _exploration_factor(expansion: Expansion, node: Node, leaf: Leaf) -> float:
    """Exploration is greater where the policy is surer, and where the evaluator doubts its own value."""
    factor = 1.0
    if expansion.purity_weight != 0:
        purity = np.float32(0)
        for index in range(leaf.count):
            purity += leaf.priors[index] * leaf.priors[index]
        factor += expansion.purity_weight * (float(purity) - USUAL_PURITY)
    if expansion.error_power != 0 and node.error > 0:
        factor *= math.pow(node.error * (ERROR_UNIT / USUAL_ERROR), expansion.error_power)
    return factor


@kernel
def _drop_tried_moves(nodes: Nodes, leaf: Leaf, renews_priors: bool) -> None:
    node, kept = nodes[leaf.node], 0
    for index in range(leaf.count):
        child = find_child(nodes, wide(leaf.node), wide(leaf.moves[index]))
        if child == NONE:
            leaf.moves[kept], leaf.priors[kept] = leaf.moves[index], leaf.priors[index]
            kept += 1
        elif renews_priors:
            node.tried += leaf.priors[index] - nodes[child].prior
            nodes[child].prior = leaf.priors[index]
    leaf.count = kept


@inlined
def heat(leaf: Leaf, temperature: float) -> None:
    """Put a player's priors at a temperature. The odds of a chance node stay as they are."""
    if temperature == 1 or leaf.player == CHANCE:
        return
    total = 0.0
    for index in range(leaf.count):
        leaf.priors[index] = math.pow(leaf.priors[index], 1 / temperature)
        total += leaf.priors[index]
    for index in range(leaf.count):
        leaf.priors[index] /= total


@kernel
def expand(expansion: Expansion, stock: Stock, nodes: Nodes, chunks: Chunks, closed_until: Array, leaf: Leaf) -> None:
    """Give the leaf's node its edges, out of a stock with room. A reused root keeps the children that it has."""
    node = nodes[leaf.node]
    node.exploration = _exploration_factor(expansion, node, leaf)
    if closed_until.size > 0:
        _drop_closed_moves(leaf, closed_until)
    if node.child != NONE:
        is_heated = expansion.root_temperature != 1 or expansion.temperature != 1
        _drop_tried_moves(nodes, leaf, leaf.depth == 0 and is_heated)
    if expansion.sorts:
        _keep_best(expansion, leaf, wide(leaf.count) if leaf.depth == 0 else expansion.width)
    set_edges(stock, chunks, node, leaf.moves, leaf.priors, wide(leaf.count))
