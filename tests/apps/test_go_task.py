"""The Go net's inputs and losses in a fit, and its two layouts."""

import numpy as np
import onnx
import pytest

from engine.games.go.game import GoGame, Setup
from engine.games.go.rules import Rules
from engine.search.leaf import Leaf
from engine.settings import Settings
from nets.evaluator import NO_CACHE
from nets.files import built_in, metadata_of
from nets.go.batch import GoBatch
from nets.go.contract import read_contract
from nets.go.loader import open_go
from tests.conftest import FIRST_GO_NET

pytest.importorskip("torch", reason="PyTorch is not installed; the train extra has it")

import torch

from apps.train import go_task
from apps.train.export import to_onnx
from apps.train.layers import TorchLayers

TASK = go_task.GoTask()


def ladder():
    game = GoGame(Setup(9, 9), Rules(), 7.5)
    for vertex in ("E6", "E5", "D5", "J1", "F4", "J2", "F5", "J3", "A9", "A8"):
        game.push(game.player, game.setup.parse(vertex))
    return game.position()


def inputs_of(position):
    batch = GoBatch(read_contract(onnx.load(built_in("go"))), 1, symmetry=0)
    batch.begin(position)
    return batch.feed(batch.prepare(NO_CACHE, Leaf.array(1), 1))


def raw(net):
    return open_go(Settings(net=str(net), device="cpu", precision="fp32", tree_mb=1)).engine.evaluator.raw(ladder())


def test_a_row_with_its_history_hidden_is_what_analysis_shows_the_net():
    shown, hidden = (inputs_of(position)["InputSpatial"] for position in (ladder(), ladder().without_history()))
    assert (shown[0, 15] != hidden[0, 15]).any()
    go_task._hide_history(shown, np.array([0]))
    assert (shown == hidden).all()


def test_a_net_of_version_1_keeps_its_answers_and_gains_constant_errors(tmp_path):
    (path := tmp_path / "net.onnx").write_bytes(to_onnx(TASK, TASK.weights_in(onnx.load(FIRST_GO_NET)), ""))
    old, new = raw(FIRST_GO_NET), raw(path)
    assert new.priors == pytest.approx(old.priors, abs=1e-5)
    assert new.leaf.outcome.tolist() == pytest.approx(old.leaf.outcome.tolist(), abs=1e-4)
    assert (old.forecasts, metadata_of(onnx.load(path))["xianshou.weights"]) == ({}, "2")
    wanted = {"shorttermValueError": 0.15, "shorttermScoreError": 3}
    assert new.forecasts == pytest.approx(wanted, rel=0.03)


def test_the_engine_runs_the_net_that_was_fitted():
    weights = {name: torch.tensor(values) for name, values in TASK.weights_in(onnx.load(built_in("go"))).items()}
    value = TASK.net(TorchLayers(weights), *map(torch.tensor, inputs_of(ladder()).values()))[2].flatten()
    win, loss = value[:2].softmax(0).tolist()
    outcome = raw(built_in("go")).leaf.outcome
    assert outcome.result / (1 - outcome.draw) == pytest.approx(win - loss, abs=1e-4)


def losses(policy, value, score):
    outputs = torch.zeros(len(score), 4), *(torch.zeros(len(score), n) for n in (1, 3)), score, torch.zeros(1, 4)
    return TASK.losses(outputs, {"policy": policy, "value": value, "ownership": torch.zeros(1, 4)})


def test_the_errors_are_fitted_to_the_misses_of_a_teachers_values_and_not_of_a_records():
    score = torch.tensor([[0, 0, 0, 0, *go_task.FIRST_ERROR_LOGITS]] * 3, requires_grad=True)
    value = torch.tensor([[0.5, 1, 9, 1], [0.05, -8, 9, -8], [1, 20, np.nan, np.nan]])
    losses(torch.full((3, 5), 0.2), value, score)["error"].sum().backward()
    assert score.grad[:, 4:].sign().tolist() == [[-1, 1], [1, -1], [0, 0]] and not score.grad[:, :4].any()


def test_only_a_nets_policy_is_learned_at_a_high_temperature():
    policy = torch.tensor([[0.9, 0.05, 0.03, 0.02, -1], [1, 0, 0, 0, -1], [0.25, 0.25, 0.25, 0.25, -1]])
    soft = losses(policy, torch.zeros(3, 4), torch.zeros(3, 6))["soft policy"]
    assert soft[0] > 0.1 and soft[1:].tolist() == pytest.approx([0, 0], abs=1e-6)
