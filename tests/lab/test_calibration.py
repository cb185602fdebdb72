"""The comparison of win rates with results."""

import json

import numpy as np
import pytest

from apps.match.plan import read_plan
from apps.match.run import run_match
from engine.settings import Settings
from lab import calibration


def simulated(rng, games, scale):
    """Games whose positions share one win rate and one result, so that only the number of games counts."""
    logits, lengths = rng.normal(0, 1, games), rng.integers(1, 60, games)
    real = rng.random(games) < 1 / (1 + np.exp(-scale * logits))
    return [np.repeat(column, lengths).astype(float) for column in (1 / (1 + np.exp(-logits)), real, np.arange(games))]


def test_the_intervals_cover_although_a_games_positions_are_alike():
    rng = np.random.default_rng(0)
    runs = [simulated(rng, 150, 2.0) for _ in range(200)]
    means = [low < 0.5 < high for low, high in (calibration.score_interval(*run[1:]) for run in runs)]
    scales = [abs(found - 2) < 1.96 * error for found, error in (calibration.logit_scale(*run) for run in runs)]
    assert 0.9 < np.mean(means) < 0.99 and 0.9 < np.mean(scales) < 0.99


def test_one_won_game_proves_little():
    low, high = calibration.score_interval(np.ones(80), np.zeros(80))
    assert low < 0.3 and high == 1 and calibration.logit_scale(np.full(80, 0.8), np.ones(80), np.arange(80)) is None


def tenths(text):
    """Each table's real scores, by its title and the tenth."""
    tables = [part.splitlines() for part in text.split("\n\n")[1:]]
    return {
        title: {int(row.split("-")[0]): float(row.split("%")[1].split()[3]) for row in rows if "%" in row}
        for title, _, *rows in tables
    }


def test_a_matchs_win_rates_are_the_movers(tmp_path, capsys):
    flags = {"fast": True, "visits": 4, "max_moves": 7, "games": 2, "opening_moves": 3, "out": str(tmp_path)}
    run_match(read_plan("xiangqi", {"xiangqi": Settings(threads=1)}, flags, [[], []]))
    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    won = results[0] | {"score": 0.0, "winrates": [0.95, 0.05, 0.85, None]}
    forfeited = results[1] | {"score": 1.0, "reason": "time"}
    (tmp_path / "results.jsonl").write_text(
        f"\ufeff{json.dumps(won)}\r\n\r\n{json.dumps(forfeited)}\r\n" + '{"num', "utf-8"
    )
    capsys.readouterr()
    calibration.main([str(tmp_path)])
    assert tenths(capsys.readouterr().out)["The search, as the match recorded it"] == {0: 0, 80: 100, 90: 100}


def test_a_side_that_is_pieces_up_is_foretold_to_win(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("1-0 b2b9 a6a5 h2h9 c6c5 b9b8 e6e5 h9h8 g6g5 a3a4 i6i5\n* h2e2\n")
    calibration.main([str(tmp_path / "a.txt"), "--visits", "50", "--every", "1"])
    found = tenths(shown := capsys.readouterr().out)
    assert shown.startswith("1 games") and list(found) == ["The search at 50 visits", "The net alone"]
    assert all(real[min(real)] == 0 and real[max(real)] == 100 for real in found.values())
    with pytest.raises(SystemExit, match="no such file"):
        calibration.main([str(tmp_path / "absent")])
    with pytest.raises(SystemExit, match="--every must be 1 or more, not 0"):
        calibration.main([str(tmp_path / "a.txt"), "--every", "0"])
