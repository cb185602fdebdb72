"""A net as the search's evaluator, for any game."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, Protocol

from engine.evaluator import P, Root, Worker
from engine.jit import Floats, Records
from engine.search.leaf import Leaf
from nets.cache import Entry, clear, new_cache
from nets.runner import Feed, Runner, Stop

NO_CACHE = Entry.array(0)
NOT_A_NUMBER = "the net's output is not a number; if it runs at fp16, try --precision fp32"


class Batch(Protocol[Root]):
    """A game's way through a net: leaves become input rows, and output rows go back into the leaves."""

    @property
    def outputs(self) -> Sequence[str]: ...
    def begin(self, root: Root) -> Hashable:
        """Returns the shape of the board."""

    def prepare(self, cache: Records[Entry], leaves: Records[Leaf], count: int) -> int:
        """Settle the leaves that are finished games or cached, encode the others, and return how many those are."""

    def feed(self, rows: int) -> Feed: ...
    def finish(self, cache: Records[Entry], leaves: Records[Leaf], used: int, outputs: list[Floats]) -> None: ...


def evaluate_once(runner: Runner, batch: Batch[P], position: P) -> tuple[Leaf, list[Floats]]:
    """An unfinished position's evaluation, neither cached nor rounded, and the net's raw outputs."""
    leaves = Leaf.array(1)
    batch.begin(position)
    outputs = runner.run(batch.outputs, batch.feed(batch.prepare(NO_CACHE, leaves, 1)))
    batch.finish(NO_CACHE, leaves, 1, outputs)
    return leaves[0], outputs


class NetEvaluator(Generic[P]):
    guided = True

    def __init__(self, runner: Runner, new_batch: Callable[[int], Batch[P]], width: int, cache_mb: int) -> None:
        self.runner, self.new_batch, self.width = runner, new_batch, width
        self.batch_size, self.visits_per_leaf = runner.batch_size, runner.visits_per_leaf
        self.cache = new_cache(cache_mb)

    def clear_cache(self) -> None:
        clear(self.cache)

    def workers(self, threads: int) -> list[Worker[P]]:
        return [NetWorker(self) for _ in range(self.runner.worker_count(threads))]


class NetWorker(Generic[P]):
    def __init__(self, net: NetEvaluator[P]) -> None:
        self._runner, self._cache = net.runner, net.cache
        self._batch = net.new_batch(net.batch_size)
        self._stop = Stop()

    def begin(self, root: P) -> None:
        self._runner.rehearse(self._batch.begin(root), self._batch.feed)
        self._stop.set(False)

    def evaluate(self, leaves: Records[Leaf], count: int) -> None:
        batch = self._batch
        if used := batch.prepare(self._cache, leaves, count):
            outputs = self._runner.run(batch.outputs, batch.feed(self._runner.padded(used)), self._stop)
            batch.finish(self._cache, leaves, used, outputs)

    def interrupt(self) -> None:
        self._stop.set(True)
