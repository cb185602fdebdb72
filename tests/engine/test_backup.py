import math
import statistics

import numpy as np
import pytest

from engine.backup_rules import BACKUP_RULES
from engine.search.backup import Estimate, as_record, learn

ACTIVATIONS = {"linear": lambda r: r, "cbrt": math.cbrt, "cube": lambda r: r**3, "tanh": math.tanh}
DAMPED = {"damped": 1, "tempered": 4, "refunded": 4, "tuned": 10, "tuned_go": 4}  # what each divides the signal by


def by_formula(rule, leaves):
    """(value, alpha) after each leaf, written straight from the table in docs/developers/backup.md."""
    value, alpha, e, d, m = leaves[0], 1.0, 0.0, 0.0, 0.0
    yield value, alpha
    for t, leaf in enumerate(leaves[1:], 2):
        r = leaf - value
        x = ACTIVATIONS.get(rule, math.sinh)(r) * ((t - 1) * alpha if rule in ("rbtasqsh", *DAMPED) else 1)
        e, d = e + (x - e) / t, d + (x * x - d) / t
        m = max(abs(e), m * (1 - 1 / t))
        a = (m if rule in DAMPED else e) ** 2 / d / DAMPED.get(rule, 1) if d else 0
        if rule in ("sqsh", "rbtasqsh", *DAMPED):
            alpha = min(math.hypot(a, 1 / t), max(t**-0.5, 1 / math.e))
        else:
            alpha = {"mean": 1 / t, "fast": 1.5 / t, "log": (1 + math.log(t)) / t}.get(rule, min(a + 1 / t, t**-0.5))
        value += alpha * r
        yield value, alpha


def learned(rule, leaves):
    estimate, record = Estimate.new(), as_record(BACKUP_RULES[rule])
    for leaf in leaves:
        learn(estimate, record, leaf)
        yield float(estimate["value"]), float(estimate["rate"])


@pytest.mark.parametrize("rule", ["mean", "fast", "log", *ACTIVATIONS, "sinh", "sqsh", "rbtasqsh", *DAMPED])
def test_rule_follows_its_formula(rule):
    rng = np.random.default_rng(0)
    leaves = np.concatenate([[0.2, 0.2], *(rng.normal(centre, 0.2, 80) for centre in (0, 0.6, -0.5))]).tolist()
    assert np.allclose(list(learned(rule, leaves)), list(by_formula(rule, leaves)), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("mean", 1 / 3),
        ("fast", 0.375),  # 0.75, then half way to 0
        ("log", 0.254057),  # (1 + ln 2) / 2, then (1 + ln 3) / 3 of the way to 0
        ("linear", 0.457938),  # 1 / sqrt 2; then a = 0.0190637 and alpha = a + 1/3
    ],
)
def test_values_worked_by_hand(rule, value):
    assert list(learned(rule, [0.0, 1.0, 0.0]))[-1][0] == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("rule", ["damped", "tempered"])
def test_it_settles_on_pure_noise(rule):
    runs = [np.random.default_rng(seed).normal(0.1, 0.3, 10_000).tolist() for seed in range(25)]
    ends = [list(learned(rule, run))[-1] for run in runs]
    assert statistics.median(10_000 * alpha for _, alpha in ends) < 3
    assert statistics.median(abs(value - 0.1) for value, _ in ends) < 0.01


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("adaptive", ["damped", "tempered"])
def test_it_arrives_sooner_than_the_mean_after_a_step(adaptive, seed):
    leaves = (np.repeat([0.0, 0.5], [300, 4000]) + np.random.default_rng(seed).normal(0, 0.2, 4300)).tolist()

    def arrival(rule):
        return next(t for t, (value, _) in enumerate(learned(rule, leaves)) if t > 300 and value > 0.45) - 300

    assert 2 * arrival(adaptive) < arrival("mean")
