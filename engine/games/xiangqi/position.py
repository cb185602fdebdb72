"""A position as the search sees it, and the part of evaluating a leaf that the rules settle."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from engine.games.xiangqi.board import Move, Side
from engine.games.xiangqi.moves import NO_MOVE, mating_move
from engine.games.xiangqi.rules import PLAYING, Line, Referee, XiangqiState, advance, judge, judge_repetition
from engine.games.xiangqi.tables.probe import SILENT, probe_line
from engine.jit import inlined, kernel, mix, wide
from engine.search.leaf import MAX_DEPTH, NEW_LEAF, PRIORS, Leaf, Outcome, sign
from engine.search.parameters import SearchParameters

XIANGQI_SEARCH = SearchParameters(  # for sparse nets
    backup="tuned",
    puct_scale=1.11,
    exploration_power=0.534,
    urgency_cut=0.06,
    purity_weight=0.58,
    error_power=0.32,
    root_temperature=2.0,
    temperature=1.37,
    urgency_fade=0.7,
    fall_pace=5.0,
    signal_pace=3.0,
    shares_values=True,
    judges_repeats=True,
    history_weight=0.79,
    history_gap=0.063,
)
UNTUNED_SEARCH = SearchParameters(backup=XIANGQI_SEARCH.backup)  # for playouts and Px0's nets
EARLY_CLOCK, CLOCK_STEP = 40, 8  # plies toward the move limit


@dataclass(frozen=True, eq=False)
class XiangqiPosition:
    """An unchanging copy of a game of Xiangqi, to search from."""

    origin: Hashable
    moves: tuple[Move, ...]
    line: Line  # it ends here
    move_limit: int
    from_start: bool  # the game began at the usual position
    rule: int  # on repetition
    tables: int = 0  # the address of the endgame tables that the search may use, if any
    parameters: ClassVar[SearchParameters] = XIANGQI_SEARCH
    score_scale: ClassVar[float] = 0.0

    @property
    def player(self) -> Side:
        return int(self.line[len(self.moves)].board.player)

    def working_line(self) -> Line:
        """A copy of the line with room for the deepest leaf."""
        line = np.zeros(len(self.line) + MAX_DEPTH, XiangqiState.dtype)
        line[: len(self.line)] = self.line
        return cast(Line, line)

    def set_up(self, referee: Referee) -> None:
        """Give a worker's referee the rules of this game."""
        referee.move_limit, referee.rule = self.move_limit, self.rule
        referee.tables = self.tables


@kernel
def set_result(outcome: Outcome, result: float, draw: float) -> None:
    outcome.result, outcome.draw = result, draw
    outcome.score = outcome.spread = outcome.lead = 0.0


@kernel
def settle(leaf: Leaf, result: int, plies: int, looked_up: bool) -> None:
    """Give a leaf a known result for Red: a draw, or a win or loss that is proven to come within `plies`."""
    leaf.count, leaf.plies, leaf.looked_up = 0, plies, looked_up
    set_result(leaf.outcome, float(result), 1.0 - abs(result))


@kernel
def replay(referee: Referee, line: Line, root: int, leaf: Leaf) -> bool:
    """Replay a leaf and list its moves. It returns False if the game is over, a table has its result, or mate is next.

    The root is over only if it has no move, since a GUI's rules may let play go on where ours would end it.
    """
    for step in range(leaf.replayed, leaf.depth):
        advance(line, root + step, wide(leaf.path[step]))
    board, legal = line[root + leaf.depth].board, referee.legal
    over = judge(referee, line, root + leaf.depth) != PLAYING and (leaf.depth > 0 or legal.count == 0)
    leaf.player, leaf.mapped, leaf.count, leaf.looked_up = board.player, 0, legal.count, False
    if over:
        settle(leaf, referee.result, wide(0), False)
        return False
    plies = probe_line(referee.tables, referee, line, root + leaf.depth) if leaf.depth > 0 else SILENT
    if plies != SILENT:
        settle(leaf, sign(wide(board.player)) * (0 if plies == 0 else 1 if plies % 2 else -1), plies, True)
        return False
    mate = mating_move(board, legal, referee.spare)
    for index in range(legal.count):
        leaf.moves[index] = legal.moves[index]
    if mate == NO_MOVE:
        return True
    for index in range(legal.count):
        leaf.priors[index] = 0.5 / legal.count + 0.5 * (legal.moves[index] == mate)
    set_result(leaf.outcome, float(sign(wide(board.player))), 0.0)
    if leaf.request == NEW_LEAF:
        leaf.request = PRIORS
    return False


@inlined
def judge_repeat(referee: Referee, line: Line, root: int, leaf: Leaf) -> bool:
    """Judge a position that has already occurred below the root as if its moves were repeated, and say if it was.

    A draw ends the line. A win is only the leaf's first value, and no proof, since the loser may still vary.
    """
    state = line[root + leaf.depth]
    if state.repeats != 1 or state.period >= leaf.depth:
        return False
    judge_repetition(referee, line, root + leaf.depth)
    if referee.result == 0:
        settle(leaf, wide(0), wide(0), False)
        return True
    set_result(leaf.outcome, float(referee.result), 0.0)
    return leaf.request != PRIORS


@inlined
def transposition_key(state: XiangqiState) -> int:
    """A key that positions share if they differ only a little in how near the move limit is."""
    return state.board.hash ^ mix(wide(-max(state.clock, EARLY_CLOCK) // CLOCK_STEP))
