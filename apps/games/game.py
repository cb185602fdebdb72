"""The interface of a game for two players. docs/developers/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from apps.games.playouts import PlayoutPosition, RandomPlayouts
from apps.language import Domain
from engine.engine import Engine, seed_of
from engine.errors import InputError, Message
from engine.evaluator import Position
from engine.records import read_text
from engine.search.parameters import SearchParameters
from engine.search.report import Candidate, Report
from engine.search.search import Limits
from engine.search.tree import Tree
from engine.settings import Settings

_ = Domain("play").gettext
Opinions = Callable[[], Sequence[Iterable[str] | None]]  # asks each player for its list of dead stones, if it has one


class Ending(NamedTuple):
    """How a game has ended. The score and the margin are player 0's."""

    score: float  # 1, 0.5 or 0
    reason: str = ""
    detail: str = ""
    margin: float | None = None  # if points were counted
    dead: frozenset[int] = frozenset()  # the stones that a judge took off for that count


class Game(ABC):
    """A game in progress, between players 0 and 1. A move is a number from 0 to 32767.

    The abstract methods are enough to play it in the terminal and in a match, by random playouts.
    """

    sides: ClassVar[tuple[str, str]]  # the players' names, player 0's first
    suffix: ClassVar[str] = ".txt"  # of the records that it writes
    protocols: ClassVar[tuple[str, ...]] = ()  # that its engines speak, the usual one first
    own_settings: ClassVar[tuple[str, ...]] = ()  # those that it uses of the settings that not every game has
    has_sizes: ClassVar[bool] = False
    parameters: ClassVar[SearchParameters] = SearchParameters()

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.moves: list[int] = []

    @classmethod
    def new(cls, settings: Settings, size: str | None = None, handicap: int = 0, giver: int = 1) -> Self:
        """A game with no move played. `size` counts if it `has_sizes`, and `giver` is the player who gives odds."""
        if handicap:
            raise InputError("this game has no handicap")
        return cls(settings)

    @classmethod
    def rule_name(cls, settings: Settings) -> str:
        """The backup rule that these settings search with."""
        return cls.parameters.rule_name(settings.backup)

    def copy(self) -> Self:
        return deepcopy(self)

    # The rules

    @abstractmethod
    def legal_moves(self) -> list[int]: ...

    @abstractmethod
    def ending(self) -> Ending | None:
        """How the game has ended. It is None while the game goes on, or if only `judge` can tell."""

    @abstractmethod
    def rows(self) -> Sequence[str]:
        """The board from the top, with a character for each cell."""

    @property
    def player(self) -> int:
        return len(self.moves) % 2

    @property
    def is_over(self) -> bool:
        return self.ending() is not None

    def push(self, move: int) -> None:
        self.moves.append(move)

    def pop(self) -> None:
        self.moves.pop()

    def judge(self, engine: Engine[Any] | None = None, opinions: Opinions | None = None) -> Ending:
        """The ending of a game that is over or is cut short. A count may need the players' `opinions`, or an engine."""
        return self.ending() or Ending(0.5, "length of the game")

    # Notation

    @abstractmethod
    def name(self, move: int) -> str:
        """A move as one word, as protocols and files of openings write it."""

    def move_names(self) -> list[str]:
        return [self.name(move) for move in self.moves]

    def parse(self, text: str) -> int:
        """The move of this `name`. If it is not legal, this method or `push` raises an `InputError` that says why."""
        for move in self.legal_moves():
            if self.name(move).lower() == text.lower():
                return move
        raise InputError(Message("{text!r} is not a legal move", text=text[:20]))

    def play(self, text: str) -> None:
        self.push(self.parse(text))

    def parse_typed(self, text: str) -> int:
        """A legal move, in any notation that a person may type."""
        return self.parse("".join(text.split()))

    def describe(self, move: int, ascii_only: bool) -> str:
        """A legal move, as it is shown to a person."""
        return self.name(move)

    def how_to_move(self, ascii_only: bool) -> str:
        return _("a move such as {move}").format(move=self.name(self.new(self.settings).legal_moves()[0]))

    # Records

    def record(self, ending: Ending | None, facts: Mapping[str, str] = {}) -> str:
        """The text of a saved game. The `facts` of a match's game are its round, first, second and termination."""
        lines = [f"# {name}: {text}" for name, text in facts.items()]
        if ending:
            lines.append(f"# result: {ending.score:g}-{1 - ending.score:g}")
        return "\n".join([*lines, " ".join(self.move_names())])

    def load(self, path: Path) -> Self:
        """The game in a file. It has this game's rules where the file names none."""
        game = self.new(self.settings)
        for line in read_text(path).splitlines():
            for word in line.partition("#")[0].split():
                if game.is_over:
                    raise InputError(f"{word[:20]!r} comes after the end of the game")
                game.play(word)
        return game

    # The engine

    @classmethod
    def open_engine(cls, settings: Settings) -> Engine[Any]:
        if settings.names_net:
            raise InputError("this game is played without a net")
        return Engine(settings, RandomPlayouts(seed_of(settings)))

    def position(self, advantage: float = 0.0) -> Position:
        """The position for that engine. `advantage` is the setting of the player who searches."""
        return PlayoutPosition(self.copy(), type(self), tuple(self.moves), self.player, self.parameters)

    def choose(self, engine: Engine[Any], limits: Limits) -> tuple[int | None, Report]:
        """The engine's move, or None if it resigns, and its search."""
        report = engine.play(self.position(), limits)
        return report.candidates[0].move, report

    def choice(self, tree: Tree) -> Candidate:
        """The move to play after a finished search, in a match's fast mode."""
        return tree.report(1).candidates[0]

    def dead_stones(self) -> list[str]:
        """The stones that players in the fast mode agree to take off."""
        return []


class RecordedGame(Game):
    """A game whose records can also be reviewed and learned from. `engine.records.FORMATS` lists their formats."""

    collections: ClassVar[tuple[str, ...]]  # the suffixes of further formats, which only training reads
    most_moves: ClassVar[int]
    size: tuple[int, int]  # the board's width and height
    state: Any  # the game as its own package under engine/games has it

    @abstractmethod
    def cells(self, move: int) -> list[int]:
        """Where a move starts, if anywhere, and where it ends. Cells count along the `rows`."""

    @staticmethod
    @abstractmethod
    def split(data: bytes, suffix: str, encoding: str | None) -> dict[str, bytes]:
        """The records in a file, in UTF-8, by their places in it."""

    @classmethod
    @abstractmethod
    def read(cls, settings: Settings, data: bytes) -> tuple[Self, Ending | None]:
        """One of those records at its last move, and the result that it states."""
