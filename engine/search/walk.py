"""A slice of whole visits, for an evaluator that is a kernel. Any number of threads may walk one tree at once.

The evaluator's kernel calls `next_leaf` in a loop, and answers each leaf's `request`. Selection, expansion, the backup
rules and proofs are those of `gather` and `apply`. A node's priors are not needed until its second visit.

The walk is depth first, in bursts: a well-visited child gets several visits for one selection, and its parent learns
their values together. So the top of the tree, which every thread shares, is seldom touched, and its moves are seldom
replayed. A thread holds one node's lock at a time. Only games without a score can be walked.
"""

from typing import NamedTuple

import numpy as np

from engine.jit import Array, Record, Records, copy_record, field, inlined, kernel, wide
from engine.search.expand import Expansion, expand
from engine.search.history import is_due, note_merits
from engine.search.leaf import MAX_DEPTH, NEW_LEAF, PRIORS, VALUE, VALUE_AND_PRIORS, Leaf, Outcome, sign
from engine.search.locks import lock, unlock
from engine.search.node import ERROR_UNIT, NONE, Chunks, Nodes
from engine.search.pool import Pool, Stock, add_child, give_back, make_room
from engine.search.proof import proof_of, prove
from engine.search.refund import refund
from engine.search.select import NOWHERE, Selection, choose_move, set_horizon
from engine.search.transpositions import NO_KEY, recall_value, record_node
from engine.search.update import Learning, learn_value

LONGEST_BURST = 64
PRIOR_PROMISE = 8.0  # how much a prior of 1 widens the margin of `is_promising`


class SharedTree(NamedTuple):
    """The parts of a tree that its walks share. The first four are `boxed`."""

    selection: Records[Selection]
    expansion: Records[Expansion]
    learning: Records[Learning]
    pool: Records[Pool]
    nodes: Nodes
    chunks: Chunks
    closed_until: Array
    transpositions: Array
    history: Array


class Walk(Record):
    """One thread's place in the tree, and its working space."""

    wanted: int = field(np.int64)  # visits, in this slice
    made: int = field(np.int64)
    table_hits: int = field(np.int64)
    root_choices: int = field(np.int64)  # selections at the root
    interrupted: bool = field(np.bool_)  # set from another thread
    exhausted: bool = field(np.bool_)  # every line is settled
    root: int = field(np.int64)
    path: Array = field(np.int32, MAX_DEPTH + 1)  # [depth] the nodes that it is pending in
    firsts: Array = field(np.int32, MAX_DEPTH + 1)  # [depth] the first of `values` that came from below that node
    ends: Array = field(np.int32, MAX_DEPTH + 1)  # [depth] the `count` at which it leaves that node
    count: int = field(np.int64)  # of values, in the root's burst
    values: Array = field(np.float64, LONGEST_BURST)
    draws: Array = field(np.float64, LONGEST_BURST)
    refunded: Outcome = field(Outcome.layout)
    leaf: Leaf = field(Leaf.layout)  # its depth is the walk's, and -1 outside the tree
    stock: Stock = field(Stock.layout)
    selection: Selection = field(Selection.layout)
    expansion: Expansion = field(Expansion.layout)


@inlined
def begin_slice(walk: Walk, tree: SharedTree, wanted: int) -> None:
    """Get ready for `wanted` visits."""
    copy_record(walk.selection, tree.selection[0])
    copy_record(walk.expansion, tree.expansion[0])
    walk.wanted, walk.root, walk.exhausted, walk.leaf.depth = wanted, tree.pool[0].root, False, -1
    walk.made = walk.table_hits = walk.root_choices = 0


@inlined
def recall(walk: Walk, tree: SharedTree, key: int) -> bool:
    """Answer a request for a value from a transposition, if the tree has one. If not, this leaf will serve as one."""
    if not walk.selection.shares_values:
        return False
    found = recall_value(tree.transpositions, tree.nodes, wide(tree.pool[0].nodes_used), key, walk.leaf)
    walk.leaf.key = NO_KEY if found else key
    return found


@inlined
def is_promising(walk: Walk, tree: SharedTree) -> bool:
    """Whether a new leaf, given its value, is likely to have a second visit. Its priors are cheaper to find now."""
    node, parent = tree.nodes[walk.leaf.node], tree.nodes[walk.path[walk.leaf.depth - 1]]
    shortfall = sign(wide(parent.player)) * (parent.estimate.value - walk.leaf.outcome.result)
    return shortfall < walk.selection.promise_margin * (1 + PRIOR_PROMISE * node.prior)


@inlined
def _cut_bursts_short(walk: Walk) -> None:
    for depth in range(walk.leaf.depth + 1):
        walk.ends[depth] = 0


