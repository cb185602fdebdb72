"""The GPU's self-play, with its kernels run on the CPU. The engine's own game and net are the oracles."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed; the train extra has it")

from apps.train.export import read_weights  # noqa: E402
from apps.train.layers import TorchLayers  # noqa: E402
from apps.train.xiangqi_task import XiangqiTask, heads  # noqa: E402
from engine.errors import InputError  # noqa: E402
from engine.games.xiangqi.board import OFF  # noqa: E402
from engine.games.xiangqi.fen import Fen, rows_of  # noqa: E402
from engine.games.xiangqi.game import XiangqiGame, move_name  # noqa: E402
from lab.reinforce.__main__ import read_records  # noqa: E402
from lab.reinforce.kernels import KERNELS  # noqa: E402
from lab.reinforce.launch import CpuLauncher, CudaLauncher  # noqa: E402
from lab.reinforce.net import UNIT, InputTensors, RoundedLayers  # noqa: E402
from lab.reinforce.ptx import compile_ptx  # noqa: E402
from lab.reinforce.rows import DISCOUNT, PIECE_OF, WHOLE_SHARE, Row, Scratch, set_up  # noqa: E402
from lab.reinforce.run import Plan, reinforce  # noqa: E402
from lab.reinforce.selfplay import SelfPlay  # noqa: E402
from nets.files import built_in  # noqa: E402

GAMES, PLIES, LAMBDA, LAUNCH = 12, 40, 0.9, CpuLauncher()


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    rng, lines = random.Random(1), []
    for _ in range(20):
        game = XiangqiGame()
        while len(game.moves) < 60 and not game.verdict().is_over:
            game.push(rng.choice(game.legal_moves()))
        lines.append(" ".join(map(move_name, game.moves)))
    (path := tmp_path_factory.mktemp("records") / "games.tsv").write_text("\n".join([*lines, "h2e2 h2e2"]))
    return read_records([str(path)])


@pytest.fixture(scope="module")
def weights():
    return {name: torch.tensor(w) for name, w in read_weights(XiangqiTask(), "xiangqi", built_in("xiangqi"))[0].items()}


@pytest.fixture(scope="module")
def played(records, weights):
    games, layers = SelfPlay(LAUNCH, records, GAMES, 12, PLIES, 1), RoundedLayers(weights, LAUNCH)
    for _ in range(PLIES):
        games.play(layers, LAMBDA)
    return games


def rows_in(games):
    return games.rows.cpu().numpy().view(Row.layout).reshape(PLIES, GAMES)


def game_of(row):
    state = Scratch.new().line[0]
    set_up(state, row["squares"], int(row["player"]), False)
    assert sorted(PIECE_OF[row["squares"] != OFF]) == sorted(piece for piece in state["board"]["piece"] if piece < 16)
    return XiangqiGame(Fen(rows_of(np.rec.array(state["board"])[()]), int(row["player"])))


def test_an_illegal_record_is_left_out(records):
    assert len(records) == 20


def test_every_row_has_legal_moves_whose_shares_add_up(played):
    for row in rows_in(played).ravel():
        count = int(row["count"])
        assert set(row["moves"][:count]) <= set(game_of(row).legal_moves())
        assert WHOLE_SHARE - count <= row["shares"][:count].sum() <= WHOLE_SHARE
        assert abs(row["later_result"]) + row["later_draw"] <= 1.001


def test_a_return_comes_from_a_position_one_move_on(played):
    rows, steps = rows_in(played), set()
    for (ply, game), row in np.ndenumerate(rows[:-2]):
        steps.add(int(row["onward"]))
        if not row["onward"]:
            assert row["later_result"] == row["result"]
            continue
        later, before = rows[ply + row["onward"], game], game_of(row)
        assert game_of(later).fen().rows in [before.after([move]).fen().rows for move in row["moves"][: row["count"]]]
        wanted = (1 - LAMBDA) * row["result"] - LAMBDA * DISCOUNT * later["later_result"]
        assert row["later_result"] == pytest.approx(wanted, abs=1e-5)
    assert steps == {0, 1, 2}


def test_a_drawn_row_keeps_its_whole_policy_when_it_is_mirrored(played):
    (batch,) = played.batches(1, 200, range(PLIES))
    assert torch.zeros(200).index_add(0, batch.move_rows, batch.shares).min() > 0.999


def test_the_kernels_give_pytorchs_outputs_and_gradients(played):
    task, rng, (batch,) = XiangqiTask(), np.random.default_rng(1), played.batches(1, 16, range(PLIES))
    drawn = task.new_weights(None, 64, rng)
    for name in ("board.table", "move.table"):
        drawn[name][1:] += rng.integers(-9, 10, drawn[name][1:].shape) * UNIT
    ours, theirs = ({name: torch.tensor(w, requires_grad=True) for name, w in drawn.items()} for _ in range(2))
    layers = RoundedLayers(ours, LAUNCH)
    outputs = task.net(layers, *batch[:3]), task.net(TorchLayers(theirs), *(part.long() for part in batch[:3]))
    for parts in outputs:
        sum(part.square().sum() for part in parts).backward()
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        *({name: w.grad for name, w in net.items()} for net in (ours, theirs)), atol=1e-3, rtol=1e-3
    )

    inputs, logits = InputTensors(16, LAUNCH.device), torch.zeros(16, 128)
    inputs.move_counts[:] = batch.move_rows.bincount()
    legal = torch.arange(128) < inputs.move_counts[:, None]
    inputs.move_features[legal] = batch.move_features
    layers.add_logits(inputs, heads(layers, batch.features)[2], logits)
    torch.testing.assert_close(logits[legal], outputs[1][1].flatten(), atol=1e-4, rtol=1e-4)


def test_a_run_writes_a_net_of_bytes_and_never_replaces_one(records, tmp_path):
    out = tmp_path / "net.onnx"
    plan = Plan(records=(), out=str(out), channels=544, minutes=0.02, games=4, visits=4, window=24, rows=8)
    reinforce(plan, built_in("xiangqi"), records, LAUNCH)
    written, table = out.read_bytes(), read_weights(XiangqiTask(), "xiangqi", out)[0]["board.table"]
    assert table.shape[1] == 544 and len(written) < 1.5 * table.size
    with pytest.raises(InputError, match="exists"):
        reinforce(plan, built_in("xiangqi"), records, LAUNCH)
    assert out.read_bytes() == written


def test_the_ptx_has_every_kernel_and_calls_nothing_that_a_gpu_lacks():
    ptx = compile_ptx().decode()
    assert set(re.findall(r"\.entry (\w+)", ptx)) == set(KERNELS)
    assert ".extern .func" not in ptx
    assert ptx.count("red.global.add.f32") >= 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA card, or PyTorch was built without CUDA")
def test_a_card_searches_as_the_cpu_does(records, weights, played):
    launch = CudaLauncher(compile_ptx(), 8)
    games = SelfPlay(launch, records, GAMES, 12, PLIES, 1)
    games.play(RoundedLayers({name: weight.cuda() for name, weight in weights.items()}, launch), LAMBDA)
    ours, theirs = rows_in(games)[0], rows_in(played)[0]
    assert (ours["squares"] == theirs["squares"]).all()
    assert np.median(abs(ours["result"] - theirs["result"])) < 1e-3


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a card")
def test_the_command_says_that_it_needs_a_card(tmp_path):
    words = [sys.executable, "-m", "lab.reinforce", "--records", "games.tsv", "--out", str(tmp_path / "net.onnx")]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and "needs an NVIDIA card" in done.stderr
