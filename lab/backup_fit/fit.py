"""How well a backup rule foretells the later values of logged searches, and the rule that does it best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import inspect

from apps.match.stats import Z
from engine.backup_rules import BACKUP_RULES, BackupRule
from engine.jit import Array
from engine.search.constants import CONSTANTS
from lab.backup_fit.logs import Log
from lab.backup_fit.replay import Replays
from lab.bench.trace import WARM_UP, swing_of

STEPS, DIFFERENCE, RIDGE = 6, 0.02, 1e-3  # of Gauss-Newton: its steps, the step of its slopes, and its caution


class Score(NamedTuple):
    """A rule's measures, as shares of the mean's."""

    errors: Array  # [horizon] the root mean square
    error: float  # over all horizons
    margin: float  # of its 95% interval, over games
    swing: float  # the value's path over the last three quarters of the visits, less its net change


class Forecasts:
    """Logged searches, as tests of how a rule's value at each of `counts` visits foretells the later one."""

    def __init__(self, logs: Sequence[Log], counts: Sequence[int]) -> None:
        self._replays, self._counts = Replays(logs), np.array(counts)
        self._targets, self._games = np.array([log.targets for log in logs]), np.array([log.game for log in logs])
        plain = self._replays.values(BACKUP_RULES["mean"])
        self._scales = np.sqrt(np.square(plain[:, self._counts - 1] - self._targets).mean(0))
        self._plain_squares, self._plain_swing = np.square(self._errors(plain)).mean(1), _swing(plain)

    def _errors(self, values: Array, share: float = 1.0) -> Array:
        """[log, horizon] in units of the mean's."""
        columns = np.ceil(share * self._counts).astype(int) - 1
        return np.asarray((values[:, columns] - self._targets) / self._scales)

    def score(self, rule: BackupRule, share: float = 1.0) -> Score:
        """The rule's measures against the mean's. Its errors are taken when it has had this share of the visits."""
        values = self._replays.values(rule)
        squares = np.square(self._errors(values, share))
        excess = squares.mean(1) - squares.mean() * self._plain_squares
        spread = np.sqrt(np.square(np.bincount(self._games, excess)).sum()) / len(excess)
        error = float(np.sqrt(squares.mean()))
        return Score(np.sqrt(squares.mean(0)), error, Z * spread / (2 * error), _swing(values) / self._plain_swing)

    def fit(self, start: BackupRule, names: Sequence[str]) -> BackupRule:
        """The rule with the least squared error, of those that differ from `start` in these numbers."""

        def rule_at(point: Array) -> BackupRule:
            return start._replace(**dict(zip(names, point.tolist(), strict=True)))

        def errors(point: Array) -> Array:
            return self._errors(self._replays.values(rule_at(point))).ravel()

        kinds = [inspect.type_info(CONSTANTS[name]) for name in names]
        lows, highs = np.array([(kind.ge, kind.le) for kind in kinds if isinstance(kind, inspect.FloatType)]).T
        point, units = np.array([getattr(start, name) for name in names]), np.eye(len(names))
        now, ridge = errors(point), RIDGE
        for _ in range(STEPS):
            slopes = np.array([errors(point + DIFFERENCE * unit) - now for unit in units]) / DIFFERENCE
            downhill = -slopes @ now
            slopes[np.where(downhill < 0, point <= lows, point >= highs)] = 0  # held at a bound
            step = np.linalg.solve(slopes @ slopes.T + ridge * len(now) * units, -slopes @ now)
            trial = np.clip(point + step, lows, highs)
            if np.square(then := errors(trial)).sum() < np.square(now).sum():
                point, now, ridge = trial, then, ridge / 3
            else:
                ridge *= 10
        return rule_at(point.round(2))


def _swing(values: Array) -> float:
    return swing_of(values[:, int(WARM_UP * values.shape[1]) :])
