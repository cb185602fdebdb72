"""The well-visited nodes of a Xiangqi search, each with its position and what the search found there."""

from typing import NamedTuple

import numpy as np

from apps.train.labelled_games import SQUARE_OF
from engine.games.xiangqi.moves import MOST_MOVES
from engine.games.xiangqi.position import XiangqiPosition
from engine.games.xiangqi.rules import Line, advance
from engine.jit import Array, Record, Records, field, kernel, wide
from engine.search.leaf import sign
from engine.search.node import CHUNK, NONE, Chunks, Node, Nodes
from engine.search.ranking import best_child, trace_line
from engine.search.tree import Tree

PROVEN_DISCOUNT = 8  # a proof ends a node's visits, so a proven node needs so many times fewer
SURE = 0.999  # a proven value. Exactly 1 would pass for a game's result, which the fit trusts less


class SearchedNode(Record):
    """A node's position and what the search found there. Its first move is the leader."""

    pieces: Array = field(np.int8, len(SQUARE_OF))
    turn: Array = field(np.uint8, 2)  # the player, and the plies toward the move limit
    leads: bool = field(np.bool_)  # it is reached by leading moves alone
    value: float = field(np.float32)  # for the player
    draw: float = field(np.float32)
    moves: Array = field(np.int16, MOST_MOVES)
    priors: Array = field(np.float32, MOST_MOVES)  # 0 after the last move
    visits: Array = field(np.float32, MOST_MOVES)
    values: Array = field(np.float32, MOST_MOVES)


class Searched(NamedTuple):
    """A search's well-visited nodes. The first are those of `line`, the leading moves, which end beyond the last."""

    nodes: Array
    line: list[int]


@kernel
def _value(node: Node, view: int) -> float:
    return view * (SURE * np.sign(node.proof) if node.proof else node.estimate.value)


@kernel
def _note_moves(nodes: Nodes, chunks: Chunks, index: int, found: SearchedNode) -> None:
    node, leader, count = nodes[index], best_child(nodes, index), 1
    view, child = sign(wide(node.player)), node.child
    while child != NONE:
        place, count = (0, count) if child == leader else (count, count + 1)
        found.moves[place], found.priors[place] = nodes[child].move, nodes[child].prior
        found.visits[place], found.values[place] = nodes[child].estimate.visits, _value(nodes[child], view)
        child = nodes[child].sibling
    chunk = node.chunk
    for edge in range(node.cursor, node.cursor + node.waiting):
        found.moves[count], found.priors[count] = chunks[chunk].moves[edge % CHUNK], chunks[chunk].priors[edge % CHUNK]
        chunk, count = chunks[chunk].link if edge % CHUNK == CHUNK - 1 else chunk, count + 1
    found.value, found.draw = _value(node, view), 0.0 if node.proof else node.outcome.draw


@kernel
def gather_nodes(
    nodes: Nodes, chunks: Chunks, root: int, line: Line, ply: int, least: int, found: Records[SearchedNode]
) -> int:
    """Fill `found` depth first, with each leader before its siblings, and return the count."""
    waiting, count = [(root, 0, True)], 0
    while waiting and count < len(found):
        index, depth, leads = waiting.pop()
        if depth > 0:
            advance(line, ply + depth - 1, wide(nodes[index].move))
        state, row, count = line[ply + depth], found[count], count + 1
        for cell in range(len(SQUARE_OF)):
            row.pieces[cell] = state.board.piece[SQUARE_OF[cell]]
        row.turn[0], row.turn[1], row.leads = state.board.player, min(state.clock, 255), leads
        _note_moves(nodes, chunks, index, row)
        leader = best_child(nodes, index)
        for is_last in (False, True):
            child = wide(nodes[index].child)
            while child != NONE:
                visits = nodes[child].estimate.visits * (PROVEN_DISCOUNT if nodes[child].proof else 1)
                if (child == leader) == is_last and visits >= least and nodes[child].child != NONE:
                    waiting.append((child, depth + 1, leads and is_last))
                child = wide(nodes[child].sibling)
    return count


def searched_nodes(tree: Tree, position: XiangqiPosition, least: int, stride: int) -> Searched:
    """The root of a finished search, and the nodes with at least so many visits.

    The line goes on for `stride` more plies than it needs to leave them, if the tree is that deep.
    """
    shared, found = tree.shared, SearchedNode.array(8 + 4 * tree.visits // least)
    root, line = int(shared.pool[0].root), position.working_line()
    nodes = np.asarray(found)[
        : gather_nodes(shared.nodes, shared.chunks, root, line, len(position.moves), least, found)
    ]
    leading = nodes["moves"][nodes["leads"], 0].tolist()
    traced = np.empty((2, 1 + len(leading) + stride), np.int64)  # its first move is the one that led to the root
    length = trace_line(shared.nodes, root, traced)
    return Searched(nodes, leading + traced[0, 1 + len(leading) : length].tolist())
