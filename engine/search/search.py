"""One search: a tree, and the limits that say how many more leaves it wants. `driver.py` has them evaluated."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engine.evaluator import Evaluator, Position, Walker, Worker
from engine.search.leaf import MAX_MOVES, Leaf
from engine.search.report import Report
from engine.search.tree import Tree

SLICE = 512  # the most visits that a lone walker makes in one call
LONGEST_SLICE = 8  # times that. Slices grow with the threads, so that these seldom meet at the GIL
VISITS_PER_WALKER = 32  # a small tree has work for only a few threads


@dataclass
class Limits:
    """When a search stops: visits, playouts or time. They may be changed while it runs."""

    visits: int | None = None  # of the root, those of earlier searches included
    deadline: float = math.inf  # by `time.monotonic`
    needs_move: bool = True  # if so, nothing stops the search before the root is evaluated
    playouts: int | None = None  # the visits that this search may add
    usual: tuple[float, float] | None = None  # the start and length of a usual move, where the clock allows others
    least_visits: int = 1  # that the deadline waits for
    mate: int | None = None  # a search with a mate solver stops at a mate in so many plies or fewer
    wake: threading.Event | None = None  # setting it has an engine call the search's watcher at once

    def allow(self, playouts: int) -> None:
        """Lower the limit on playouts to this, if it is higher."""
        self.playouts = playouts if self.playouts is None else min(self.playouts, playouts)


class Batching(NamedTuple):
    """How many leaves a tree gives out at once. `Evaluator` explains the fields."""

    batch_size: int
    visits_per_leaf: int
    most_pending: int | None = None

    @classmethod
    def of(cls, evaluator: Evaluator[Any], workers: int = 1) -> "Batching":
        """For a tree that so many workers serve."""
        size, most = evaluator.batch_size, evaluator.most_pending
        return cls(min(size, math.ceil(most / workers)) if most else size, evaluator.visits_per_leaf, most)


class Lane:
    """A worker, with room for one batch of leaves. One thread at a time uses it."""

    def __init__(self, evaluator: Evaluator[Any], number: int) -> None:
        self.worker: Worker[Any] = evaluator.worker(number)
        self.walker = self.worker if isinstance(self.worker, Walker) else None
        self.walks = False  # its share is a slice of visits, and not a batch of leaves
        self.leaves = Leaf.array(1 if self.walker else 2 * evaluator.batch_size)
        self.root: Position | None = None

    def begin(self, root: Position) -> None:
        self.worker.begin(root)
        self.root = root


class Lanes:
    """The idle lanes of one evaluator. More are made as they are needed, with the next of `numbers`."""

    def __init__(self, evaluator: Evaluator[Any], numbers: Iterator[int]) -> None:
        self._evaluator, self._numbers = evaluator, numbers
        self._idle: list[Lane] = []
        self.give_back = self._idle.append

    def take(self) -> Lane:
        """The one given back last, which is warm in this core's cache."""
        return self._idle.pop() if self._idle else Lane(self._evaluator, next(self._numbers))


Share = tuple["Search", Lane, int]  # one search's part of a batch: a lane, and its leaves or visits


