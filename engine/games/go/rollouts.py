"""The evaluator of classic MCTS: play random moves to the end, and count."""

import numpy as np

from engine.evaluator import Worker
from engine.games.go.area import Survey, area_balance, survey_plainly
from engine.games.go.board import (
    BLACK,
    EMPTY,
    FIRST,
    MAX_AREA,
    NO_POINT,
    PASS,
    POINTS,
    STRIDE,
    WALL,
    WHITE,
    Board,
    Colour,
    Point,
    is_plainly_legal,
    liberties_at,
    neighbours,
    play,
)
from engine.games.go.position import PLAYOUT_SEARCH, GoPosition, Snapshot, replay
from engine.games.go.state import PLAYING, VOID, State, list_moves, white_bonus
from engine.jit import Array, Record, Records, Rng, field, kernel, random_below, wide
from engine.search.leaf import MAX_MOVES, Leaf, set_margin


class Workspace(Record):
    """One worker's working space."""

    reached: Snapshot = field(Snapshot.layout)
    survey: Survey = field(Survey.layout)
    rng: Rng = field(Rng.layout)
    banned: Array = field(np.int8, POINTS)
    empties: Array = field(np.int16, MAX_AREA)


@kernel
def is_eye(board: Board, point: Point, colour: Colour) -> bool:
    """Whether the empty `point` is ringed by `colour`, and neither cut on the diagonals nor needed to connect."""
    for near in neighbours(point):
        if board.stone[near] != WALL and (board.stone[near] != colour or liberties_at(board, near) == 1):
            return False
    cuts = edge = 0
    for corner in (point - STRIDE - 1, point - STRIDE + 1, point + STRIDE - 1, point + STRIDE + 1):
        cuts += board.stone[corner] == 1 - colour
        edge |= board.stone[corner] == WALL
    return cuts + edge < 2


@kernel
def _list_empties(board: Board, empties: Array) -> int:
    count = 0
    for point in range(FIRST, board.end):
        if board.stone[point] == EMPTY:
            empties[count] = point
            count += 1
    return count


@kernel
def _take_random_move(workspace: Workspace, board: Board, count: int, colour: Colour) -> Point:
    """Pick a sensible point among `count` empties, and leave it in the last of their places. PASS if there is none."""
    empties = workspace.empties
    for untried in range(count, 0, -1):
        index = random_below(workspace.rng, untried)
        point = wide(empties[index])
        if is_plainly_legal(board, point, colour) and not is_eye(board, point, colour):
            empties[index], empties[count - 1] = empties[count - 1], point
            return int(point)
        empties[index], empties[untried - 1] = empties[untried - 1], point
    return PASS


@kernel
def _play_out(workspace: Workspace, state: State) -> None:
    board = state.board
    colour, passes = wide(state.player), 0
    count = _list_empties(board, workspace.empties)
    for _ in range(3 * board.width * board.height):
        move = _take_random_move(workspace, board, count, colour)
        passes = passes + 1 if move == PASS else 0
        if passes == 2:
            return
        if play(board, move, colour) > 0:
            count = _list_empties(board, workspace.empties)
        elif move != PASS:
            count -= 1
        colour = 1 - colour


@kernel
def _list_leaf_moves(workspace: Workspace, state: State, log: Array, leaf: Leaf) -> None:
    """List the legal moves that fill no eye, in random order. A pass is listed once it could be right."""
    legal = list_moves(state, log, leaf.moves, workspace.banned) - 1
    count = 0
    for index in range(legal):
        point = wide(leaf.moves[index])
        if not is_eye(state.board, point, wide(state.player)):
            place = random_below(workspace.rng, count + 1)
            leaf.moves[count], leaf.moves[place] = leaf.moves[place], point
            count += 1
    if state.passes > 0 or 2 * count <= state.board.width * state.board.height:
        leaf.moves[count] = PASS
        count += 1
    leaf.count = count
    for index in range(count):
        leaf.priors[index] = 1 / count


@kernel
def _count(workspace: Workspace, state: State, leaf: Leaf) -> None:
    board, owner = state.board, workspace.survey.owner
    survey_plainly(board, workspace.survey)
    set_margin(leaf.outcome, 0.0 if state.status == VOID else area_balance(workspace.survey) - white_bonus(state))
    leaf.mapped = 0
    for point in range(FIRST, board.end if leaf.count > 0 else NO_POINT):
        if board.stone[point] != WALL:
            leaf.ownership[leaf.mapped] = int(owner[point] == BLACK) - int(owner[point] == WHITE)
            leaf.mapped += 1


@kernel
def roll_out(workspace: Workspace, root: Snapshot, log: Array, leaves: Records[Leaf], count: int) -> None:
    state = workspace.reached.state
    for index in range(count):
        leaf = leaves[index]
        replay(root, leaf, log, workspace.reached)
        leaf.count = 0
        if state.status == PLAYING:
            _list_leaf_moves(workspace, state, log, leaf)
        agrees_on_dead = state.status != VOID and (state.friendly or state.territory)
        if state.status == PLAYING or agrees_on_dead:  # the playout takes off what the players would
            _play_out(workspace, state)
        _count(workspace, state, leaf)


class RolloutWorker:
    """One thread's playouts, with its own random generator."""

    def __init__(self, seed: int) -> None:
        self._workspace = Workspace.new()
        self._workspace.rng.state = seed

    def begin(self, root: GoPosition) -> None:
        self._root, self._log = root.snapshot, root.working_log()

    def evaluate(self, leaves: Records[Leaf], count: int) -> None:
        roll_out(self._workspace, self._root, self._log, leaves, count)

    def interrupt(self) -> None:
        """Do nothing, since a batch takes a millisecond."""


class GoRollouts:
    """The evaluator of Go by random playouts, which gives no priors."""

    guided = False
    width = MAX_MOVES
    visits_per_leaf = 4
    most_pending = None
    parameters = PLAYOUT_SEARCH

    def __init__(self, seed: int, batch_size: int | None = None) -> None:
        self._seed = seed
        self.batch_size = batch_size or 8

    def worker_count(self, threads: int) -> int:
        return threads

    def worker(self, number: int) -> Worker[GoPosition]:
        return RolloutWorker(self._seed ^ number)

    def clear_cache(self) -> None:
        """Playouts are not cached."""
