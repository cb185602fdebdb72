"""The backup rules: how fast a node's value follows the leaf values that pass through it. See docs/backup.md."""

import math
from typing import get_args

import numpy as np

from engine.jit import Record, field, kernel
from engine.settings import BackupRule

RULES = get_args(BackupRule)
MEAN, FAST, LOG, LINEAR, CBRT, CUBE, TANH, SINH, SQSH, RBTASQSH, DAMPED, TEMPERED, REFUNDED = range(len(RULES))
TEMPER = 0.25  # leaves come in runs of like errors, so only this much of what looks like signal is taken for it


class Estimate(Record):
    """A value, and what its residuals have been like. Every rule is odd, so either player's view will do."""

    visits: int = field(np.int64)  # t
    value: float = field(np.float64)  # V
    rate: float = field(np.float64)  # alpha, at the last visit
    drift: float = field(np.float64)  # e, the mean of the activated residuals
    power: float = field(np.float64)  # d, the mean of their squares
    peak: float = field(np.float64)  # m, the largest that their sum has been, over t


def rule_number(name: str, has_score: bool) -> int:
    """`auto` is the rule that has played best in Go, for a game with a score, and otherwise that of Xiangqi."""
    return RULES.index(name) if name != "auto" else TEMPERED if has_score else REFUNDED


@kernel
def _activate(rule: int, residual: float) -> float:
    if rule >= SINH:
        return math.sinh(residual)
    if rule == TANH:
        return math.tanh(residual)
    if rule == CUBE:
        return residual**3
    return float(np.cbrt(residual)) if rule == CBRT else residual


@kernel
def _signal_share(estimate: Estimate, rule: int, residual: float) -> float:
    """Fold in a residual, and return how much of the residuals is trend and not noise, from 0 to 1."""
    t = estimate.visits
    x = _activate(rule, residual)
    if rule >= RBTASQSH:
        x *= (t - 1) * estimate.rate  # a fast node's residuals shrink; this restores their size
    estimate.drift += (x - estimate.drift) / t
    estimate.power += (x * x - estimate.power) / t
    estimate.peak = max(abs(estimate.drift), estimate.peak * (1 - 1 / t))
    signal = estimate.peak if rule >= DAMPED else estimate.drift
    return signal * signal / estimate.power if estimate.power > 0 else 0.0


@kernel
def _rate(estimate: Estimate, rule: int, residual: float) -> float:
    t = estimate.visits
    if t == 1 or rule == MEAN:
        return 1 / t
    if rule == FAST:
        return 1.5 / t
    if rule == LOG:
        return (1 + math.log(t)) / t
    share = _signal_share(estimate, rule, residual) * (TEMPER if rule >= TEMPERED else 1.0)
    if rule < SQSH:
        return min(share + 1 / t, 1 / math.sqrt(t))
    return min(math.sqrt(share * share + 1 / t / t), max(1 / math.sqrt(t), 1 / math.e))


@kernel
def learn(estimate: Estimate, rule: int, leaf_value: float) -> None:
    """Count a visit and move the value toward a raw leaf value."""
    estimate.visits += 1
    residual = leaf_value - estimate.value
    estimate.rate = _rate(estimate, rule, residual)
    estimate.value += estimate.rate * residual
