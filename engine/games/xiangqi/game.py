"""A game of Xiangqi: its first position and its moves, which are always legal."""

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, cast

import numpy as np

from engine.errors import IllegalMoveError, InputError, Message
from engine.games.xiangqi.board import (
    EMPTY,
    FILE_OF,
    RANK_OF,
    RANKS,
    Move,
    Side,
    XiangqiBoard,
    ends,
    in_check,
    make_move,
    square_at,
)
from engine.games.xiangqi.fen import KINDS, SIDES, START, Fen, read_fen, rows_of
from engine.games.xiangqi.moves import MoveList, add_moves_of, count_leaves, list_moves
from engine.games.xiangqi.position import XiangqiPosition
from engine.games.xiangqi.rules import (
    ASIAN_RULE,
    CHECKMATE,
    PLAYING,
    REASONS,
    REPETITION_RULES,
    STALEMATE,
    Line,
    Referee,
    XiangqiState,
    advance,
    judge,
)
from engine.settings import Settings

FILE_LETTERS = "abcdefghi"
MAX_GAME_LENGTH = 10_000  # plies
USUAL_MOVE_LIMIT = 120
PERFT_SLICE = 4  # plies counted in one call of the kernel


@cache
def move_name(move: Move, first_rank: int = 0) -> str:
    return "".join(f"{FILE_LETTERS[FILE_OF[square]]}{RANK_OF[square] + first_rank}" for square in ends(move))


def read_coordinates(text: str, first_rank: int = 0) -> Move:
    match = re.fullmatch(r"([a-i])([0-9]{1,2})-?([a-i])([0-9]{1,2})", text.lower())
    if not match or not all(0 <= int(rank) - first_rank < RANKS for rank in (match[2], match[4])):
        ranks = {"first": first_rank, "last": first_rank + RANKS - 1}
        raise InputError(
            Message("{text!r} is not a move: files are a to i, and ranks {first} to {last}", text=text[:20], **ranks)
        )
    return make_move(*(square_at(FILE_LETTERS.index(match[at]), int(match[at + 1]) - first_rank) for at in (1, 3)))


@dataclass(frozen=True)
class Verdict:
    """What the rules say of a position: whether the game is over, why, and who has won."""

    reason: int
    result: int  # for Red

    @property
    def is_over(self) -> bool:
        return self.reason != PLAYING

    @property
    def is_mate(self) -> bool:
        return self.reason in (CHECKMATE, STALEMATE)

    @property
    def score(self) -> str:
        return ("1/2-1/2", "1-0", "0-1")[self.result] if self.is_over else "*"

    def __str__(self) -> str:
        return f"{self.score} ({REASONS[self.reason]})"


class XiangqiGame:
    """A game of Xiangqi in progress. It refuses illegal moves, but lets play go on past a `verdict`."""

    def __init__(
        self, first: Fen | None = None, moves: Iterable[Move] = (), move_limit: int = USUAL_MOVE_LIMIT
    ) -> None:
        self.first, self.move_limit = first or read_fen(START), move_limit
        self.rule = ASIAN_RULE  # on repetition
        self.moves: list[Move] = []
        self._line = np.zeros(64, XiangqiState.dtype)
        state, board = self._line[0], self.first.board()
        state.board, state.clock, state.checked = board, self.first.clock, in_check(board, self.first.player)
        for move in moves:
            self.push(move)

    def under(self, settings: Settings) -> Self:
        """Take the move limit and the repetition rule of the settings, and return this game."""
        self.move_limit, self.rule = settings.move_limit, REPETITION_RULES.index(settings.repetition_rule)
        return self

    def after(self, moves: Iterable[Move]) -> "XiangqiGame":
        game = copy.copy(self)
        game.moves, game._line = self.moves.copy(), self._line.copy()
        for move in moves:
            game.push(move)
        return game

    @property
    def state(self) -> XiangqiState:
        return cast(XiangqiState, self._line[len(self.moves)])

    @property
    def board(self) -> XiangqiBoard:
        return self.state.board

    @property
    def player(self) -> Side:
        return (self.first.player + len(self.moves)) % 2

    def fen(self) -> Fen:
        number = self.first.move_number + (self.first.player + len(self.moves)) // 2
        return Fen(rows_of(self.board), self.player, int(self.state.clock), number)

    def legal_moves(self) -> list[Move]:
        found: Any = MoveList.new()  # NumPy finds a field by its key several times as quickly as by attribute
        list_moves(self._line["board"][len(self.moves)], found)
        return cast(list[Move], found["moves"][: found["count"]].tolist())

    def _fault(self, move: Move) -> Message:
        source = ends(move)[0]
        if (piece := int(self.board.piece[source])) == EMPTY:
            return Message("there is no piece to move")
        if piece >> 3 != self.player:
            return Message("it is {side}'s turn", side=Message(SIDES[self.player]))
        add_moves_of(self.board, source, found := MoveList.new())
        if move not in found.moves[: found.count]:
            return Message("the {piece} cannot go there", piece=Message(KINDS[piece & 7]))
        return Message("it leaves the king in check, or facing the other king")

    def push(self, move: Move) -> None:
        if move not in self.legal_moves():
            raise IllegalMoveError(self._fault(move))
        if (ply := len(self.moves)) >= MAX_GAME_LENGTH:
            raise InputError(f"a game may have {MAX_GAME_LENGTH} plies at most")
        if ply + 1 == len(self._line):
            self._line = np.pad(self._line.view(np.uint8), (0, self._line.nbytes)).view(XiangqiState.dtype)
        advance(cast(Line, self._line), ply, move)
        self.moves.append(move)

    def pop(self) -> None:
        self.moves.pop()

    def verdict(self) -> Verdict:
        referee = Referee.new()
        referee.move_limit, referee.rule = self.move_limit, self.rule
        return Verdict(judge(referee, cast(Line, self._line), len(self.moves)), int(referee.result))

    def position(self) -> XiangqiPosition:
        line = cast(Line, self._line[: len(self.moves) + 1].copy())
        from_start = str(self.first).startswith(START[: START.index(" -")])
        origin = self.first, self.move_limit, self.rule
        return XiangqiPosition(origin, tuple(self.moves), line, self.move_limit, from_start, self.rule)

    def perft(self, depth: int, between: Callable[[], None] = lambda: None) -> int:
        """The number of lines of `depth` plies. `between` is called every few milliseconds, and may raise to stop."""
        between()
        if depth == 0:
            return 1
        if depth <= PERFT_SLICE:
            return count_leaves(XiangqiBoard.clone(self.board), depth, MoveList.array(depth), np.zeros(depth, np.int64))
        return sum(self.after([move]).perft(depth - 1, between) for move in self.legal_moves())
