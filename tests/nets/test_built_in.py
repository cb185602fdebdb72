"""The nets in the box, and the kernels that run the Xiangqi one."""

import random
import re

import numpy as np
import onnx
import pytest

from engine.errors import NetError
from engine.games.xiangqi.board import EMPTY, OFF, ends
from engine.games.xiangqi.fen import Fen, read_fen
from engine.games.xiangqi.game import XiangqiGame, move_name
from engine.games.xiangqi.moves import MoveList, add_moves_of, list_moves
from engine.search.leaf import Leaf
from engine.search.search import Limits
from engine.settings import Settings
from lab.mates import mate_length
from nets.devices import open_session
from nets.files import built_in, metadata_of
from nets.xiangqi import features
from nets.xiangqi.attacks import AttackMap, map_attacks
from nets.xiangqi.features import Features, MoveFeatures, describe_board, describe_moves
from nets.xiangqi.loader import open_xiangqi
from nets.xiangqi.sparse import SparseNet
from tests.conftest import FIRST_XIANGQI_NET, Gtp


@pytest.fixture(scope="module")
def games():
    rng, found = random.Random(1), []
    for _ in range(12):
        game = XiangqiGame()
        while len(game.moves) < 200 and not game.verdict().is_over:
            found += [game.after(())] * (rng.random() < 0.15)
            game.push(rng.choice(game.legal_moves()))
    return found


def described(game):
    list_moves(game.board, legal := MoveList.new())
    checked = bool(game.state.checked)
    describe_board(game.board, legal, checked, int(game.state.clock), found := Features.new())
    describe_moves(game.board, legal, checked, found, rows := MoveFeatures.new())
    return found.position[: found.count].astype(np.int64), rows.moves[: legal.count].astype(np.int64)


@pytest.mark.parametrize("game", ["go", "xiangqi"])
def test_each_net_is_small_and_carries_its_credit(game):
    onnx.checker.check_model(model := onnx.load(built_in(game)), full_check=True)
    assert built_in(game).stat().st_size < 8e6
    assert {"go": "KataGo", "xiangqi": "CC BY 4.0"}[game] in metadata_of(model)["xianshou.credit"]


@pytest.mark.parametrize("net", [built_in("xiangqi"), FIRST_XIANGQI_NET], ids=["built-in", "first"])
def test_the_kernel_gives_what_onnx_runtime_does(games, net):
    session = open_session(net.read_bytes())
    worker, leaves = SparseNet(onnx.load(net)).worker(0), Leaf.array(1)
    rows = next(t.dims[0] for t in onnx.load(net).graph.initializer if t.name == "board.table")
    for game in (game for game in games if mate_length(game) != 1):
        worker.begin(game.position())
        worker.evaluate(leaves, 1)
        facts, moves = described(game)
        facts = facts[facts < rows]  # a net of version 1 has only the first
        feed = {"facts": np.append(facts, 0)[None], "move_facts": moves, "move_rows": np.zeros(len(moves), np.int64)}
        (win, draw, loss), priors = (np.exp(x.ravel()) / np.exp(x).sum() for x in session.run(["wdl", "policy"], feed))
        leaf = leaves[0]
        assert leaf.priors[: leaf.count] == pytest.approx(priors, abs=0.002)  # as inference.md states
        assert (leaf.outcome.result, leaf.outcome.draw) == pytest.approx(
            ((win - loss) * (-1) ** game.player, draw), abs=1e-3
        )


