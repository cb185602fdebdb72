"""The mate solver's part in a search: what it looks for, how much work it may do, and the engine that has one."""

import threading
import time
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.engine import Engine, Watcher
from engine.evaluator import Evaluator
from engine.games.xiangqi.board import BLACK_TO_MOVE, HALF_OF, MEN, OFF, Move, Side
from engine.games.xiangqi.fen import read_fen
from engine.games.xiangqi.game import XiangqiGame
from engine.games.xiangqi.moves import MoveList, list_moves
from engine.games.xiangqi.position import XiangqiPosition
from engine.games.xiangqi.proof_numbers import MOST_PLIES
from engine.games.xiangqi.proof_table import ANY_MOVE, CHECKS_ONLY
from engine.games.xiangqi.rules import XiangqiState, advance
from engine.games.xiangqi.shortest_mate import MateTable, ShortestMate
from engine.jit import Array
from engine.levels import LEVELS
from engine.search.report import Report
from engine.search.search import Limits, Search
from engine.search.tree import Restriction, leave_a_move
from engine.settings import Settings

SLICE, LEAST_SLICE = 2000, 200  # positions between two looks at the clock. The most take about a millisecond
TABLE_SHARE, LARGEST_TABLE = 32, 32 << 20  # the table has that fraction of the tree's memory, up to so many bytes
THREAT_PLIES, THREAT_NODES = 7, 300  # of the look for a threat to our own king
RENEWAL_NODES = 300_000  # to prove again a mate that the table no longer holds in full
TWO_PLIES = 4  # the most squares that they change
MATE_IN_ONE = "4k4/R8/9/9/9/9/9/9/9/1R1K5 w"
WINNING, LOPSIDED = 0.95, 0.4  # a win rate, and one's distance from a half
ENDING_MEN, ATTACKING_MEN = 14, 3  # on the board, and over the river
SHORTEST_WAIT, LONGEST_WAIT = 800, 4000  # playouts between two turns of the solver
FIRST_LOOK, LOOK_GROWTH = 4000, 3  # the playouts after which the win rate is read, which is slow


class Pace(NamedTuple):
    """How many positions the solver may look at for each playout. Some twenty take as long as one playout."""

    early: float  # until it has had `early_total`
    early_total: float
    late: float

    def allowance(self, playouts: int) -> int:
        return int(min(self.early * playouts, self.early_total) + self.late * playouts)


# Most positions run out of checks long before this pace matters.
CHECKS = Pace(4, 50_000, 0.25)
# Mates with quiet moves are costly to rule out, so they get real work only where one is likely or time is cheap.
CALM, AHEAD, LIKELY = Pace(0, 0, 0.1), Pace(10, 2_000_000, 0.5), Pace(150, 5_000_000, 1)
ASKED_FOR = Pace(0, 0, 300)


