"""The net that is being fitted to the rows of self-play."""

import torch
from torch import Tensor

from apps.train.layers import Weights
from apps.train.optimiser import Optimiser
from apps.train.task import divergence
from apps.train.xiangqi_task import XiangqiTask, log_softmax_by_row
from lab.reinforce.launch import Launcher
from lab.reinforce.net import UNIT, RoundedLayers
from lab.reinforce.selfplay import Batch

LOSS_WEIGHTS = {"policy": 1.0, "value": 8.0, "error": 0.05}
LEAST_ERROR = 0.01


def _losses(batch: Batch, wdl: Tensor, logits: Tensor, error: Tensor) -> Tensor:
    """The mean losses, as LOSS_WEIGHTS lists them. The error is that of the net's result against the search's."""
    (result, draw, searched), logs, error = batch.values.unbind(1), wdl.log_softmax(1), error.flatten()
    wanted = torch.stack([(1 - draw + result) / 2, draw, (1 - draw - result) / 2], 1).clamp(0, 1)
    chances = logs.detach().exp()
    miss = (chances[:, 0] - chances[:, 2] - searched).square() + LEAST_ERROR**2
    terms = (
        divergence(batch.shares, log_softmax_by_row(logits.flatten(), batch.move_rows, len(wdl))),
        divergence(wanted, logs),
        error + miss * (-2 * error).exp() / 2,
    )
    return torch.stack([term.sum() for term in terms]) / len(wdl)


class Learner:
    """A net with its optimiser. Its tables begin and stay within what bytes can hold."""

    def __init__(self, weights: Weights, board_decay: float, launch: Launcher) -> None:
        self._weights = {
            name: torch.tensor(values, device=launch.device, requires_grad=True) for name, values in weights.items()
        }
        self.layers, self._optimiser = RoundedLayers(self._weights, launch), Optimiser(self._weights, board_decay)
        self._loss_weights = torch.tensor(list(LOSS_WEIGHTS.values()), device=launch.device)
        self._sums, self._steps = torch.zeros_like(self._loss_weights), 0

    def learn(self, batch: Batch, rate: float) -> None:
        losses = _losses(batch, *XiangqiTask().net(self.layers, batch.features, batch.move_features, batch.move_rows))
        torch.autograd.backward(losses @ self._loss_weights)
        self._optimiser.step(rate)
        self.layers.repack()
        self._sums, self._steps = self._sums + losses.detach(), self._steps + 1

    def take_losses(self) -> dict[str, float]:
        """The mean losses since the last call."""
        means, self._steps = (self._sums / max(self._steps, 1)).tolist(), 0
        self._sums.zero_()
        return dict(zip(LOSS_WEIGHTS, means, strict=True))

    def weights(self) -> Weights:
        """The weights as they play: with rounded tables."""
        found = {name: weight.detach() for name, weight in self._weights.items()}
        found |= {name: (table / UNIT + 0.5).floor() * UNIT for name, table in found.items() if name.endswith(".table")}
        return {name: weight.cpu().numpy() for name, weight in found.items()}
