"""`xianshou train`, from records to the gate."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from apps.train import archive, label
from apps.train.gate import gate
from apps.train.recipe import read_recipe
from apps.train.run import train
from configs import load_settings
from engine.errors import XianshouError
from engine.settings import Settings
from nets.files import built_in, metadata_of
from nets.go.loader import open_go
from nets.xiangqi.loader import open_xiangqi
from nets.xiangqi.samples import GAMES
from tests.conftest import FIRST_XIANGQI_NET, XIANSHOU

pytest.importorskip("torch", reason="PyTorch is not installed; the train extra has it")

import torch

from apps.train import fit
from apps.train.data import Bucket
from apps.train.optimiser import Optimiser
from apps.train.trainer import TASKS
from tests.nets.test_xiangqi_network import first_net

STORED = Path(__file__).parents[1] / "data" / "train-1"
FROM_DATA = {"data": [str(STORED / "go")], "blocks": 1, "channels": 8, "rows": 4, "steps": 1}
TINY_GO = {"teacher": "default", "sizes": "5", "positions": 100, "blocks": 1, "channels": 16, "rows": 16, "steps": 12}


def run(folder, *words):
    command = [*XIANSHOU, "train", *map(str, words), "--out", "out"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def trained(out, game="go", **flags):
    flags = {"out": str(out), "until": "fit", "threads": 1, "precision": "fp32"} | flags
    train(read_recipe(game, load_settings(), flags))
    return (out / "net.onnx").read_bytes()


def progress(out):
    return archive.load(out / "checkpoint.npz", "checkpoint")[0]


def learned(out):
    """What is left of each loss on the games that were held out."""
    (*_, first), *_, (*_, last) = progress(out)["points"]
    return {name: last[name] / first[name] for name in first if first[name]}


def test_a_tiny_go_net_learns_from_a_teacher_and_passes_the_gate(tmp_path, monkeypatch):
    trained(tmp_path / "blank", **TINY_GO | {"steps": 1, "rate": 1e-6})
    monkeypatch.setattr(label, "HELD_OUT", 4)  # the usual share would be two games, whose loss is mostly luck
    lessons = {"teacher": "default", "sizes": "7", "positions": 8000, "precision": "fp32", "threads": 1}
    train(read_recipe("go", load_settings(), lessons | {"out": str(tmp_path / "out"), "until": "label"}))
    shape = "--blocks", 2, "--channels", 16, "--steps", 250, "--rate", 3, "--precision", "fp32", "--threads", 1
    gate = "--net", "blank/net.onnx", "--size", 7, "--visits", 16, "--games", 20, "--credit", "To 老师"
    shown = run(tmp_path, "go", "--teacher", "default", "--sizes", 7, "--positions", 8000, *shape, *gate)
    assert "passed the gate, and" in shown and max(learned(tmp_path / "out").values()) < 0.75
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert metadata_of(onnx.load(tmp_path / "out/best.onnx"))["xianshou.credit"] == "To 老师"


def test_a_tiny_xiangqi_net_learns_from_all_three_sources(tmp_path):
    sources = "--records", GAMES, "--teacher", "default", "--positions", 12_000, "--self-play", 100, "--visits", 30
    shape = "--channels", 64, "--steps", 200, "--rows", 256, "--rate", 2, "--resample", 0.5
    shown = run(tmp_path, "xiangqi", *sources, *shape, "--games", 100, "--threads", 2)
    names = {path.name.rpartition("-")[0] for path in (tmp_path / "out/shards").iterdir()}
    assert names == {"records", "teacher", "self-play"} and "SPRT [0, 30]: +0 Elo is accepted" in shown
    assert learned(tmp_path / "out")["policy"] < 0.7
    tensors = {tensor.name: tensor for tensor in onnx.load(tmp_path / "out/net.onnx").graph.initializer}
    assert tensors["board.table"].data_type == tensors["move.table"].data_type == onnx.TensorProto.INT8


def test_a_net_that_is_weaker_does_not_pass_the_gate(tmp_path, capsys):
    trained(tmp_path, **TINY_GO | {"steps": 1, "until": "gate", "games": 6, "size": 7, "visits": 8})
    assert "not passed" in capsys.readouterr().out and not (tmp_path / "best.onnx").exists()


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("game", ["go", "xiangqi"])
def test_a_fit_that_is_cut_short_resumes_to_the_same_net(tmp_path, monkeypatch, game, fault):
    flags = (TINY_GO if game == "go" else {"records": [str(GAMES)], "channels": 64, "rows": 64}) | {"resample": 0.5}
    flags |= {"steps": 6}
    whole, out, sync = trained(tmp_path / "whole", game, **flags), tmp_path / "cut", os.fsync

    def failing(descriptor):
        if (out / "checkpoint.npz").exists() and progress(out)["step"] == 2:
            raise fault
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, XianshouError)):
        patch.setattr(fit, "CHECKPOINT_SECONDS", 0)
        patch.setattr(fit, "draw_curves", lambda *_: None)
        patch.setattr(os, "fsync", failing)
        trained(out, game, **flags)
    assert progress(out)["step"] == 2 and trained(out, game, **flags) == whole
    assert progress(out)["points"] == progress(tmp_path / "whole")["points"]


def test_a_fit_leaves_the_processors_arithmetic_as_it_was(tmp_path):
    trained(tmp_path, **FROM_DATA)
    with pytest.raises(XianshouError, match="above 0"):
        Settings().changed({"exploration": "0"})


def test_a_run_is_not_resumed_on_other_terms(tmp_path):
    net = trained(tmp_path, **TINY_GO)
    for change in ({"steps": 13}, {"sizes": "7"}, {"decay": 1}):
        with pytest.raises(XianshouError, match=f"differs in: {next(iter(change))}"):
            trained(tmp_path, **TINY_GO | change)
    (tmp_path / "checkpoint.npz").write_bytes(b"PK")
    with pytest.raises(XianshouError, match=r"checkpoint\.npz is damaged"):
        trained(tmp_path, **TINY_GO)
    assert (tmp_path / "net.onnx").read_bytes() == net


@pytest.mark.parametrize("game", ["go", "xiangqi"])
def test_a_start_net_keeps_its_weights_and_its_credit(tmp_path, game):
    flags = {"data": [str(STORED / game)], "start": "default", "steps": 1, "rows": 8, "rate": 1e-9, "credit": "More."}
    new, old = onnx.load_from_string(trained(tmp_path, game, **flags)), onnx.load(built_in(game))
    ours, theirs = map(TASKS[game].weights_in, (new, old))
    assert ours.keys() == theirs.keys() and all(np.allclose(ours[name], theirs[name], atol=1e-6) for name in ours)
    assert metadata_of(new)["xianshou.credit"] == metadata_of(old)["xianshou.credit"] + " More."


def test_a_run_goes_on_with_the_built_in_net_that_it_began_with(tmp_path, monkeypatch):
    flags = {"start": "default", "teacher": "default", "self_play": 5, "visits": 2, "batch": 2, "steps": 1, "rows": 8}
    with monkeypatch.context() as patch:
        for module in ("apps.provenance", "apps.train.recipe"):
            patch.setattr(f"{module}.built_in", lambda _: FIRST_XIANGQI_NET)
        net = trained(tmp_path, "xiangqi", positions=5, **flags)
    assert trained(tmp_path, "xiangqi", positions=5, **flags) == net
    refitted = onnx.load_from_string(trained(tmp_path, "xiangqi", positions=900, **flags))
    assert TASKS["xiangqi"].weights_in(refitted)["board.table"].shape[1] == 128


def test_a_net_or_shard_of_the_wrong_game_is_refused_by_name(tmp_path, tiny_net):
    go, xiangqi = str(built_in("go")), str(built_in("xiangqi"))
    for action, cause in (
        (lambda: open_go(Settings(net=xiangqi)), "xiangqi.onnx: it is a Xiangqi net"),
        (lambda: open_xiangqi(Settings(net=go)), "go.onnx: it is a Go net"),
        (lambda: trained(tmp_path, "xiangqi", teacher=go), "go.onnx: it is a Go net"),
        (lambda: trained(tmp_path, teacher="default", start=xiangqi), "xiangqi.onnx: it is a Xiangqi net"),
        (lambda: trained(tmp_path, teacher="default", start=str(tiny_net)), "not made by xianshou train"),
        (lambda: trained(tmp_path, data=[str(STORED / "xiangqi")]), "a shard for xiangqi, not for go"),
    ):
        with pytest.raises(XianshouError, match=cause):
            action()


@pytest.mark.parametrize(
    ("column", "value"), [("pieces", 6), ("pieces", -3), ("pieces", 16), ("turn", 2), ("moves", None)]
)
def test_a_damaged_shard_never_reaches_a_kernel(tmp_path, column, value):
    header, arrays = archive.load(next((STORED / "xiangqi").glob("shards/*")), "shard")
    name = f"9x10/{column}"
    arrays[name] = arrays[name][:, :3] if value is None else np.full_like(arrays[name], value)
    archive.save(tmp_path / "records-00000.npz", "shard", header, arrays)
    with pytest.raises(XianshouError, match="rows for 9x10 are damaged"):
        trained(tmp_path / "out", "xiangqi", data=[str(tmp_path)])


def test_a_stored_run_of_format_1_resumes(tmp_path):
    shutil.copytree(STORED / "go", out := tmp_path / "out")
    begun = progress(out)
    trained(out, str(STORED / "go.toml"), seed=0)
    assert begun["step"] < progress(out)["step"] and progress(out)["points"][: len(begun["points"])] == begun["points"]
    assert json.loads((out / "run.json").read_text())["format"] == 3
    assert not list(out.glob("earlier-*"))


def test_a_stored_run_of_format_1_may_replace_its_own_net_and_no_other(tmp_path):
    shutil.copytree(STORED / "go", out := tmp_path / "out")
    net = trained(out, str(STORED / "go.toml"), seed=0)
    shutil.copy(STORED / "go/run.json", out)
    assert trained(out, str(STORED / "go.toml"), seed=0) == net
    shutil.copy(STORED / "go/run.json", out)
    shutil.copy(built_in("go"), out / "net.onnx")
    with pytest.raises(XianshouError, match=r"net\.onnx was not written by this run"):
        trained(out, str(STORED / "go.toml"), seed=0)


def test_a_checkpoint_of_a_xiangqi_net_of_version_1_resumes(tmp_path):
    flags = {"data": [str(STORED / "xiangqi")], "channels": 64, "rows": 8, "steps": 2, "rate": 1e-6}
    trained(tmp_path, "xiangqi", **flags)
    header, arrays = archive.load(tmp_path / "checkpoint.npz", "checkpoint")
    arrays = {name: values for name, values in arrays.items() if name.startswith("surprise/")}
    first = onnx.load_from_string(first_net(64))
    for tensor in (tensor for tensor in first.graph.initializer if "/" not in tensor.name):
        values = arrays[f"weights/{tensor.name}"] = onnx.numpy_helper.to_array(tensor)
        if tensor.name in ("hidden.weight", "context.weight"):
            arrays[f"momentum/{tensor.name}"] = values / 100
        else:
            arrays |= {f"{part}/{tensor.name}": values**2 for part in ("exp_avg", "exp_avg_sq")}
            arrays[f"step/{tensor.name}"] = np.ones((), np.float32)
    del header["rounded"]
    archive.save(tmp_path / "checkpoint.npz", "checkpoint", header | {"format": 2, "step": 1}, arrays)
    net, wanted = trained(tmp_path, "xiangqi", **flags), TASKS["xiangqi"].weights_in(first)
    found = TASKS["xiangqi"].weights_in(onnx.load_from_string(net))
    assert progress(tmp_path)["step"] == 2 and all(np.allclose(found[name], wanted[name], atol=1e-6) for name in wanted)
    assert trained(tmp_path, "xiangqi", **flags) == net


def test_the_error_is_fitted_to_the_miss_of_a_score_and_not_of_a_games_result():
    log_error, wdl = torch.tensor([[0.1], [0.3], [0.9], [0.1]]).log().requires_grad_(), torch.zeros(4, 3)
    value = torch.tensor([[0.3, np.nan], [-0.3, 0.2], [0.3, np.nan], [1.0, 0.0]])
    batch = {"value": value, "move_rows": torch.arange(4), "policy": torch.ones(4)}
    TASKS["xiangqi"].losses([wdl, torch.zeros(4, 1), log_error], batch)["error"].sum().backward()
    assert log_error.grad.flatten().round(decimals=3).sign().tolist() == [-1, 0, 1, 0]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["net.onnx", "best.onnx", "curves.png", "checkpoint.npz", "run.json"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    shutil.copy(built_in("go"), tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(XianshouError, match=name):
        trained(tmp_path, **FROM_DATA | {"until": "gate"})
    assert contents(tmp_path) == before


def test_a_run_does_not_replace_its_own_inputs_or_a_net_put_in_place_of_its_own(tmp_path):
    trained(tmp_path, **FROM_DATA)
    before = contents(tmp_path)
    for key in ("start", "teacher", "net"):
        with pytest.raises(XianshouError, match=f"is this run's {key}"):
            trained(tmp_path, data=FROM_DATA["data"], until="gate", **{key: str(tmp_path / "net.onnx")})
    assert contents(tmp_path) == before
    shutil.copy(built_in("go"), tmp_path / "net.onnx")
    with pytest.raises(XianshouError, match="not written by this run"):
        trained(tmp_path, **FROM_DATA)


def test_a_start_net_is_known_by_its_contents(tmp_path):
    for seed in (1, 2):
        trained(tmp_path / f"gen{seed}", **FROM_DATA, seed=seed)
    flags = {"data": FROM_DATA["data"], "steps": 1, "rows": 4}
    net = trained(tmp_path / "out", start=str(tmp_path / "gen1/net.onnx"), **flags)
    with pytest.raises(XianshouError, match=r"differs in: start \(.*gen2"):
        trained(tmp_path / "out", start=str(tmp_path / "gen2/net.onnx"), **flags)
    (tmp_path / "gen1/net.onnx").rename(moved := tmp_path / "moved.onnx")
    assert trained(tmp_path / "out", start=str(moved), log_level="error", **flags) == net


def test_new_games_are_fitted_and_the_last_fit_is_kept(tmp_path):
    (games := tmp_path / "games").mkdir()
    shutil.copy(STORED / "games.sgf", games)
    flags = FROM_DATA | {"data": [], "records": [str(games)]}
    first = trained(out := tmp_path / "out", **flags)
    (games / "a.sgf").write_text("(;SZ[5]KM[0.5]RE[W+R];B[aa];W[cc];B[ab])")
    assert first != trained(out, **flags) == trained(tmp_path / "new", **flags)
    assert (out / "earlier-1/net.onnx").read_bytes() == first and progress(out / "earlier-1")["step"] == 1


def test_a_gate_on_other_terms_is_played_anew(tmp_path):
    for visits in (2, 3, 2):
        trained(tmp_path, **FROM_DATA | {"until": "gate", "games": 2, "size": 5, "visits": visits})
    headings = [json.loads(path.read_text()) for path in tmp_path.glob("gate-*/match.json")]
    assert sorted(heading["terms"]["engines 1 settings visits"] for heading in headings) == [2, 3]


@pytest.mark.parametrize(("bounds", "passes"), [("-900,-600", True), ("600,900", False)])
def test_the_gate_stops_when_its_test_is_decided(tmp_path, bounds, passes):
    net = Path(shutil.copy(built_in("xiangqi"), tmp_path))
    flags = {"teacher": "default", "visits": 2, "threads": 1, "games": 40, "sprt": bounds}
    assert gate(read_recipe("xiangqi", load_settings(), flags), net) == passes
    assert len(next(tmp_path.glob("gate-*/results.jsonl")).read_text().splitlines()) < 40


def test_resampling_favours_the_rows_that_surprised():
    bucket, rng = Bucket((9, 9), {"held": np.arange(1100) >= 1000}), np.random.default_rng(0)
    bucket.surprise[:] = np.where(np.arange(1100) < 100, 3.0, 0.1)
    plain, tilted = (np.concatenate([bucket.draw(50, share, rng) for _ in range(100)]) for share in (0, 0.8))
    assert max(plain.max(), tilted.max()) < 1000
    assert 0.08 < np.mean(plain < 100) < 0.12 and np.mean(tilted < 100) > 0.3


def test_decay_shrinks_the_board_table_alone():
    weights = {name: torch.ones(4, 4, requires_grad=True) for name in ("board.table", "move.table")}
    for weight in weights.values():
        weight.grad = torch.zeros_like(weight)
    Optimiser(weights, 2.0).step(0.1)
    assert [weight.mean().item() for weight in weights.values()] == pytest.approx([0.8, 0.995])