def test_a_piece_is_attacked_by_those_that_could_take_it(games):
    for board in (game.board for game in games):
        map_attacks(board, attack_map := AttackMap.new())
        moves, men = MoveList.new(), [int(square) for square in board.square if square != OFF]
        wanted = dict.fromkeys(men, 0)
        for source in men:
            moves.count = 0
            add_moves_of(board, source, moves)
            for target in (ends(int(move))[1] for move in moves.moves[: moves.count]):
                if board.piece[target] != EMPTY:
                    wanted[target] += 1
        assert {square: attack_map.counts[1 - board.piece[square] // 8, square] for square in men} == wanted


def test_features_keep_to_their_blocks_and_are_the_same_for_either_side(games):
    starts = [
        getattr(features, name) for name in ["SOURCE", "TARGET", "CAPTURE", "ESCAPE", "CHECK", "THREAT", "NEAR_KING"]
    ]
    for game in games:
        fen = game.fen()
        facts, moves = described(game)
        other = described(XiangqiGame(Fen(tuple(row.swapcase() for row in fen.rows[::-1]), 1 - fen.player, fen.clock)))
        assert sorted(facts) == sorted(other[0]) and sorted(moves.tolist()) == sorted(other[1].tolist())
        assert 0 < facts.min() <= facts.max() < features.BOARD_ROWS and moves.max() < features.MOVE_ROWS
        assert (np.searchsorted([*starts, features.DISTANCE], moves, "right") == np.arange(1, 9)).all()


@pytest.mark.parametrize(("fault", "cause"), [("nan", "not a number"), ("gone", "missing"), ("later", "version 3")])
def test_a_damaged_sparse_net_is_refused(tmp_path, fault, cause):
    model = onnx.load(built_in("xiangqi"))
    weights = next(tensor for tensor in model.graph.initializer if tensor.name == "wdl.bias")
    weights.raw_data = {"nan": np.full(3, np.nan, np.float32).tobytes(), "gone": b""}.get(fault, weights.raw_data)
    onnx.helper.set_model_props(model, metadata_of(model) | ({"xianshou.features": "3"} if fault == "later" else {}))
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(NetError, match=rf"net\.onnx: .*{cause}"):
        open_xiangqi(Settings(net=str(tmp_path / "net.onnx")))


def test_the_xiangqi_net_knows_an_opening_a_lead_and_a_dead_ending():
    engine = open_xiangqi(Settings(threads=1, tree_mb=16))

    def seen(fen=None):
        return engine.think(XiangqiGame(fen and read_fen(fen)).position(), Limits(300))

    usual = ["h2e2", "b2e2", "c3c4", "g3g4", "c0e2", "g0e2", "b0c2", "h0g2", "h2d2", "b2f2", "h2f2", "b2d2"]
    assert move_name(seen().candidates[0].move) in usual and 0.45 < seen().root.winrate < 0.65
    assert seen("1nbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RNBAKABNR b").root.winrate < 0.3
    assert seen("2bakab2/9/8r/9/9/9/9/R3B4/9/3AKAB2 w").root.draw > 0.6


def test_only_the_built_in_nets_win_rates_are_sharpened_and_its_search_is_not(tmp_path):
    onnx.helper.set_model_props(model := onnx.load(built_in("xiangqi")), metadata_of(model) | {"note": "a user's"})
    onnx.save(model, tmp_path / "other.onnx")
    rook_down = XiangqiGame(read_fen("1nbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RNBAKABNR b")).position()
    usual, named, other = (
        open_xiangqi(Settings(net=net, threads=1, tree_mb=16, seed=1)).think(rook_down, Limits(2000)).candidates[0]
        for net in (None, str(built_in("xiangqi")), str(tmp_path / "other.onnx"))
    )
    assert (usual.move, usual.visits, usual.utility) == (other.move, other.visits, other.utility)
    assert other.winrate == pytest.approx((1 + other.utility) / 2, abs=1e-5)
    assert usual.lcb <= usual.winrate == named.winrate < 0.5
    assert usual.winrate / (1 - usual.winrate) == pytest.approx((other.winrate / (1 - other.winrate)) ** 1.4)
    assert usual.draw / usual.winrate == pytest.approx(other.draw / other.winrate)


def test_the_go_net_plays_when_none_is_named():
    with Gtp("--visits", 50) as engine:
        assert engine.run("boardsize 19; genmove b")[1:] in ("3", "4", "16", "17")
        wall = "; ".join(f"b F{row}; w G{row}" for row in range(1, 10))
        assert engine.run(f"boardsize 9; komi 7.5; {wall}; final_score") == "B+19.5"
        assert engine.run("boardsize 2; genmove b; genmove w") in ("A1", "A2", "B1", "B2", "pass", "resign")
        for size in ("boardsize 5", "boardsize 13", "rectangular_boardsize 7 19"):
            assert re.fullmatch(r"[A-T]\d+|pass", engine.run(f"{size}; genmove b; genmove w"))