class Search:
    """A tree whose root has been set to `position`, on its way to its limits."""

    def __init__(self, tree: Tree, position: Position, limits: Limits, lanes: Lanes, batching: Batching) -> None:
        self.tree, self.position, self.limits, self.lanes, self._batching = tree, position, limits, lanes, batching
        self.started = time.monotonic()
        self.stopped = False  # it gathers no more
        self.exhausted = False  # it stopped because a walk found every line settled
        self.helper: Callable[[Search], None] | None = None  # runs after each batch, and once the search has stopped
        self.lock: threading.Condition  # its driver's, which guards the tree
        self.slice = SLICE
        self._inherited = tree.visits
        self._first_value = tree.value if tree.visits else None  # where earlier searches left it
        self._walks = False  # its evaluator's workers are walkers; it is known once the root has been gathered
        self._walkers = self._promised = 0  # the slices under way, and their visits
        self._table_hits = 0

    @property
    def playouts(self) -> int:
        """The visits that this search has added."""
        return self.tree.visits - self._inherited

    @property
    def is_rooted(self) -> bool:
        """Whether the root has been evaluated, so that there is something to report."""
        return self.tree.root_ready

    @property
    def is_proven(self) -> bool:
        return self.tree.is_proven

    @property
    def pending(self) -> int:
        """The visits that are under way."""
        return self._promised or self.tree.pending

    @property
    def is_done(self) -> bool:
        return not self.pending and self._wanted() <= 0

    def _wanted(self) -> int:
        """How many leaves to gather now. It is 0 or less at a limit, or while enough are being evaluated."""
        tree, limits = self.tree, self.limits
        if self.stopped or tree.is_over:
            return 0
        if not tree.root_ready:
            return 1
        visits, pending = tree.visits, self.pending
        if time.monotonic() >= limits.deadline and visits + pending >= limits.least_visits:
            return 0
        batch_size, visits_per_leaf, most_pending = self._batching
        if self._walks:
            batch_size = self.slice * min(1 + self._walkers, LONGEST_SLICE)
            wanted = visits if self._walkers <= visits // VISITS_PER_WALKER else 0
        elif most_pending:
            wanted = min(1 + visits // visits_per_leaf, most_pending) - pending
        else:
            wanted = 1 + visits // visits_per_leaf
        if limits.visits is not None:
            wanted = min(wanted, limits.visits - visits - pending)
        if limits.playouts is not None:
            wanted = min(wanted, limits.playouts + self._inherited - visits - pending)
        return min(wanted, batch_size)

    def gather(self, room: int) -> Share | None:
        """Up to `room` new leaves, or visits for `walk` to make. Their lane goes back through `apply` or `abandon`."""
        if (wanted := min(room, self._wanted())) <= 0:
            return None
        lane = self.lanes.take()
        self._walks = lane.walker is not None
        lane.walks = self._walks and self.tree.root_ready
        if lane.walks:
            self._walkers += 1
            self._promised += wanted
            return self, lane, wanted
        if count := self.tree.gather(lane.leaves, wanted):
            return self, lane, count
        self.lanes.give_back(lane)
        self.stopped |= not self.tree.pending  # nothing is in the way, so every line is settled
        return None

    def walk(self, lane: Lane, count: int) -> None:
        """Make a slice's visits. It needs no lock."""
        assert lane.walker
        lane.walker.visit(self.tree.shared, count)

    def _end_slice(self, lane: Lane, count: int) -> None:
        assert lane.walker
        walk: Any = lane.walker.walk  # NumPy finds a field by its key several times as quickly as by attribute
        self._walkers -= 1
        self._promised -= count
        self._table_hits += int(walk["table_hits"])
        self.exhausted |= bool(walk["exhausted"])
        self.stopped |= self.exhausted

    def apply(self, lane: Lane, count: int) -> None:
        if lane.walks:
            self._end_slice(lane, count)
        else:
            self.tree.apply(lane.leaves, count)
        self.lanes.give_back(lane)

    def abandon(self, lane: Lane, count: int) -> None:
        """Give up leaves that could not be evaluated, and stop."""
        if lane.walks:
            self._end_slice(lane, count)
        else:
            self.tree.abandon(lane.leaves, count)
        self.lanes.give_back(lane)
        self.stopped = True

    def report(self, most: int = MAX_MOVES, least: int = 1) -> Report:
        with self.lock:
            report = self.tree.report(most, least)
            return replace(report, playouts=self.playouts, table_hits=report.table_hits + self._table_hits)

    def prove(self, line: Sequence[int], plies: int) -> None:
        """`Tree.prove`, from any thread, once the search `is_rooted`."""
        with self.lock:
            self.tree.prove(line, plies)

    def best_move(self) -> int | None:
        with self.lock:
            return self.tree.best_move()

    def has_had_its_time(self) -> bool:
        """Whether the usual time for a move is up. An obvious move gets less, and a close or worsening one more."""
        if not (self.limits.usual and self.is_rooted):
            return False
        (start, seconds), parameters = self.limits.usual, self.tree.parameters
        with self.lock:
            rivalry, signal = self.tree.rivalry(), self.tree.falling_signal()
        fall = 0.0 if self._first_value is None else max(0.0, self._first_value - self.tree.value)
        pace = parameters.least_pace + parameters.doubt_pace * rivalry + parameters.fall_pace * fall
        return time.monotonic() - start > seconds * (pace + parameters.signal_pace * signal)
