"""Record a search's win rate at the root as its visits grow, and compare it with a deep search's verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.evaluator import Evaluator, Position
from engine.search.driver import Driver
from engine.search.tree import Tree
from engine.settings import Settings
from nets.evaluator import fixed_visits_engine

SAMPLES = 200  # the most in a trace
WARM_UP = 0.25  # the share of a search in which a swing does not count
MISJUDGED = 0.1  # of win rate, between the first evaluation and the verdict
RECOVERED = 1 / 3  # of that gap


def swing_of(values: NDArray[np.float64]) -> float:
    """The sum of a series' changes up and down, less its net change. For several rows, it is their total."""
    steps = np.diff(values)
    return float(np.abs(steps).sum() - np.abs(steps.sum(-1)).sum())


class Verdict(NamedTuple):
    """The move that a search chooses, and that move's win rate."""

    move: int
    winrate: float


@dataclass(frozen=True)
class Trace:
    """The root of one search, sampled as its visits grow. The arrays have an entry for each sample."""

    visits: NDArray[np.float64]  # the first is 1
    winrates: NDArray[np.float64]
    rates: NDArray[np.float64]  # alpha
    choice: Verdict

    @property
    def swing(self) -> float:
        return swing_of(self.winrates[self.visits >= WARM_UP * self.visits[-1]])

    def error(self, verdict: Verdict) -> float:
        return abs(float(self.winrates[-1]) - verdict.winrate)

    def recovery(self, verdict: Verdict) -> float | None:
        """The visits after which the win rate stays near the verdict, or all of them. None if it began near."""
        gaps = np.abs(self.winrates - verdict.winrate)
        if gaps[0] < MISJUDGED:
            return None
        last_far = np.flatnonzero(gaps > RECOVERED * gaps[0])[-1]
        return float(self.visits[min(last_far + 1, len(gaps) - 1)])


def _tree_by_batch(settings: Settings, evaluator: Evaluator[Any], position: Position) -> Iterator[Tree]:
    """The tree after each batch of a search of `settings.visits`."""
    engine = fixed_visits_engine(settings, evaluator)
    driver = Driver([search := engine.search(position)])
    search.slice = 1 + (settings.visits or 1) // (2 * SAMPLES)
    while driver.step():
        yield engine.tree


def late_choices(settings: Settings, evaluator: Evaluator[Any], position: Position, count: int) -> list[int]:
    """The move that would be played at each of `count` even steps over the second half of a search."""
    moves: list[int] = []
    for tree in _tree_by_batch(settings, evaluator, position):
        while count + len(moves) < 2 * count * tree.visits // (settings.visits or 1):
            moves.append(tree.report(1).candidates[0].move)
    return moves + [tree.report(1).candidates[0].move] * (count - len(moves))


def trace(settings: Settings, evaluator: Evaluator[Any], position: Position, samples: int = SAMPLES) -> Trace:
    """Search from an empty tree for `settings.visits`."""
    rows, due, gap = [], 0.0, (settings.visits or 1) / samples
    for tree in _tree_by_batch(settings, evaluator, position):
        if tree.visits >= min(due, settings.visits or 1):
            rows.append((tree.visits, tree.report(0).root.winrate, tree.rate))
            due += gap
    best = tree.report(1).candidates[0]
    visits, winrates, rates = np.array(rows).T
    return Trace(visits, winrates, rates, Verdict(best.move, best.winrate))
