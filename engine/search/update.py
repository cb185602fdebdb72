"""Applying: expand evaluated leaves and back their values up."""

import math

import numpy as np

from engine.jit import Array, Record, Records, clear_record, copy_record, field, inlined, kernel, wide
from engine.search.backup import Rule, learn
from engine.search.bias import NO_PATTERN, Biases, expected_error, note_error
from engine.search.expand import Expansion, expand, heat
from engine.search.leaf import MAP_SIZE, Leaf, Outcome
from engine.search.node import NONE, Chunks, Node, Nodes
from engine.search.pool import Pool, Stock, make_room
from engine.search.proof import proof_of, prove
from engine.search.refund import refund

# Two curves value the score: a wide one about zero, and a narrow one about the score that the tree began with.
WIDE_WEIGHT, WIDE_SCALE = 0.1, 2.0
NARROW_WEIGHT, NARROW_SCALE = 0.3, 0.75
ROOT_MAP = 0


class Learning(Record):
    """What `apply` needs besides the tree: the backup rule, the worth of a score, and working space."""

    rule: Rule = field(Rule.layout)
    has_score: bool = field(np.bool_)
    score_scale: float = field(np.float64)  # a margin that matters
    score_centre: float = field(np.float64)  # fixed for the life of a tree, since values cannot be recomputed
    centred: bool = field(np.bool_)  # if not, a new root's own score becomes the centre
    score_weight: float = field(np.float64)
    bias_share: float = field(np.float64)
    biases: Biases = field(Biases.layout)
    expand_after: int = field(np.int64)  # the visits that a node needs before it gets edges
    maps_used: int = field(np.int64)
    table_hits: int = field(np.int64)  # leaves that were looked up, since the root was set
    seen: Outcome = field(Outcome.layout)  # working space: a leaf's outcome on its way up


class OwnershipMap(Record):
    """The mean ownership of the leaves under a node."""

    leaves: int = field(np.int64)
    points: int = field(np.int64)
    ownership: Array = field(np.float32, MAP_SIZE)
    squares: Array = field(np.float32, MAP_SIZE)  # the mean of its square


@kernel
def _score_value(score: float, spread: float, scale: float) -> float:
    """The mean of an arctangent over a normal distribution of scores, by three-point Gauss-Hermite quadrature."""
    step = math.sqrt(3) * spread
    total = math.atan((score - step) / scale) + 4 * math.atan(score / scale) + math.atan((score + step) / scale)
    return total / (3 * math.pi)


@kernel
def utility(learning: Learning, outcome: Outcome) -> float:
    if not learning.has_score:
        return outcome.result
    scale = learning.score_scale
    wide = _score_value(outcome.score, outcome.spread, WIDE_SCALE * scale)
    narrow = _score_value(outcome.score - learning.score_centre, outcome.spread, NARROW_SCALE * scale)
    return outcome.result + learning.score_weight * (WIDE_WEIGHT * wide + NARROW_WEIGHT * narrow)


@kernel
def _update_outcome(node: Node, seen: Outcome) -> None:
    """Move the node's reported outcome toward `seen`, at the rate at which its value has just moved."""
    outcome, rate = node.outcome, node.estimate.rate
    outcome.result += rate * (seen.result - outcome.result)
    outcome.draw += rate * (seen.draw - outcome.draw)
    outcome.score += rate * (seen.score - outcome.score)
    outcome.spread += rate * (seen.spread - outcome.spread)
    outcome.lead += rate * (seen.lead - outcome.lead)


@kernel
def _add_to_map(mean: OwnershipMap, leaf: Leaf) -> None:
    mean.leaves += 1
    mean.points = leaf.mapped
    share = np.float32(1 / mean.leaves)
    for point in range(leaf.mapped):
        owner = leaf.ownership[point]
        mean.ownership[point] += share * (owner - mean.ownership[point])
        mean.squares[point] += share * (owner * owner - mean.squares[point])


@inlined
def learn_value(learning: Learning, node: Node, value: float) -> None:
    """Count a visit of the node, whose leaf had this utility."""
    estimate = node.estimate
    if node.pattern != NO_PATTERN and estimate.visits > 0:
        note_error(learning.biases, wide(node.pattern), value - node.first, estimate.visits)
    before = estimate.value
    learn(estimate, learning.rule, value)
    node.variance += ((value - before) * (value - estimate.value) - node.variance) / estimate.visits
    node.unsettled = (1 - estimate.rate) ** 2 * node.unsettled + estimate.rate**2


@kernel
def _leaf_value(learning: Learning, node: Node, leaf: Leaf) -> float:
    node.first = value = utility(learning, leaf.outcome)
    if learning.bias_share == 0 or node.terminal or node.estimate.visits > 0:
        return value
    node.pattern = leaf.pattern
    return value + learning.bias_share * expected_error(learning.biases, wide(leaf.pattern))


@kernel
def _back_up(learning: Learning, pool: Pool, nodes: Nodes, maps: Records[OwnershipMap], leaf: Leaf) -> None:
    value = _leaf_value(learning, nodes[leaf.node], leaf)
    copy_record(learning.seen, leaf.outcome)
    index = leaf.node
    while index != NONE:
        node = nodes[index]
        node.pending -= 1
        learn_value(learning, node, value)
        _update_outcome(node, learning.seen)
        if leaf.mapped > 0 and node.parent == pool.root:
            if node.map == NONE:
                learning.maps_used += 1
                node.map = learning.maps_used
                clear_record(maps[node.map])
            _add_to_map(maps[node.map], leaf)
        if learning.rule.refund and node.parent != NONE:
            value += refund(nodes, wide(index), learning.rule.refund, learning.seen)
        index = node.parent
    if leaf.mapped > 0:
        _add_to_map(maps[ROOT_MAP], leaf)


@kernel
def apply(
    learning: Learning,
    expansion: Expansion,
    pool: Pool,
    stock: Stock,
    nodes: Nodes,
    chunks: Chunks,
    maps: Records[OwnershipMap],
    closed_until: Array,
    leaves: Records[Leaf],
    count: int,
) -> None:
    """Take in evaluated leaves. A reused root comes as a leaf too, only to get all its moves and a map."""
    for index in range(count):
        leaf = leaves[index]
        node = nodes[leaf.node]
        is_root = leaf.node == pool.root
        node.player, node.terminal = leaf.player, leaf.count == 0
        expands = not node.expanded and node.estimate.visits >= learning.expand_after
        if leaf.count > 0 and (is_root or expands) and make_room(pool, stock, nodes, chunks):
            heat(leaf, expansion.root_temperature if is_root else expansion.temperature)
            expand(expansion, stock, nodes, chunks, closed_until, leaf)
        if is_root and node.estimate.visits > 0:
            node.pending -= 1
            if maps[ROOT_MAP].leaves == 0 and leaf.mapped > 0:
                _add_to_map(maps[ROOT_MAP], leaf)
            continue
        if is_root and not learning.centred:
            learning.score_centre = leaf.outcome.score
        _back_up(learning, pool, nodes, maps, leaf)
        learning.table_hits += leaf.looked_up
        if node.terminal and not learning.has_score and abs(leaf.outcome.result) == 1:
            prove(nodes, wide(leaf.node), proof_of(leaf))
