"""A Go net as the search's evaluator."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.games.go.board import Move
from engine.games.go.position import GoPosition
from engine.jit import Floats
from engine.search.leaf import Leaf
from nets.evaluator import NetEvaluator, evaluate_once
from nets.go.batch import GoBatch
from nets.go.contract import OUTPUTS, Contract
from nets.runner import Runner

TREE_WIDTH = 64


@dataclass(frozen=True)
class RawOutput:
    """One evaluation, neither cached nor rounded."""

    leaf: Leaf
    forecasts: dict[str, float]  # KataGo's variance time and short-term errors, by their multipliers' names

    @property
    def priors(self) -> dict[Move, float]:
        return priors_of(self.leaf)


def priors_of(leaf: Leaf) -> dict[Move, float]:
    return dict(zip(leaf.moves[: leaf.count].tolist(), leaf.priors.tolist(), strict=False))


def softplus(x: float) -> float:
    return float(np.logaddexp(0, x))


def _forecasts(contract: Contract, score: Floats) -> dict[str, float]:
    scales = contract.multipliers
    raw = (score.ravel() * scales["outputScale"]).tolist()
    if contract.version == 8:
        return {}
    forecasts = {"varianceTime": softplus(raw[3]) * scales["varianceTime"]} if scales["varianceTime"] else {}
    for name, logit, early_scale in (("shorttermValueError", raw[4], 1), ("shorttermScoreError", raw[5], 10)):
        square = softplus(logit / 2) ** 2 if contract.version >= 14 else softplus(logit)
        forecasts[name] = math.sqrt(square * scales[name]) if contract.version >= 10 else square * early_scale
    return forecasts


def raw_output(runner: Runner, contract: Contract, batch: GoBatch, position: GoPosition) -> RawOutput:
    leaf, outputs = evaluate_once(runner, batch, position)
    return RawOutput(leaf, _forecasts(contract, outputs[OUTPUTS.index("OutputScoreValue")]))


class GoNet(NetEvaluator[GoPosition]):
    """The evaluator that runs a Go net. It can also give one position's raw outputs."""

    def __init__(self, runner: Runner, contract: Contract, cache_mb: int, seed: int) -> None:
        super().__init__(runner, partial(GoBatch, contract, seed=seed), TREE_WIDTH, cache_mb)
        self.contract = contract

    def raw(self, position: GoPosition, symmetry: int = 0, optimism: float = 0) -> RawOutput:
        batch = GoBatch(self.contract, 1, symmetry=symmetry, optimism=optimism)
        return raw_output(self.runner, self.contract, batch, position)
