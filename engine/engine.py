"""The Engine: an evaluator, its threads and a tree that lasts from move to move."""

import itertools
import math
import random
import threading
import time
from collections.abc import Callable, Container, Sequence
from typing import Generic, Self

from engine.clock import Budget
from engine.evaluator import Evaluator, Interrupted, P
from engine.levels import CONSIDERED, LEVELS, PLAYOUTS_PER_VISIT
from engine.search.driver import Driver
from engine.search.report import Report
from engine.search.search import Batching, Lane, Lanes, Limits, Search
from engine.search.tree import Restriction, Tree, megabytes_for
from engine.settings import DEFAULT_SECONDS, Settings

Watcher = Callable[[Search], bool]  # called about every POLL seconds; it returns True to stop the search
POLL = 0.01


def seed_of(settings: Settings) -> int:
    return random.getrandbits(63) if settings.seed is None else settings.seed


class _SearchThreads:
    """A thread for each lane, driving one search. Leaving the block stops them, and raises the error of any."""

    def __init__(self, search: Search, lanes: Sequence[Lane]) -> None:
        self._search, self._lanes, self._driver = search, lanes, Driver([search])
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in lanes]
        self._ended = False
        self._wake = search.limits.wake or threading.Event()
        self._failure: Exception | None = None

    def _work(self) -> None:
        try:
            self._driver.run()
        except Interrupted:
            pass
        except Exception as error:
            self._failure = error
        with self._driver.changed:
            self._ended = True
            self._driver.changed.notify_all()
        self._wake.set()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def has_ended(self, wait: float) -> bool:
        """Whether the search has ended by itself, after `wait` seconds or as soon as its limits' `wake` is set."""
        self._wake.wait(wait)
        self._wake.clear()
        return self._ended

    def __exit__(self, *_: object) -> None:
        search, changed = self._search, self._driver.changed
        with changed:
            if search.limits.needs_move:
                changed.wait_for(lambda: search.is_rooted or self._ended)
            search.stopped = True
        for lane in self._lanes:
            lane.worker.interrupt()
        for thread in self._threads:
            thread.join()
        if self._failure:
            raise self._failure


class Engine(Generic[P]):
    """A tree that lasts from move to move, with an evaluator's workers to search it.

    Playing, pondering and analysing are all `think`, under different limits and watchers.
    """

    def __init__(self, settings: Settings, evaluator: Evaluator[P], stream: int = 0) -> None:
        """Engines of different `stream`s that share an evaluator draw different random numbers."""
        self.settings = settings
        self.evaluator = evaluator
        self.tree = Tree(settings.tree_mb, evaluator.guided, evaluator.width)
        self._rng = random.Random(seed_of(settings))
        self._stream = stream
        self._start_workers(settings.thread_count)

    def _start_workers(self, threads: int) -> None:
        self._pool = Lanes(self.evaluator, itertools.count(self._stream))
        self._lanes = [self._pool.take() for _ in range(self._worker_count(threads))]
        for lane in reversed(self._lanes):
            self._pool.give_back(lane)

    def _worker_count(self, threads: int) -> int:
        return self.evaluator.worker_count(threads)

    def _batching(self) -> Batching:
        return Batching.of(self.evaluator, len(self._lanes))

    def configure(self, settings: Settings) -> None:
        """Take new settings, except for those that made the evaluator."""
        if settings.tree_mb != self.settings.tree_mb:
            self.tree = Tree(settings.tree_mb, self.evaluator.guided, self.evaluator.width)
        if settings.threads != self.settings.threads:
            self._start_workers(settings.thread_count)
        self.settings = settings

    def forget(self) -> None:
        self.tree.clear()
        self.evaluator.clear_cache()

    def move_limits(self, budget: Budget | None = None) -> Limits:
        """The limits for a move that starts now: the tightest of the clock's share and the settings."""
        settings, now = self.settings, time.monotonic()
        clock_seconds = budget and (budget.most if settings.pacing else budget.usual)
        allowances = [seconds for seconds in (clock_seconds, settings.seconds) if seconds is not None]
        seconds = min(allowances, default=math.inf if settings.visits else DEFAULT_SECONDS)
        return Limits(
            settings.visits, now + seconds, usual=(now, budget.usual) if budget and budget.usual < seconds else None
        )

    def prepare(self, position: P) -> None:
        """Let the workers get ready for a position, or refuse it."""
        for lane in self._lanes:
            lane.begin(position)

    def begin(self, position: P, limits: Limits, restrictions: Sequence[Restriction] = ()) -> Search:
        """A search for a `Driver` to run. It keeps what the tree knows of the position."""
        self.tree.set_root(position, self.settings, restrictions, getattr(self.evaluator, "parameters", None))
        self.prepare(position)
        return Search(self.tree, position, limits, self._pool, self._batching())

    def warm_up(self, position: P) -> None:
        """Use every kernel of the search once, and leave no trace."""
        self.think(position, Limits(visits=2))
        self.tree.warm_up()
        self.forget()

    def think(
        self,
        position: P,
        limits: Limits,
        watch: Watcher | None = None,
        restrictions: Sequence[Restriction] = (),
        least: int = 1,
    ) -> Report:
        """Search on the engine's threads, while this one watches. The report has `least` candidates, if it can."""
        search = self.begin(position, limits, restrictions)
        if limits.needs_move and (time.monotonic() >= limits.deadline or (limits.visits == 1 and not watch)):
            Driver([search]).run()  # the root alone; on busy cores, starting threads would take longer than that
        else:
            with _SearchThreads(search, self._lanes) as threads:
                while (left := limits.deadline - time.monotonic()) > 0 and not threads.has_ended(min(POLL, left)):
                    if search.has_had_its_time() or (watch and watch(search)):
                        break
        if search.helper:
            search.helper(search)
        return search.report(least=least)

    def play(
        self,
        position: P,
        limits: Limits,
        watch: Watcher | None = None,
        restrictions: Sequence[Restriction] = (),
        least: int = 1,
        exact: Container[int] = (),
    ) -> Report:
        """`think`, at the settings' strength. An `exact` move comes first only if it is the best."""
        if not (level := LEVELS.get(self.settings.strength)):
            return self.think(position, limits, watch, restrictions, least)
        self.tree.clear()  # pondering and analysis must not strengthen it
        limits.allow(level.visits * (1 if self.evaluator.guided else PLAYOUTS_PER_VISIT))
        return level.choose(self.think(position, limits, watch, restrictions, max(least, CONSIDERED)), self._rng, exact)


class FixedVisitsEngine(Engine[P]):
    """An engine with one worker and a tree just large enough for `visits`, so that one thread can drive many."""

    def __init__(
        self, settings: Settings, evaluator: Evaluator[P], stream: int = 0, batching: Batching | None = None
    ) -> None:
        self._visits, self._fixed_batching = settings.visits or 1, batching or Batching.of(evaluator)
        megabytes = min(settings.tree_mb, megabytes_for(self._visits))
        super().__init__(settings.changed({"tree_mb": megabytes, "seed": settings.seed or 0}), evaluator, stream)

    def _worker_count(self, threads: int) -> int:
        return 1

    def _batching(self) -> Batching:
        return self._fixed_batching

    def search(self, position: P, deadline: float = math.inf) -> Search:
        """A search of the settings' visits, for a `Driver` to run."""
        return self.begin(position, Limits(self._visits, deadline))

    def solve(self, position: P, deadline: float = math.inf) -> Tree:
        """Search a position from an empty tree, in this thread."""
        self.tree.clear()
        Driver([self.search(position, deadline)]).run()
        return self.tree
