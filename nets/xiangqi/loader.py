"""From settings to a Xiangqi engine that is ready for the clock."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from loguru import logger

from engine.engine import Engine, seed_of
from engine.errors import IllegalMoveError
from engine.evaluator import Evaluator
from engine.games.xiangqi.game import XiangqiGame, read_coordinates
from engine.games.xiangqi.moves import MOST_MOVES
from engine.games.xiangqi.position import XiangqiPosition
from engine.games.xiangqi.rollouts import XiangqiRollouts
from engine.jit import announcing_compilation
from engine.settings import Settings
from nets.evaluator import NetEvaluator
from nets.loader import PLAYOUTS, chosen_net, start_runner, stay_on_cpu
from nets.xiangqi.batch import XiangqiBatch
from nets.xiangqi.contract import read_outputs
from nets.xiangqi.samples import samples
from nets.xiangqi.sparse import SparseNet, is_sparse


def _evaluator(settings: Settings, checked: Callable[[], None]) -> Evaluator[XiangqiPosition]:
    with chosen_net(settings, "xiangqi") as net:
        if not net:
            stay_on_cpu(settings, checked, PLAYOUTS)
            return XiangqiRollouts(seed_of(settings), settings.batch)
        if is_sparse(net.model):
            sparse = SparseNet(net.model, settings.batch)
            stay_on_cpu(settings, checked, f"{net.name} runs on cpu, as a sparse net always does; fp32")
            return sparse
        outputs = read_outputs(net.model, settings.input_format)
        runner = start_runner(net, settings, partial(samples, outputs), checked)
        return NetEvaluator(runner, partial(XiangqiBatch, outputs), MOST_MOVES, settings.cache_mb)


def open_xiangqi(settings: Settings, checked: Callable[[], None] = lambda: None) -> Engine[XiangqiPosition]:
    """`checked` is called once the net and the device are known to be usable, before the slow steps."""
    with announcing_compilation(logger.info):
        engine, game = Engine(settings, _evaluator(settings, checked)), XiangqiGame()
        with suppress(IllegalMoveError):  # finding a move's fault uses kernels too
            game.push(read_coordinates("a0a9"))
        game.push(game.legal_moves()[0])
        game.verdict()
        engine.warm_up(game.position())
    logger.info("ready")
    return engine