@inlined
def _take_answer(walk: Walk, tree: SharedTree) -> None:
    leaf, nodes = walk.leaf, tree.nodes
    node, has_priors = nodes[leaf.node], leaf.count > 0 and leaf.request in (PRIORS, VALUE_AND_PRIORS)
    lock(node)
    if node.terminal and leaf.count > 0:  # it was a repetition of a position that is no longer in the tree
        node.estimate.visits = 0
    node.player, node.terminal = leaf.player, leaf.count == 0
    if leaf.error > 0:
        node.error = int(leaf.error / ERROR_UNIT)
    if leaf.key != NO_KEY:
        record_node(tree.transpositions, nodes, leaf.key, wide(leaf.node))
    if has_priors and not node.expanded:
        expand(walk.expansion, walk.stock, nodes, tree.chunks, tree.closed_until, leaf)
    unlock(node)
    if has_priors and leaf.request == PRIORS:
        return
    walk.values[walk.count], walk.draws[walk.count] = leaf.outcome.result, leaf.outcome.draw
    walk.count += 1
    walk.table_hits += leaf.looked_up
    if proof_of(leaf) != 0:
        prove(nodes, wide(leaf.node), proof_of(leaf))
        _cut_bursts_short(walk)


@inlined
def _leave(walk: Walk, learning: Learning, nodes: Nodes, history: Array, depth: int) -> None:
    """Back up the values from below the node at this depth, and go to its parent."""
    index, first = wide(walk.path[depth]), walk.firsts[depth]
    node = nodes[index]
    lock(node)
    before = node.estimate.visits
    for place in range(first, walk.count):
        learn_value(learning, node, walk.values[place])
        node.outcome.draw += node.estimate.rate * (walk.draws[place] - node.outcome.draw)
    node.outcome.result = node.estimate.value
    if walk.selection.history_weight > 0 and is_due(before, node.estimate.visits):
        note_merits(history, walk.selection.history_gap, nodes, node)
    node.pending -= 1
    unlock(node)
    if depth == 0:
        walk.made += walk.count
    elif learning.rule.refund:
        parent, walk.refunded.draw = nodes[walk.path[depth - 1]], 0.0
        lock(parent)
        gain = refund(nodes, index, learning.rule.refund, walk.refunded)
        unlock(parent)
        for place in range(first, walk.count):
            walk.values[place] += gain
            walk.draws[place] += walk.refunded.draw


@inlined
def _enter(walk: Walk, nodes: Nodes, index: int, depth: int, most: int) -> None:
    """Put a node on the path, for a burst of up to `most` visits. It is not pending yet."""
    burst = min(most, 1 + int(nodes[index].estimate.visits * walk.selection.burst_share))
    walk.path[depth], walk.firsts[depth], walk.ends[depth] = index, walk.count, walk.count + burst


@inlined
def _descend(walk: Walk, nodes: Nodes, chunks: Chunks, entering: bool) -> bool:
    """Go down to a node that needs the evaluator, and write the request. False if the root has no move to search."""
    leaf, selection, depth = walk.leaf, walk.selection, wide(walk.leaf.depth)
    while True:
        index, child = wide(walk.path[depth]), NOWHERE
        node, may_go_on = nodes[index], depth < selection.horizon
        lock(node)
        node.pending += entering
        is_new, expanded = node.estimate.visits == 0 and node.pending == 1, node.expanded
        if expanded and may_go_on:
            child = choose_move(selection, nodes, node, depth + 1)
        if child == NONE:
            child = add_child(walk.stock, nodes, chunks, index)
        unlock(node)
        if child == NOWHERE:
            break
        walk.root_choices += depth == 0
        _enter(walk, nodes, child, depth + 1, walk.ends[depth] - walk.count)
        leaf.path[depth] = nodes[child].move
        depth, entering = depth + 1, True
    leaf.node, leaf.depth, leaf.key, leaf.error = index, depth, NO_KEY, 0.0
    leaf.request = VALUE if expanded or not may_go_on else NEW_LEAF if is_new else PRIORS
    leaf.temperature = selection.temperatures[min(depth, len(selection.temperatures) - 1)]
    return depth > 0


@kernel
def next_leaf(walk: Walk, tree: SharedTree) -> bool:
    """Take the answer in `walk.leaf`, and put the next request there. It returns False once the slice is over."""
    leaf, nodes, stock = walk.leaf, tree.nodes, walk.stock
    if leaf.depth >= 0:
        _take_answer(walk, tree)
    while True:
        # 1. Leave the nodes whose bursts are over.
        while leaf.depth >= 0 and walk.count >= walk.ends[leaf.depth]:
            _leave(walk, tree.learning[0], nodes, tree.history, wide(leaf.depth))
            leaf.depth -= 1

        # 2. Outside the tree, begin another burst or end the slice.
        entering = leaf.depth < 0
        if entering:
            set_horizon(walk.selection, nodes[walk.root])
            walk.exhausted |= walk.selection.horizon <= 1
            if walk.made >= walk.wanted or walk.exhausted or walk.interrupted:
                break
            walk.count = 0
            _enter(walk, nodes, walk.root, wide(0), min(LONGEST_BURST, walk.wanted - walk.made))

        # 3. Descend.
        if make_room(tree.pool[0], stock, nodes, tree.chunks):
            leaf.replayed = leaf.depth = max(leaf.depth, 0)
            if _descend(walk, nodes, tree.chunks, entering):
                return True
            walk.exhausted = True
        walk.wanted = 0
        _cut_bursts_short(walk)
    give_back(tree.pool[0], stock, nodes, tree.chunks)
    return False
