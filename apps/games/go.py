"""Go behind the `Game` interface."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, Self

from apps.games.game import Ending, Opinions, RecordedGame
from apps.language import Domain
from engine.engine import Engine
from engine.errors import InputError
from engine.games.go import formats, passing, scoring, sgf
from engine.games.go.board import BLACK, PASS, WHITE, Colour, Move
from engine.games.go.game import MAX_GAME_LENGTH, GoGame, Setup, read_size
from engine.games.go.handicap import fixed_points
from engine.games.go.judgement import Judgement, judge
from engine.games.go.player import GoPlayer
from engine.games.go.position import GO_SEARCH, PLAYOUT_SEARCH, GoPosition
from engine.games.go.rules import parse_rules
from engine.search.leaf import MAX_MOVES
from engine.search.report import Candidate, Report
from engine.search.search import Limits
from engine.search.tree import Tree
from engine.settings import Settings
from nets.go.loader import open_go

_ = Domain("play").gettext
HANDICAP_KOMI = 0.5
TAGS = {"round": "RO", "first": "PB", "second": "PW", "termination": "GC"}
MARKS = {"resignation": "R", "adjudication": "R", "time": "T"}  # in SGF's results; any other loss is a forfeit
_JUDGING = Lock()  # a match's threads share one referee
_referee = cache(open_go)
_player = cache(GoPlayer)  # one for each engine, since it remembers the run of turns that leads to resigning


def counted(margin: float, reason: str = "count", dead: frozenset[int] = frozenset()) -> Ending:
    """The ending of a game with this margin for Black."""
    return Ending(float(margin > 0) if margin else 0.5, reason, margin=margin, dead=dead)


class Go(RecordedGame):
    """A game of Go. `state` has its rules and board, and a record may give it a `mover` who is out of turn."""

    sides, suffix, collections = ("Black", "White"), ".sgf", (".sgfs",)
    protocols, has_sizes, parameters, most_moves = ("gtp",), True, GO_SEARCH, MAX_GAME_LENGTH
    own_settings = (
        *("rules", "komi", "advantage", "score_weight", "bias"),
        *("playouts", "human_net", "human_profile", "imitation"),
    )
    state: GoGame
    _judged: tuple[int, Judgement] | None = None  # with the hash of its board

    def __init__(self, settings: Settings, state: GoGame, mover: Colour | None = None) -> None:
        self.settings, self.state, self._mover = settings, state, mover
        self.moves, self.size = [move for _, move in state.moves], (state.setup.width, state.setup.height)

    @classmethod
    def new(cls, settings: Settings, size: str | None = None, handicap: int = 0, giver: int = WHITE) -> Self:
        """White always gives the handicap. The usual board is small without a net: playouts are lost on a large one."""
        width, height = read_size(size or ("19" if settings.has_net else "9"))
        stones = tuple((BLACK, point) for point in fixed_points(width, height, handicap)) if handicap > 1 else ()
        komi = HANDICAP_KOMI if handicap and settings.komi == Settings().komi else settings.komi
        setup = Setup(width, height, stones, WHITE if stones else BLACK)
        return cls(settings, GoGame(setup, parse_rules(settings.rules), komi))

    @classmethod
    def rule_name(cls, settings: Settings) -> str:
        return (GO_SEARCH if settings.has_net else PLAYOUT_SEARCH).rule_name(settings.backup)

    def copy(self) -> Self:
        return type(self)(self.settings, self.state.until(len(self.moves)), self._mover)

    def legal_moves(self) -> list[Move]:
        return self.state.legal_moves(self.player)

    def ending(self) -> Ending | None:
        if self.state.is_void:
            return Ending(0.5, "endless cycle")
        if self.is_over and self.state.rules.counts_every_stone:
            return counted(scoring.count(self.state).margin)
        return None

    def rows(self) -> list[str]:
        return self.state.rows()

    def cells(self, move: Move) -> list[int]:
        return [] if move == PASS else [self.state.points.index(move)]

    @property
    def player(self) -> Colour:
        return self.state.player if self._mover is None else self._mover

    @property
    def is_over(self) -> bool:
        return self.state.has_ended

    def push(self, move: Move) -> None:
        self.state.push(self.player, move)
        self._mover = None
        super().push(move)

    def pop(self) -> None:
        self.state.pop()
        super().pop()

    def _agreed(self, opinions: Opinions) -> frozenset[int] | None:
        with suppress(InputError):
            lists = [None if dead is None else frozenset(map(self.state.setup.parse, dead)) for dead in opinions()]
            if (dead := lists[0]) == lists[1] and dead is not None:
                return dead.intersection(point for _, point in self.state.stones())
        return None

    def judge(self, engine: Engine[Any] | None = None, opinions: Opinions | None = None) -> Ending:
        if opinions and self.is_over and (dead := self._agreed(opinions)) is not None:
            return counted(scoring.count(self.state, dead).margin)
        with _JUDGING:
            referee = _player(engine) if engine else _referee(self.settings.changed({"threads": 1}))
            count, margin = referee.judge(self.state)
        return counted(margin, "referee's count", count.dead)

    def name(self, move: Move) -> str:
        return self.state.setup.name(move)

    def parse(self, text: str) -> Move:
        self.state.check_legal(move := self.state.setup.parse(text))
        return move

    def describe(self, move: Move, ascii_only: bool) -> str:
        return _("pass") if move == PASS else self.name(move)

    def how_to_move(self, ascii_only: bool) -> str:
        return _("a point such as D4, or pass")

    def record(self, ending: Ending | None, facts: Mapping[str, str] = {}) -> str:
        result = None
        if ending:
            mark = f"{abs(ending.margin):g}" if ending.margin else MARKS.get(ending.reason, "F")
            result = "0" if ending.score == 0.5 else f"{'WB'[int(ending.score)]}+{mark}"
        return sgf.write_game(self.state, result, {TAGS[name]: text for name, text in facts.items()})

    def load(self, path: Path) -> Self:
        state = formats.load_game(path, self.settings.encoding, self.state.rules, self.state.komi)
        return type(self)(self.settings, state)

    @staticmethod
    def split(data: bytes, suffix: str, encoding: str | None) -> dict[str, bytes]:
        if not suffix.startswith(".sgf"):
            return {"": formats.as_sgf(data, suffix, encoding)}
        games = sgf.split_games(formats.decode(data, encoding).encode())
        return {f"game {number}": game for number, game in enumerate(games, 1)}

    @classmethod
    def read(cls, settings: Settings, data: bytes) -> tuple[Self, Ending | None]:
        game = cls(settings, sgf.read_game(data, parse_rules(settings.rules), settings.komi))
        result = sgf.read_result(data).upper()
        if not (won := re.match(r"([BW])\+(\d{1,3}(?:\.\d+)?\b)?", result)):
            return game, counted(0.0) if result in ("0", "DRAW", "JIGO") else None
        score = float(won[1] == "B")
        return game, Ending(score, margin=(2 * score - 1) * float(won[2]) if won[2] else None)

    @classmethod
    def open_engine(cls, settings: Settings) -> Engine[Any]:
        return open_go(settings).engine

    def position(self, advantage: float = 0.0) -> GoPosition:
        return self.state.position(self.player, advantage)

    def choose(self, engine: Engine[Any], limits: Limits) -> tuple[Move | None, Report]:
        decision = _player(engine).choose(self.state, self.player, limits)
        return decision.move, decision.report

    def _judgement(self) -> Judgement:
        """The board's judgement. It asks no net, so that it favours neither player's."""
        if not self._judged or self._judged[0] != self.state.board.hash:
            self._judged = int(self.state.board.hash), judge(self.state, None)
        return self._judged[1]

    def choice(self, tree: Tree) -> Candidate:
        best = super().choice(tree)
        if best.move != PASS:
            return best
        outlook = passing.Outlook(self.state, self.player, self._judgement())
        candidates = tree.report(MAX_MOVES, MAX_MOVES).candidates
        for moves in outlook.moves_before_passing(best.winrate):
            other = next((found for found in candidates if found.move in moves), None)
            if other and outlook.can_afford(other, best):
                return other
        return best

    def dead_stones(self) -> list[str]:
        return list(map(self.name, self._judgement().dead))
