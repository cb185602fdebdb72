"""Gathering: descend from the root to the leaves that most deserve an evaluation."""

import math

import numpy as np

from engine.jit import Array, Record, Records, field, inlined, kernel, wide
from engine.search.leaf import CHANCE, MAX_DEPTH, Leaf, sign
from engine.search.node import NONE, Chunks, Node, Nodes
from engine.search.parameters import SearchParameters
from engine.search.pool import Pool, Stock, add_child, make_room
from engine.search.proof import plies_left

VIRTUAL_LOSS = 1.0
NOWHERE = -1  # every move of a node is settled
TABLED_VISITS, TABLED_DEPTHS = 256, 8


class Selection(Record):
    """What a descent needs besides the tree. The first fields are those of the game's `SearchParameters`."""

    puct_scale: float = field(np.float64)
    exploration_growth: float = field(np.float64)
    exploration_base: float = field(np.float64)
    exploration_power: float = field(np.float64)
    root_exploration: float = field(np.float64)
    urgency_cut: float = field(np.float64)
    urgency_fade: float = field(np.float64)
    root_urgency_cut: float = field(np.float64)
    usual_spread: float = field(np.float64)
    ucb1_scale: float = field(np.float64)
    burst_share: float = field(np.float64)
    promise_margin: float = field(np.float64)
    trusted_error: float = field(np.float64)
    history_weight: float = field(np.float64)
    history_gap: float = field(np.float64)
    shares_values: bool = field(np.bool_)
    judges_repeats: bool = field(np.bool_)

    by_visits: Array = field(np.float64, TABLED_VISITS)  # what `_by_visits` gives
    temperatures: Array = field(np.float32, TABLED_DEPTHS)  # [depth] of the priors
    guided: bool = field(np.bool_)  # by priors, with PUCT; otherwise UCB1
    exploration: float = field(np.float64)
    volatility: float = field(np.float64)  # how far exploration follows the spread of a node's leaf values
    root_flattening: float = field(np.float64)  # the power that the root's priors are raised to
    shortens: bool = field(np.bool_)  # once the root is won, look only for a quicker win
    horizon: int = field(np.int64)  # the depth of such a win, or else MAX_DEPTH
    winner: int = field(np.int64)  # the sign of the player who looks for it, or else 0


def fill_tables(selection: Selection, parameters: SearchParameters) -> None:
    visits, depths = np.arange(TABLED_VISITS), np.arange(TABLED_DEPTHS)
    growth = parameters.exploration_growth * np.log(1 + visits / parameters.exploration_base)
    selection.by_visits = (1 + growth) * (visits + 0.01) ** parameters.exploration_power
    heat = (parameters.root_temperature - parameters.temperature) * parameters.heat_reach**depths
    selection.temperatures = parameters.temperature + heat


@kernel
def _by_visits(selection: Selection, visits: int) -> float:
    """The factor on exploration for a node with so many visits."""
    if visits < TABLED_VISITS:
        return float(selection.by_visits[max(visits, 0)])
    growth = selection.exploration_growth * math.log(1 + visits / selection.exploration_base)
    return (1 + growth) * math.pow(visits + 0.01, selection.exploration_power)


@kernel
def _mean_with_losses(child: Node, view: int, unvisited: float) -> float:
    """The child's value for its chooser, counting each pending descent as a loss. The node itself is not touched."""
    visits = child.estimate.visits
    value = view * child.estimate.value if visits > 0 else unvisited
    if child.pending == 0:
        return value
    return value - (value + VIRTUAL_LOSS) * child.pending / (max(visits, 1) + child.pending)


@kernel
def _first_play_urgency(selection: Selection, node: Node, is_root: bool) -> float:
    """What an untried move is taken to be worth: less, the more of the policy has been tried."""
    cut = selection.root_urgency_cut if is_root else selection.urgency_cut
    cut *= 1 - selection.urgency_fade * node.estimate.value**2
    return sign(node.player) * node.estimate.value - cut * math.sqrt(node.tried)


@kernel
def _variance_scale(selection: Selection, node: Node) -> float:
    """A factor on exploration: more where the leaves disagree, and less where they are calm."""
    visits = node.estimate.visits
    spread = math.sqrt((2 * selection.usual_spread**2 + visits * max(node.variance, 0)) / (visits + 1))
    return 1 + selection.volatility * (spread / selection.usual_spread - 1)


@kernel
def _is_settled(selection: Selection, child: Node, depth: int) -> bool:
    """Whether a child at this depth is proven, and not by a win that is too slow to be of interest."""
    if child.proof == 0:
        return False
    return child.proof * selection.winner <= 0 or depth + plies_left(child.proof) <= selection.horizon


@kernel
def _flatten(prior: float, power: float) -> float:
    return prior if power == 1 else math.pow(prior, power)


