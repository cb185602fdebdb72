"""Rows from inside the trees of Xiangqi's search."""

import msgspec
import numpy as np
import pytest

from apps.games.xiangqi import Xiangqi
from apps.train.labelled_games import SQUARE_OF
from apps.train.recipe import read_recipe
from apps.train.target import Value
from apps.train.tree_teacher import TreeTeacher, chances_to_be_best, rows_of, sampled
from configs import load_settings
from engine.errors import InputError
from engine.games.xiangqi.fen import read_fen
from engine.games.xiangqi.game import XiangqiGame
from tests.apps.test_labels import LINES, labelled


@pytest.fixture(scope="module")
def recipe():
    return read_recipe("xiangqi", load_settings(), {"trees": 1, "visits": 1500})


@pytest.fixture(scope="module")
def teacher(recipe):
    return TreeTeacher(recipe)


def key_of(game):
    return game.state.board.piece[SQUARE_OF].tobytes(), game.player


def test_each_node_has_its_own_position_and_all_its_moves(recipe, teacher):
    start = Xiangqi(recipe.settings, XiangqiGame())
    nodes, line = teacher.search(start)
    reached = {key_of(start): start}
    for node in nodes:
        game = reached[node["pieces"].tobytes(), node["turn"][0]]
        assert sorted(node["moves"][node["priors"] > 0]) == sorted(game.legal_moves())
        assert node["priors"].sum() == pytest.approx(1, abs=1e-4) and node["visits"][0] == node["visits"].max()
        for move in node["moves"][node["visits"] >= 40]:
            (after := game.copy()).push(int(move))
            reached[key_of(after)] = after
    assert {(node["pieces"].tobytes(), node["turn"][0]) for node in nodes} == set(reached) and len(nodes) > 10
    for node, move in zip(nodes[nodes["leads"]], line, strict=True):
        assert node["pieces"].tobytes() == key_of(start)[0]
        start.push(move)


@pytest.mark.parametrize(
    ("fen", "move"), [("3k5/9/9/9/9/9/9/9/R8/R3K4 w", None), ("4k4/9/9/9/r7R/9/9/9/4A4/3K5 b", "a5i5")]
)
def test_targets_are_for_the_mover(recipe, teacher, fen, move):
    game = Xiangqi(recipe.settings, XiangqiGame(read_fen(fen)))
    searched = teacher.search(game)
    root = rows_of([searched], None, 0.0, np.random.default_rng(0))[0]
    assert root["value"][0] > 0.4 and root["policy"].sum() == pytest.approx(1, abs=0.01)
    assert chances_to_be_best(searched.nodes)[0].argmax() == 0
    assert searched.line[0] == game.parse(move) if move else root["value"][0] > 0.99


def test_only_the_played_line_learns_how_the_game_ended(recipe, teacher):
    searched = teacher.search(Xiangqi(recipe.settings, XiangqiGame()))
    own, ended = (
        np.array([row["value"] for row in rows_of([searched], Value(-1, 0), decay, np.random.default_rng(0))])
        for decay in (0.0, 1.0)
    )
    leads, players = searched.nodes["leads"], searched.nodes["turn"][:, 0].astype(int)
    assert np.array_equal(own[~leads], ended[~leads]) and np.abs(own[:, 0]).max() < 0.5
    assert ended[leads, 0] == pytest.approx(2 * players[leads] - 1, abs=1e-6)


def test_a_stride_plays_on_past_the_rows_and_each_ply_of_it_fades_what_comes_later(recipe, teacher):
    game = Xiangqi(recipe.settings, XiangqiGame())
    short, long = teacher.search(game), TreeTeacher(msgspec.structs.replace(recipe, stride=2)).search(game)
    assert long.line[:-2] == short.line and len(game.state.after(long.line).moves) == len(short.line) + 2
    last = np.flatnonzero(short.nodes["leads"])[-1]
    own, near, far = (
        rows_of([searched], end, 0.5, np.random.default_rng(0))[last]["value"][1]
        for searched, end in ((short, None), (short, Value(0, 1)), (long, Value(0, 1)))
    )
    assert (near, far) == pytest.approx((own + (1 - own) / 2, own + (1 - own) / 8))


def test_rare_moves_keep_their_share_on_average():
    shares = 0.8 ** np.arange(40) / (0.8 ** np.arange(40)).sum()
    places, kept = sampled(np.tile(shares, (5000, 1)), 12, np.random.default_rng(0))
    means = np.bincount(places.ravel(), kept.ravel()) / 5000
    assert means[:5] == pytest.approx(shares[:5], rel=0.02)
    assert means[12:].sum() == pytest.approx(shares[12:].sum(), rel=0.05)


@pytest.mark.parametrize("has_records", [False, True])
def test_a_shard_of_trees_depends_on_the_recipe_alone(tmp_path, has_records):
    (tmp_path / "games.tsv").write_text(LINES)
    flags = {"trees": 200, "visits": 200} | ({"records": [str(tmp_path / "games.tsv")]} if has_records else {})
    first, again, other = (
        labelled(tmp_path / name, "xiangqi", seed=seed, **flags)["trees-00000.npz"]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert len(first["9x10/value"]) >= 200 and all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["9x10/pieces"], other["9x10/pieces"])


@pytest.mark.parametrize(("game", "visits", "cause"), [("go", 100, "is for Xiangqi"), ("xiangqi", 1, "40 visits")])
def test_trees_that_cannot_be_made_are_refused(game, visits, cause):
    with pytest.raises(InputError, match=cause):
        read_recipe(game, load_settings(), {"trees": 10, "visits": visits})
