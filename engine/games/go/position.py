"""A position as the search sees it: an unchanging root, from which evaluators replay the way to each leaf."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from engine.games.go.board import PASS, POINTS, STRIDE, Board, Colour, Move, is_stone, liberties_at
from engine.games.go.state import LOG_PER_MOVE, State, advance
from engine.jit import Array, Record, copy_record, field, kernel, mix, wide
from engine.search.leaf import MAX_DEPTH, Leaf
from engine.search.parameters import SearchParameters

GO_SEARCH = SearchParameters(  # for nets
    backup="tuned_go",
    has_score=True,
    puct_scale=1.0,
    exploration_growth=0.7,
    urgency_cut=0.15,
    root_urgency_cut=0.15,
    purity_weight=0.73,
    temperature=0.73,
    volatility_scale=0.7,
    confidence_scale=0.6,
    signal_pace=3.0,
)
PLAYOUT_SEARCH = SearchParameters(backup="tempered", has_score=True)  # a refund would take playouts' noise for gaps


class Snapshot(Record):
    """A state with the two boards before it, which a net is also shown."""

    state: State = field(State.layout)
    one_ago: Board = field(Board.layout)
    two_ago: Board = field(Board.layout)
    advantage: float = field(np.float32)  # doublings of playouts by which Black is assumed to out-search White
    hides_history: bool = field(np.bool_)  # the moves before the root are kept from the net


@dataclass(frozen=True, eq=False)
class GoPosition:
    """An unchanging copy of a game of Go, to search from."""

    origin: Hashable
    moves: tuple[Move, ...]
    snapshot: Snapshot
    log: Array
    parameters: ClassVar[SearchParameters] = GO_SEARCH

    @property
    def player(self) -> Colour:
        return int(self.snapshot.state.player)

    @property
    def size(self) -> tuple[int, int]:
        board = self.snapshot.state.board
        return int(board.width), int(board.height)

    @property
    def score_scale(self) -> float:
        return math.sqrt(math.prod(self.size))

    def without_history(self) -> "GoPosition":
        """The same position, but the net is not shown the moves that led to it. Ko bans and passes still count."""
        snapshot = Snapshot.clone(self.snapshot)
        snapshot.hides_history, snapshot.state.recent_count = True, 0
        return replace(self, snapshot=snapshot)

    def working_log(self) -> Array:
        """A copy of the log with room for the deepest leaf."""
        return np.concatenate([self.log, np.zeros(MAX_DEPTH * LOG_PER_MOVE, np.int64)])


@kernel
def local_pattern(snapshot: Snapshot) -> int:
    """A hash of the last two moves, and of the stones and ataris that the last one found within two lines."""
    state, board = snapshot.state, snapshot.one_ago
    move = wide(state.recent[0])
    if state.recent_count < 2 or move == PASS:
        return 0
    key = mix(((move * POINTS + state.recent[1]) * POINTS + board.ko) * 2 + state.player)
    column = move % STRIDE
    for row in range(move - 2 * STRIDE, move + 3 * STRIDE, STRIDE):
        for point in range(row - min(2, column), row + 1 + min(2, STRIDE - column)):
            if 0 <= point < POINTS and is_stone(board, point):
                key ^= mix(-(point * 4 + board.stone[point] * 2 + (liberties_at(board, point) == 1)))
    return key >> 33


@kernel
def replay(root: Snapshot, leaf: Leaf, log: Array, reached: Snapshot) -> None:
    """Play the leaf's path from `root` into `reached`."""
    copy_record(reached, root)
    for ply in range(leaf.depth):
        if ply >= leaf.depth - 2:
            copy_record(reached.two_ago, reached.one_ago)
            copy_record(reached.one_ago, reached.state.board)
        advance(reached.state, log, wide(leaf.path[ply]), True)
    leaf.player = reached.state.player