@kernel
def _choose_puct(selection: Selection, nodes: Nodes, node: Node, depth: int) -> int:
    visits = node.estimate.visits + node.pending - 2  # neither the node's own evaluation nor this descent
    is_root, view = depth == 1, sign(wide(node.player))
    scale = selection.exploration * selection.puct_scale * _variance_scale(selection, node) * node.exploration
    exploration = scale * _by_visits(selection, visits) * (selection.root_exploration if is_root else 1.0)
    power = selection.root_flattening if is_root else 1.0
    urgency = _first_play_urgency(selection, node, is_root)
    best, best_merit = NOWHERE, -math.inf
    if node.waiting > 0:
        best, best_merit = NONE, urgency + exploration * _flatten(node.next_prior, power)
    index = node.child
    while index != NONE:
        child = nodes[index]
        bonus = exploration * _flatten(child.prior, power) / (1 + child.estimate.visits + child.pending)
        merit = _mean_with_losses(child, view, urgency) + bonus
        if merit >= best_merit and not _is_settled(selection, child, depth):
            best, best_merit = index, merit
        index = child.sibling
    return best


@kernel
def _choose_ucb1(selection: Selection, nodes: Nodes, node: Node, depth: int) -> int:
    if node.waiting > 0:
        return NONE
    exploration = (
        selection.exploration * selection.ucb1_scale * math.sqrt(math.log(node.estimate.visits + node.pending))
    )
    best, best_merit = NOWHERE, -math.inf
    index = node.child
    while index != NONE:
        child = nodes[index]
        bonus = exploration / math.sqrt(child.estimate.visits + child.pending)
        merit = _mean_with_losses(child, sign(node.player), 0.0) + bonus
        if merit > best_merit and not _is_settled(selection, child, depth):
            best, best_merit = index, merit
        index = child.sibling
    return best


@kernel
def _choose_outcome(nodes: Nodes, node: Node) -> int:
    """Share the visits out by Sainte-Laguë's divisors, which follow the odds more closely than sampling would."""
    best, best_claim = NONE, 2.0 * node.next_prior if node.waiting > 0 else 0.0
    index = node.child
    while index != NONE:
        child = nodes[index]
        claim = child.prior / (0.5 + child.estimate.visits + child.pending)
        if claim > best_claim:
            best, best_claim = index, claim
        index = child.sibling
    return best


@inlined
def choose_move(selection: Selection, nodes: Nodes, node: Node, depth: int) -> int:
    """The child to visit, at this depth. It is NONE for the best move that has no node yet, or NOWHERE."""
    if node.player == CHANCE:
        return _choose_outcome(nodes, node)
    if selection.guided:
        return _choose_puct(selection, nodes, node, depth)
    return _choose_ucb1(selection, nodes, node, depth)


@kernel
def _descend(selection: Selection, pool: Pool, stock: Stock, nodes: Nodes, chunks: Chunks, leaf: Leaf) -> None:
    leaf.node, leaf.depth = pool.root, 0
    node = nodes[leaf.node]
    node.pending += 1
    while node.expanded and leaf.depth < selection.horizon:
        child = choose_move(selection, nodes, node, leaf.depth + 1)
        if child == NOWHERE:
            return
        leaf.node = add_child(stock, nodes, chunks, wide(leaf.node)) if child == NONE else child
        node = nodes[leaf.node]
        node.pending += 1
        leaf.path[leaf.depth] = node.move
        leaf.depth += 1


@kernel
def release(nodes: Nodes, index: int) -> None:
    """Take back the virtual loss of one descent, from its leaf up to the root."""
    while index != NONE:
        nodes[index].pending -= 1
        index = nodes[index].parent


@inlined
def set_horizon(selection: Selection, root: Node) -> None:
    """Limit the depth once the root is won. A mate in one is not sought, since the evaluator would have seen it."""
    seeks_quicker = selection.shortens and root.proof * sign(root.player) > 0
    selection.winner = sign(root.player) if seeks_quicker else 0
    selection.horizon = min(plies_left(root.proof) - 2, MAX_DEPTH) if seeks_quicker else MAX_DEPTH


@kernel
def gather(
    selection: Selection, pool: Pool, stock: Stock, nodes: Nodes, chunks: Chunks, leaves: Records[Leaf], wanted: int
) -> int:
    """Fill up to `wanted` leaves and return how many.

    A descent that meets a leaf already being evaluated is a collision. Its virtual loss steers the rest of this batch
    elsewhere, and it is never backed up. `leaves` has twice `wanted` places: collisions are noted in the second half.
    """
    count = collisions = 0
    set_horizon(selection, nodes[pool.root])
    while selection.horizon > 1 and count < wanted and collisions < wanted and make_room(pool, stock, nodes, chunks):
        leaf = leaves[count]
        _descend(selection, pool, stock, nodes, chunks, leaf)
        if leaf.node == pool.root or (nodes[leaf.node].pending > 1 and not nodes[leaf.node].terminal):
            leaves[wanted + collisions].node = leaf.node
            collisions += 1
        else:
            count += 1
    for collision in range(collisions):
        release(nodes, leaves[wanted + collision].node)
    return count
