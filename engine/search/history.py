"""The history of a walked tree: how well each move has done beside its rivals. It corrects the logits of later nodes.

The positions of one search are alike, so a move that the net misjudges in one is misjudged in many. A move has three
merits in one hash table: by itself, as a reply to the last move, and as a sequel to the one before. A node adds to them
each time that its visits double. Threads share the table without locks, since a lost update only blurs a hint.
"""

import math

import numpy as np

from engine.jit import Array, inlined, kernel, wide
from engine.search.leaf import Leaf, sign
from engine.search.node import NONE, Node, Nodes

SLOT_BITS = 15
SCATTER = 0x61C8864680B583EB  # for Fibonacci hashing
LEAST_VISITS = 4
RATE = 0.2  # the odds at which a merit is replaced, times the square root of the move's visits
ALONE_RATE = 0.4  # a factor on that for the merit of a move by itself, which far more nodes add to
PRIOR_HANDICAP, USUAL_LEAD = 0.2, 0.1  # a move is expected to lead by the first times the log of its prior, and this
LEAST_PRIOR = 1e-4


def new_history() -> Array:
    return np.zeros(1 << SLOT_BITS, np.float32)


@inlined
def _slot(context: int, move: int) -> int:
    return int(np.uint64((context << 16 | move) * SCATTER) >> np.uint64(64 - SLOT_BITS))


@inlined
def _contexts(nodes: Nodes, node: Node, player: int) -> tuple[int, int, int]:
    """What a move from this node is filed under: its player alone, the move that led here, and the one before."""
    return player, node.move << 3 | 2 | player, nodes[node.parent].move << 3 | 4 | player


@inlined
def add_merits(history: Array, weight: float, nodes: Nodes, leaf: Leaf) -> None:
    """Correct the logits that are in the leaf's `priors`."""
    alone, last, earlier = _contexts(nodes, nodes[leaf.node], wide(leaf.player))
    for index in range(leaf.count):
        move = wide(leaf.moves[index])
        merit = history[_slot(alone, move)] + history[_slot(last, move)] + history[_slot(earlier, move)]
        leaf.priors[index] += np.float32(weight) * merit


@inlined
def is_due(before: int, visits: int) -> bool:
    """Whether a node's visits have passed a power of two, and are enough to learn from."""
    return (before ^ visits) > before and visits >= LEAST_VISITS


@inlined
def _blend(history: Array, slot: int, merit: float, odds: float) -> None:
    history[slot] += odds / (1 + odds) * (merit - history[slot])


@kernel
def note_merits(history: Array, gap: float, nodes: Nodes, node: Node) -> None:
    """Add the moves that a node has tried. Its lock must be held. A lead or a lag counts up to `gap`."""
    alone, last, earlier = _contexts(nodes, node, wide(node.player))
    scale, index = sign(wide(node.player)) / gap, node.child
    while index != NONE:
        child = nodes[index]
        value = float(np.sign(child.proof)) if child.proof else child.estimate.value
        lead = min(max(scale * (value - node.estimate.value), -1.0), 1.0)
        merit = lead - PRIOR_HANDICAP * math.log(max(child.prior, LEAST_PRIOR)) - USUAL_LEAD
        odds, move = RATE * math.sqrt(child.estimate.visits), wide(child.move)
        _blend(history, _slot(alone, move), merit, ALONE_RATE * odds)
        _blend(history, _slot(last, move), merit, odds)
        _blend(history, _slot(earlier, move), merit, odds)
        index = child.sibling
