"""The family of backup rules, and its named members. docs/developers/backup.md gives the formulas and results.

At its t-th visit a node moves its value toward the leaf's by a rate. That rate starts from a base, which is 1/t for a
mean, and grows with the share of signal in the node's activated residuals.
"""

import math
from enum import IntEnum
from typing import Annotated, NamedTuple

from msgspec import Meta

Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0.1, le=2)]
Weight = Annotated[float, Meta(ge=0, le=4)]


class Activation(IntEnum):
    """The function that a residual passes through."""

    LINEAR = 0
    CBRT = 1
    CUBE = 2
    TANH = 3
    SINH = 4


class BackupRule(NamedTuple):
    """How a node's value follows the leaf values that pass through it. The defaults give a plain mean."""

    base_rate: Rate = 1.0  # the rate starts from (base_rate + base_growth * ln t) / t
    base_growth: Share = 0.0
    signal_weight: Weight = 0.0  # how much of what looks like signal is taken for it
    activation: Activation = Activation.LINEAR
    amplification: Share = 0.0  # how far residuals are scaled by the last rate, since a fast node's shrink
    damping: Weight = 0.0  # at 0 the signal is the residuals' mean, and at 1 it is that mean's fading peak
    quadrature: Share = 0.0  # at 0 the signal and the base rate are added, and at 1 their squares are
    ceiling: Share = 0.0  # with a signal, the rate stays under this or 1 / sqrt(t), whichever is more
    refund: Share = 0.0  # the share of a move's gap to the leading move that its leaves get back


_SQSH = BackupRule(signal_weight=1.0, activation=Activation.SINH, quadrature=1.0, ceiling=1 / math.e)
_DAMPED = _SQSH._replace(amplification=1.0, damping=1.0)
_TEMPERED = _DAMPED._replace(signal_weight=0.25)  # leaves come in runs of like errors, which look like signal
BACKUP_RULES = {
    "mean": BackupRule(),
    "fast": BackupRule(base_rate=1.5),
    "log": BackupRule(base_growth=1.0),
    "linear": BackupRule(signal_weight=1.0),
    "cbrt": BackupRule(signal_weight=1.0, activation=Activation.CBRT),
    "cube": BackupRule(signal_weight=1.0, activation=Activation.CUBE),
    "tanh": BackupRule(signal_weight=1.0, activation=Activation.TANH),
    "sinh": BackupRule(signal_weight=1.0, activation=Activation.SINH),
    "sqsh": _SQSH,
    "rbtasqsh": _SQSH._replace(amplification=1.0),
    "damped": _DAMPED,
    "tempered": _TEMPERED,
    "refunded": _TEMPERED._replace(refund=0.5),
    "tuned": _TEMPERED._replace(signal_weight=0.1, refund=0.64),
    "tuned_go": _TEMPERED._replace(refund=0.32),
}
