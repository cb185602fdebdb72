"""Xiangqi rows from inside the trees of our own search, so that one search labels about ten positions.

docs/developers/training.md says how the weights of the targets were fitted.
"""

from collections.abc import Sequence

import numpy as np

from apps.games.game import Game
from apps.train.archive import Array
from apps.train.labelled_games import KEPT_MOVES, Row
from apps.train.recipe import LEAST_TREE_VISITS, Recipe
from apps.train.target import Value
from apps.train.teachers import open_evaluator, search_settings
from apps.train.tree_nodes import Searched, searched_nodes
from engine.games.xiangqi.position import XiangqiPosition
from engine.search.constants import with_defaults
from nets.evaluator import fixed_visits_engine

NARROW_SEARCH = {
    "puct_scale": 1.25,
    "exploration_power": 0.5,
    "temperature": 1.15,
    "root_temperature": 1.15,
    "urgency_cut": 0.0,
}
LEADER_SHARE = 0.25  # of a row's value. The rest is the node's own
PRIOR_POWER, VISITS_POWER, GAP_COST, UNTRIED_COST = 0.55, 0.4, 7.0, 1.4  # in the log of a move's chance to be best
GAPS = (-0.05, 0.3)  # a move's value is believed to trail the leader's within these
LOST, PROVEN_COST = -0.99, 10.0  # and that cost is for a move that is lost, or that misses a win


class TreeTeacher:
    """Our own search, whose well-visited nodes are all rows."""

    def __init__(self, recipe: Recipe) -> None:
        settings = search_settings(recipe, "trees")
        settings = settings.changed({"constants": with_defaults(settings.constants, **NARROW_SEARCH)})
        self._engine = fixed_visits_engine(settings, open_evaluator(recipe.game, settings))
        self._stride = recipe.stride

    def search(self, game: Game) -> Searched:
        position = game.position()
        assert isinstance(position, XiangqiPosition)
        return searched_nodes(self._engine.solve(position), position, LEAST_TREE_VISITS, self._stride)


def chances_to_be_best(nodes: Array) -> Array:
    """The policy of `SearchedNode`s, as [node, move]: from each move's prior, visits and value."""
    values, visits, tried = nodes["values"], nodes["visits"], nodes["visits"] > 0
    costs = np.where(tried, GAP_COST * (values[:, :1] - values).clip(*GAPS), UNTRIED_COST)
    costs += PROVEN_COST * ((values < LOST) | (values[:, :1] > -LOST) & (values < -LOST))
    odds = nodes["priors"] ** PRIOR_POWER * (visits + 1) ** VISITS_POWER * np.exp(-costs)
    return np.asarray(odds / odds.sum(1, keepdims=True))


def sampled(shares: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The places and shares of `count` moves in each row, by priority sampling.

    A rare move is kept now and then with a larger share. If only the likeliest were kept, a net would forget the rest.
    """
    priorities = shares / (1 - rng.random(shares.shape))
    order = np.argsort(-priorities, 1, kind="stable")[:, : count + 1]
    kept = np.take_along_axis(shares, order[:, :count], 1)
    kept = np.maximum(kept, np.take_along_axis(priorities, order[:, count:], 1))
    return order[:, :count], kept / kept.sum(1, keepdims=True)


def _plies_to_next(searches: Sequence[Searched]) -> list[int]:
    """For each node on the line that was played, how far it is to the next."""
    plies = []
    for nodes, line in searches:
        steps = int(nodes["leads"].sum()) - 1
        plies += [1] * steps + [len(line) - steps]
    return plies


def _values(nodes: Array, plies: Sequence[int], end: Value | None, decay: float) -> Array:
    """The nodes' results and draws. Those on the line that was played look ahead along it, by TD(λ)."""
    views = 1 - 2 * nodes["turn"][:, 0].astype(np.float32)
    results = nodes["value"] + LEADER_SHARE * (nodes["values"][:, 0] - nodes["value"])
    values = np.stack([views * results, nodes["draw"]], 1)
    later = np.array([end.result, end.draw], np.float32) if end else None
    for index, distance in zip(np.flatnonzero(nodes["leads"])[::-1], plies[::-1], strict=True):
        if later is not None:
            values[index] += decay**distance * (later - values[index])
        later = values[index]
    values[:, 0] *= views
    return values.clip([-1, 0], 1).astype(np.float32)


def rows_of(searches: Sequence[Searched], end: Value | None, decay: float, rng: np.random.Generator) -> list[Row]:
    """The rows of searches that each began where the last one's line ended. `end` is known if the game ended too."""
    nodes = np.concatenate([search.nodes for search in searches])
    places, shares = sampled(chances_to_be_best(nodes), KEPT_MOVES, rng)
    columns = {
        "pieces": nodes["pieces"].copy(),
        "turn": nodes["turn"].copy(),
        "moves": np.take_along_axis(nodes["moves"], places, 1),
        "policy": shares.astype(np.float16),
        "value": _values(nodes, _plies_to_next(searches), end, decay),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