class MateSolver:
    """The helper of one search at a time. It proves mates for the mover, and against the move that the search prefers.

    Its work is measured out by the search's playouts, so a search of so many visits on one thread always repeats.
    """

    def __init__(self, tree_mb: int) -> None:
        self._table = MateTable(min(LARGEST_TABLE, (tree_mb << 20) // TABLE_SHARE))
        self._checks, self._defence = ShortestMate(self._table, CHECKS_ONLY), ShortestMate(self._table, CHECKS_ONLY)
        self._quiet = ShortestMate(self._table, ANY_MOVE)
        self._line: Any = XiangqiState.array(2)  # the root, and a position after it
        self._busy = threading.Lock()
        self._mating: dict[Side, Array] = {}  # [side] the pieces of its last search, if that proved a mate

    def join(self, search: Search, position: XiangqiPosition, restrictions: Sequence[Restriction], lines: int) -> None:
        """Become the helper of a search that has not started, and find the mates of up to `lines` moves."""
        self._table.follow(position)
        self._position, self._lines, self._line[0] = position, lines, position.line[len(position.moves)]
        self._excluded: list[Move] = []
        if restrictions:
            list_moves(self._line[0].board, legal := MoveList.new())
            moves = legal.moves[: legal.count].tolist()
            self._excluded = [move for move in moves if not leave_a_move(restrictions, position.player, [move])]
        self._most = MOST_PLIES if search.limits.mate is None else search.limits.mate
        for attack in (self._checks, self._quiet):
            attack.start(self._line[0], self._excluded, self._most)
        self._pace = ASKED_FOR if search.limits.mate else CALM
        self._expects_mate = self._follows_a_mate() or self._quiet.is_known
        self._is_study = not (position.moves or search.limits.usual)  # a position that was set up, with no clock
        self._paced_from = 0 if search.limits.mate else FIRST_LOOK  # in playouts
        self._spent = dict.fromkeys((self._checks, self._defence, self._quiet), 0)
        self._tested: set[Move] = set()  # the moves whose test for a mate against them is over
        self._seen: set[Move] = set()  # those whose test has begun
        self._testing: Move | None = None
        self._next_turn, self._next_look = 0, FIRST_LOOK  # in playouts
        search.helper = self._help

    def _follows_a_mate(self) -> bool:
        """Whether the mover's last search proved a mate, two plies ago. The pieces tell, as a GUI may send no moves."""
        pieces = self._mating.pop(self._position.player, None)
        return pieces is not None and bool(np.count_nonzero(pieces != self._line[0]["board"]["piece"]) <= TWO_PLIES)

    def _is_threatened(self) -> bool:
        """Whether the opponent has a short mate if the mover passes."""
        if self._line[0]["checked"]:
            return False
        self._line[1] = self._line[0]
        board = self._line[1]["board"]
        board["player"] ^= 1
        board["hash"] ^= BLACK_TO_MOVE
        self._testing = None  # that test starts again
        self._defence.start(self._line[1], most=THREAT_PLIES)
        return self._defence.run(THREAT_NODES) is not None

    def _is_like_a_problem(self, winrate: float) -> bool:
        """Whether the position is lopsided, is an ending, or has an attack or a threat of mate, as compositions do."""
        squares, side = self._line[0]["board"]["square"].reshape(2, MEN), self._position.player
        men, attackers = np.count_nonzero(squares != OFF), np.count_nonzero(HALF_OF[squares[side]] == 1 - side)
        is_sharp = abs(winrate - 0.5) > LOPSIDED or men <= ENDING_MEN or attackers >= ATTACKING_MEN
        return bool(is_sharp) or self._is_threatened()

    def _quicken(self, search: Search, pace: Pace) -> None:
        """Change from now on to a quicker pace for the mates with quiet moves."""
        if self._pace != ASKED_FOR and pace.early > self._pace.early:
            self._pace, self._paced_from, self._spent[self._quiet] = pace, search.playouts, 0

    def _help(self, search: Search) -> None:
        is_due = search.stopped or search.playouts >= self._next_turn
        if is_due and search.is_rooted and self._busy.acquire(blocking=False):
            try:
                self._next_turn = search.playouts + min(LONGEST_WAIT, SHORTEST_WAIT + search.playouts // 2)
                self._attack(search)
                if search.stopped or search.playouts >= SHORTEST_WAIT:
                    self._defend(search)
                if self._has_the_mate_asked_for(search):
                    search.stopped = True
            finally:
                self._busy.release()

    def _has_the_mate_asked_for(self, search: Search) -> bool:
        wanted = search.limits.mate
        return bool(wanted and search.is_proven and self._checks.is_done and 0 < search.report(1).root.mate <= wanted)

    def _run(self, search: Search, task: ShortestMate, allowance: int, last_move: Move | None = None) -> None:
        """Give a task a slice of its allowance, and the tree what it proves. `last_move` is the one that it refutes."""
        before = self._table.nodes
        mate = task.run(min(SLICE, allowance - self._spent[task]))
        self._spent[task] += self._table.nodes - before
        if mate and last_move is not None:
            search.prove([last_move, *mate.line], -mate.plies - 1)
        elif mate:
            search.prove(mate.line, mate.plies)
            self._take_mate(search, mate.plies)

    def _work(self, search: Search, task: ShortestMate, allowance: int) -> None:
        while not task.is_done and self._spent[task] + LEAST_SLICE <= allowance and not _is_late(search):
            self._run(search, task, allowance)

    def _take_mate(self, search: Search, plies: int) -> None:
        self._quiet.beat(plies)
        self._mating[self._position.player] = self._line[0]["board"]["piece"].copy()
        self._quicken(search, LIKELY if self._is_study else AHEAD)

    def _attack(self, search: Search) -> None:
        playouts = search.playouts
        if playouts >= self._next_look:
            self._next_look, root = LOOK_GROWTH * playouts, search.report(1).root
            if root.mate > 0:
                self._take_mate(search, root.mate)
            elif root.mate == 0 and self._is_study and self._is_like_a_problem(root.winrate):
                self._quicken(search, LIKELY)
            elif root.winrate > WINNING:
                self._quicken(search, AHEAD)
        allowance = self._pace.allowance(max(0, playouts - self._paced_from))
        self._work(search, self._checks, SLICE + max(allowance, CHECKS.allowance(playouts)))
        while self._expects_mate and self._spent[self._quiet] < RENEWAL_NODES and not _is_late(search):
            self._run(search, self._quiet, RENEWAL_NODES)
            self._expects_mate = not (self._quiet.is_done or self._position.player in self._mating)
        self._work(search, self._quiet, allowance)
        if self._checks.is_done and self._checks.mate and self._lines > 1:
            self._lines -= 1
            self._excluded.append(self._checks.mate.line[0])
            self._checks.start(self._line[0], self._excluded, self._most)

    def _defend(self, search: Search) -> None:
        """Test the preferred move, and the next if that one is mated.

        A move that has just taken the lead gets a slice at once, since the search may end with it. A search in which
        every move is lost ends early, so there the solver goes on alone to find which holds out longest.
        """
        task, first = self._defence, self._spent[self._defence]
        allowance = (AHEAD if search.is_proven else CHECKS).allowance(search.playouts)
        if search.exhausted:
            allowance = max(allowance, RENEWAL_NODES)
        while (move := search.best_move()) is not None and move not in self._tested:
            if move != self._testing:
                self._start_defence(move)
                if move not in self._seen:
                    self._seen.add(move)
                    allowance = max(allowance, self._spent[task] + SLICE)
            is_up = time.monotonic() >= search.limits.deadline if search.exhausted else _is_late(search)
            late = is_up and self._spent[task] >= first + SLICE
            if not task.is_done and (late or self._spent[task] + LEAST_SLICE > allowance):
                return
            self._run(search, task, allowance, move)
            if task.is_done:
                self._tested.add(move)

    def _start_defence(self, move: Move) -> None:
        """Begin on the opponent's mate after a move, unless the rules end the game there."""
        advance(self._line, 0, move)
        self._testing, state = move, self._line[1]
        is_over = state["clock"] >= self._position.move_limit or int(state["board"]["hash"]) in self._table.barred
        self._defence.start(state, most=0 if is_over else MOST_PLIES)


def _is_late(search: Search) -> bool:
    return search.stopped or time.monotonic() >= search.limits.deadline


class MatingEngine(Engine[XiangqiPosition]):
    """An engine whose searches have a mate solver, except those that choose a move at one of the weaker levels."""

    def __init__(self, settings: Settings, evaluator: Evaluator[XiangqiPosition]) -> None:
        super().__init__(settings, evaluator)
        self._solver, self._is_weakened = MateSolver(settings.tree_mb), False

    def configure(self, settings: Settings) -> None:
        if settings.tree_mb != self.settings.tree_mb:
            self._solver = MateSolver(settings.tree_mb)
        super().configure(settings)

    def forget(self) -> None:
        super().forget()
        self._solver = MateSolver(self.settings.tree_mb)

    def warm_up(self, position: XiangqiPosition) -> None:
        """Also prove a mate, so that none of the solver's kernels is compiled or loaded on the clock."""
        self.think(XiangqiGame(read_fen(MATE_IN_ONE)).position(), Limits(visits=2))
        super().warm_up(position)

    def begin(self, position: XiangqiPosition, limits: Limits, restrictions: Sequence[Restriction] = ()) -> Search:
        search = super().begin(position, limits, restrictions)
        if self.settings.mate_solver and not self._is_weakened:
            self._solver.join(search, position, restrictions, self.settings.lines)
        return search

    def play(
        self,
        position: XiangqiPosition,
        limits: Limits,
        watch: Watcher | None = None,
        restrictions: Sequence[Restriction] = (),
        least: int = 1,
        exact: Container[int] = (),
    ) -> Report:
        self._is_weakened = self.settings.strength in LEVELS
        try:
            return super().play(position, limits, watch, restrictions, least, exact)
        finally:
            self._is_weakened = False
