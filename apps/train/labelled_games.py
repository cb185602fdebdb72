"""What labelling needs beyond a `Game`: new games, and positions as a shard's rows (see docs/developers/formats.md)."""

import random
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

from apps.games.game import RecordedGame
from apps.games.go import HANDICAP_KOMI, Go
from apps.games.xiangqi import Xiangqi
from apps.train.archive import Array
from apps.train.problems import life_and_death
from apps.train.recipe import Recipe
from apps.train.target import Target, Value
from engine.games.go.board import BLACK, MAX_SIZE, MIN_SIZE, PASS, POINTS, WHITE
from engine.games.go.game import GoGame, Setup
from engine.games.go.handicap import fixed_points, most_fixed
from engine.games.go.rules import NAMED_RULES
from engine.games.xiangqi.board import FILES, RANKS, square_at
from engine.games.xiangqi.game import XiangqiGame
from engine.search.leaf import Leaf
from nets.evaluator import NO_CACHE
from nets.go.batch import GoBatch
from nets.go.contract import MULTIPLIERS, Contract

G = TypeVar("G", bound=RecordedGame)
Row = dict[str, Array]
ILLEGAL, UNOWNED, OWNER_STEPS = -1, -128, 127  # in a row of Go
KEPT_MOVES = 12  # of a Xiangqi policy
SQUARE_OF = np.array([square_at(file, rank) for rank in range(RANKS) for file in range(FILES)])
USUAL_RULES = (*NAMED_RULES, *["chinese"] * 7, *["japanese"] * 4)
MOST_KOMI = 60
XIANGQI_PLIES = 240


class Labelling(ABC, Generic[G]):
    """How one game's positions become training data."""

    kind: type[G]
    stored_as_moves = False  # a shard is smallest with each game's rows together

    @abstractmethod
    def new_games(self, recipe: Recipe, rng: random.Random, count: int) -> list[G]:
        """Games with no move played, all on one size of board."""

    @abstractmethod
    def usual_length(self, game: G) -> int:
        """The plies that few games on this board exceed."""

    @abstractmethod
    def row(self, game: G, target: Target) -> Row: ...

    def take_back(self, game: G) -> bool:
        """Take back a recorded move, and tell whether it is one to learn from."""
        game.pop()
        return True

    def even_out(self, game: G, value: Value, rng: random.Random) -> None:
        """Make the game close again, if it has a komi."""

    def problem(self, game: G, rng: random.Random) -> G | None:
        """A problem to play out, which is set into a position of a finished game."""
        return None


@cache
def _go_encoder() -> tuple[GoBatch, Any]:
    contract = Contract(8, MULTIPLIERS | {"outputScale": 1.0}, None, False, False, False)
    return GoBatch(contract, 1, symmetry=0), Leaf.array(1)


def _board_size(recipe: Recipe, rng: random.Random) -> tuple[int, int]:
    """A random size. Each entry of `sizes` gets about as many positions, so a small board gets more games."""
    (size,) = rng.choices(recipe.sizes, [1 / (11 if size == "any" else size) ** 2 for size in recipe.sizes])
    if isinstance(size, int):
        return size, size
    width, height = (rng.randint(MIN_SIZE, MAX_SIZE) for _ in range(2))
    return width, height if rng.random() < 0.3 else width


class GoLabelling(Labelling[Go]):
    """Go's games vary in size, rules, komi and handicap, and a row holds the inputs of KataGo's nets."""

    kind = Go

    def new_games(self, recipe: Recipe, rng: random.Random, count: int) -> list[Go]:
        size, games = _board_size(recipe, rng), []
        for _ in range(count):
            setup, komi = Setup(*size), round(2 * rng.gauss(7, 1.5)) / 2
            if most_fixed(*size) and rng.random() < 0.1:
                points = fixed_points(*size, rng.randint(2, min(most_fixed(*size), min(size) // 2)))
                setup, komi = Setup(*size, tuple((BLACK, point) for point in points), WHITE), HANDICAP_KOMI
            games.append(Go(recipe.settings, GoGame(setup, NAMED_RULES[rng.choice(USUAL_RULES)], komi)))
        return games

    def usual_length(self, game: Go) -> int:
        return len(game.state.points) * 5 // 4 + 10

    def row(self, game: Go, target: Target) -> Row:
        (encoder, leaves), value, view = _go_encoder(), target.value, 1 - 2 * game.player
        encoder.begin(game.position())
        encoder.prepare(NO_CACHE, leaves, 1)
        feed, policy = encoder.feed(1), np.full(POINTS, ILLEGAL, np.float16)
        policy[leaves[0].moves[: leaves[0].count]] = 0
        policy[target.moves] = target.shares
        unknown = np.full(len(game.state.points), UNOWNED)
        ownership = unknown if value.ownership is None else np.rint(view * OWNER_STEPS * value.ownership)
        return {
            "planes": np.packbits(feed["InputSpatial"].ravel() > 0),
            "globals": feed["InputGlobal"].ravel().astype(np.float16),
            "policy": policy[[*game.state.points, PASS]],
            "value": np.array([view * value.result, view * value.score, value.spread, view * value.lead], np.float32),
            "ownership": ownership.astype(np.int8),
        }

    def take_back(self, game: Go) -> bool:
        """A record may hold moves that the rules forbid: out of turn, after the end, or in a ko."""
        colour, move = game.state.moves[-1]
        game.pop()
        return colour == game.player and not game.is_over and move in game.legal_moves()

    def even_out(self, game: Go, value: Value, rng: random.Random) -> None:
        komi = game.state.komi + value.lead + rng.gauss(0, 1 + value.spread / 4)
        game.state.komi = min(max(round(2 * komi) / 2, -MOST_KOMI), MOST_KOMI)

    def problem(self, game: Go, rng: random.Random) -> Go | None:
        state = life_and_death(game.state, rng)
        return Go(game.settings, state) if state else None


class XiangqiLabelling(Labelling[Xiangqi]):
    """Xiangqi's games begin at the usual position, and a row holds the pieces and the likeliest moves."""

    kind, stored_as_moves = Xiangqi, True

    def new_games(self, recipe: Recipe, rng: random.Random, count: int) -> list[Xiangqi]:
        return [Xiangqi(recipe.settings, XiangqiGame()) for _ in range(count)]

    def usual_length(self, game: Xiangqi) -> int:
        return XIANGQI_PLIES

    def row(self, game: Xiangqi, target: Target) -> Row:
        state, player = game.state.state, game.player
        moves, shares = np.zeros(KEPT_MOVES, np.int16), np.zeros(KEPT_MOVES, np.float16)
        kept = np.argsort(-target.shares, kind="stable")[:KEPT_MOVES]
        moves[: len(kept)] = np.asarray(target.moves)[kept]
        shares[: len(kept)] = target.shares[kept] / target.shares[kept].sum()
        return {
            "pieces": state.board.piece[SQUARE_OF],
            "turn": np.array([player, min(state.clock, 255)], np.uint8),
            "moves": moves,
            "policy": shares,
            "value": np.array([(1 - 2 * player) * target.value.result, target.value.draw], np.float32),
        }


LABELLINGS: dict[str, Labelling[Any]] = {"go": GoLabelling(), "xiangqi": XiangqiLabelling()}
