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
from nets.loader import load_net
from nets.xiangqi.batch import XiangqiBatch
from nets.xiangqi.contract import read_outputs
from nets.xiangqi.samples import samples


def open_xiangqi(settings: Settings, checked: Callable[[], None] = lambda: None) -> Engine[XiangqiPosition]:
    """`checked` is called once the net and the device are known to be usable, before the slow steps."""
    with announcing_compilation(logger.info):
        evaluator: Evaluator[XiangqiPosition] = XiangqiRollouts(seed_of(settings), settings.batch)
        if loaded := load_net(settings, partial(read_outputs, input_format=settings.input_format), samples, checked):
            runner, outputs = loaded
            evaluator = NetEvaluator(runner, partial(XiangqiBatch, outputs), MOST_MOVES, settings.cache_mb)
        engine, game = Engine(settings, evaluator), XiangqiGame()
        with suppress(IllegalMoveError):  # finding a move's fault uses kernels too
            game.push(read_coordinates("a0a9"))
        game.push(game.legal_moves()[0])
        game.verdict()
        engine.warm_up(game.position())
    logger.info("ready")
    return engine
