"""A Go net as the search's evaluator."""

import math
from dataclasses import dataclass

import numpy as np

from engine.evaluator import Worker
from engine.games.go.position import GoPosition
from engine.jit import Floats, Records
from engine.search.leaf import Leaf
from nets.cache import Entry, clear, new_cache
from nets.go.batch import Batch
from nets.go.contract import OUTPUTS, Contract
from nets.runner import Runner, Stop

TREE_WIDTH = 64
NO_CACHE = Entry.array(0)


@dataclass(frozen=True)
class RawOutput:
    """One evaluation, neither cached nor rounded."""

    leaf: Leaf
    forecasts: dict[str, float]  # how long the game stays open and how far off the net expects to be, by multiplier


def softplus(x: float) -> float:
    return float(np.logaddexp(0, x))


def _forecasts(contract: Contract, score: Floats) -> dict[str, float]:
    scales = contract.multipliers
    raw = (score.ravel() * scales["outputScale"]).tolist()
    if contract.version == 8:
        return {}
    forecasts = {"varianceTime": softplus(raw[3]) * scales["varianceTime"]}
    for name, logit, early_scale in (("shorttermValueError", raw[4], 1), ("shorttermScoreError", raw[5], 10)):
        square = softplus(logit / 2) ** 2 if contract.version >= 14 else softplus(logit)
        forecasts[name] = math.sqrt(square * scales[name]) if contract.version >= 10 else square * early_scale
    return forecasts


def evaluate_once(
    runner: Runner, contract: Contract, position: GoPosition, symmetry: int, optimism: float = 0
) -> RawOutput:
    batch, leaves = Batch(contract, 1, symmetry=symmetry, optimism=optimism), Leaf.array(1)
    batch.begin(position)
    outputs = runner.run(OUTPUTS, batch.feed(batch.prepare(NO_CACHE, leaves, 1)))
    batch.finish(NO_CACHE, leaves, 1, outputs)
    return RawOutput(leaves[0], _forecasts(contract, outputs[OUTPUTS.index("OutputScoreValue")]))


class GoNet:
    guided = True
    width = TREE_WIDTH

    def __init__(self, runner: Runner, contract: Contract, cache_mb: int, seed: int) -> None:
        self.runner, self.contract, self.seed = runner, contract, seed
        self.batch_size, self.visits_per_leaf = runner.batch_size, runner.visits_per_leaf
        self.cache = new_cache(cache_mb)

    def clear_cache(self) -> None:
        clear(self.cache)

    def workers(self, threads: int) -> list[Worker[GoPosition]]:
        return [NetWorker(self) for _ in range(self.runner.worker_count(threads))]

    def raw(self, position: GoPosition, symmetry: int = 0, optimism: float = 0) -> RawOutput:
        return evaluate_once(self.runner, self.contract, position, symmetry, optimism)


class NetWorker:
    def __init__(self, net: GoNet) -> None:
        self._net = net
        self._batch = Batch(net.contract, net.batch_size, net.seed)
        self._stop = Stop()

    def begin(self, root: GoPosition) -> None:
        self._batch.begin(root)
        self._stop.set(False)
        self._net.runner.rehearse(root.size, self._batch.feed)

    def evaluate(self, leaves: Records[Leaf], count: int) -> None:
        runner, cache = self._net.runner, self._net.cache
        if used := self._batch.prepare(cache, leaves, count):
            outputs = runner.run(OUTPUTS, self._batch.feed(runner.padded(used)), self._stop)
            self._batch.finish(cache, leaves, used, outputs)

    def interrupt(self) -> None:
        self._stop.set(True)
