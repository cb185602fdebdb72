"""The positions that make a Go teacher's rows like its users': life-and-death problems, and weak players' games."""

import random

import numpy as np
import pytest

from apps.train import label, labelled_games
from apps.train.problems import life_and_death
from engine.errors import XianshouError
from engine.games.go.board import BLACK, WHITE
from engine.games.go.game import GoGame, Setup
from engine.games.go.rules import NAMED_RULES
from tests.apps.test_labels import labelled

TAUGHT = {"teacher": "default", "sizes": "7", "positions": 1, "precision": "fp32"}


def random_game(width, height, rng):
    game = GoGame(Setup(width, height), NAMED_RULES["japanese"], 5.5)
    for _ in range(width * height):
        game.push(game.player, rng.choice(game.legal_moves()))
    return game


@pytest.mark.parametrize("size", [(7, 7), (9, 9), (19, 7), (7, 19), (19, 19)])
def test_a_problem_is_a_new_legal_position_under_its_games_terms(size):
    base = random_game(*size, rng := random.Random(1))
    problems = [life_and_death(base, rng) for _ in range(100)]
    for problem in problems:
        assert (problem.rules, problem.komi, problem.moves, problem.points) == (base.rules, 5.5, [], base.points)
        assert {colour for colour, _ in problem.stones()} == {BLACK, WHITE}
    assert len({tuple(problem.rows()) for problem in problems}) > 95
    assert 30 < sum(problem.player == BLACK for problem in problems) < 70


def test_a_small_board_has_no_problems():
    assert life_and_death(random_game(6, 9, rng := random.Random(1)), rng) is None


def test_each_game_is_followed_by_its_problems_with_a_row_for_each_move(tmp_path, monkeypatch):
    games, problems = set(), []

    def noting(base, rng):
        games.add(base)
        problems.append(life_and_death(base, rng))
        return problems[-1]

    monkeypatch.setattr(labelled_games, "life_and_death", noting)
    (rows,) = labelled(tmp_path, "go", problems=2, batch=4, **TAUGHT).values()
    assert (len(games), len(problems), max(len(problem.moves) for problem in problems)) == (4, 8, 7)
    assert len(rows["7x7/held"]) == sum(len(game.moves) for game in (*games, *problems))


def test_weak_games_have_moves_that_the_teacher_finds_less_likely(tmp_path, monkeypatch):
    choose, shares = label._choose, []

    def noting(shard, walk, target):
        move = choose(shard, walk, target)
        shares[-1].append(target.shares[list(target.moves).index(move)])
        return move

    monkeypatch.setattr(label, "_choose", noting)
    for share in (0, 1):
        shares.append([])
        labelled(tmp_path / str(share), "go", weak_games=share, batch=16, **TAUGHT)
    assert np.mean(shares[1]) < 0.9 * np.mean(shares[0])


def test_other_terms_are_refused(tmp_path):
    labelled(tmp_path, "go", **TAUGHT)
    for key in ("problems", "weak_games"):
        with pytest.raises(XianshouError, match=f"differs in: {key}"):
            labelled(tmp_path, "go", **TAUGHT | {key: 1})
    with pytest.raises(XianshouError, match="problems is for Go"):
        labelled(tmp_path / "other", "xiangqi", teacher="default", problems=1)
