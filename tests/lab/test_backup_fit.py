import numpy as np
import pytest

from apps.match.plan import Plan
from engine.backup_rules import BACKUP_RULES
from engine.settings import Settings
from lab.backup_fit.__main__ import main
from lab.backup_fit.fit import Forecasts
from lab.backup_fit.logs import Log, horizons, log_search
from lab.backup_fit.replay import Replays
from nets.evaluator import fixed_visits_engine


@pytest.mark.parametrize("rule", ["mean", "damped", "refunded"])
@pytest.mark.parametrize("game", ["go", "xiangqi"])
def test_a_replay_gives_the_value_that_the_search_had(game, rule):
    settings = Settings(visits=640, backup=rule, threads=1, seed=1, tree_mb=8, device="cpu", constants="burst_share=0")
    plan = Plan(game=game, engines=(), settings=settings, size=9)
    evaluator, position = plan.game_class.open_engine(settings).evaluator, plan.new_game(()).position(0)
    log = log_search(settings, evaluator, position, 0)
    short = fixed_visits_engine(settings.changed({"visits": 40}), evaluator)
    short.solve(position)
    assert len(log.leaves) == 40 and len(log.targets) == len(horizons(640)) == 2
    assert Replays([log]).values(BACKUP_RULES[rule])[0, -1] == pytest.approx(short.tree.value, abs=1e-5)


def random_walks(drift):
    """Logs of one node, whose leaves are noise about a level that moves by `drift` at each visit."""
    rng = np.random.default_rng(0)
    levels = np.cumsum(rng.normal(0, drift, (400, 256)), 1)
    leaves = levels + rng.normal(0, 0.2, levels.shape)
    logs = [Log(n, [0, 0], [0, 1], [1] * 256, leaves[n].tolist(), levels[n, [63, 255]].tolist()) for n in range(400)]
    return Forecasts(logs, [64, 256])


def test_in_pure_noise_the_fit_finds_the_mean():
    forecasts = random_walks(0)
    assert forecasts.fit(BACKUP_RULES["fast"], ["base_rate"]).base_rate == pytest.approx(1, abs=0.1)
    assert forecasts.fit(BACKUP_RULES["damped"], ["signal_weight"]).signal_weight < 0.1
    assert (score := forecasts.score(BACKUP_RULES["damped"])).error - score.margin > 1 and score.swing > 1
    assert forecasts.score(BACKUP_RULES["mean"])[1:] == pytest.approx((1, 0, 1))


def test_in_pure_noise_a_quarter_of_the_visits_doubles_the_error():
    assert random_walks(0).score(BACKUP_RULES["mean"], 0.25).error == pytest.approx(2, abs=0.15)


def test_where_the_level_moves_the_fit_finds_the_signal():
    forecasts = random_walks(0.03)
    rule = forecasts.fit(BACKUP_RULES["tempered"], ["signal_weight", "damping"])
    assert forecasts.score(rule).error < forecasts.score(BACKUP_RULES["tempered"]).error < 0.8


def test_the_command_prints_a_row_for_each_rule(capsys):
    main(["xiangqi", "--visits", "256", "--games", "4"])
    out = capsys.readouterr().out
    assert "N=16" in out and "signal_weight=" in out and out.count("±") == 1 + 2 * 12


@pytest.mark.parametrize(("words", "cause"), [(["--visits", "9"], "visits"), (["--games", "x"], "games")])
def test_bad_flags_are_named(words, cause):
    with pytest.raises(SystemExit, match=cause):
        main(["xiangqi", *words])
