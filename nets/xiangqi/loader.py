"""Building a Xiangqi engine from settings, so that it is ready before its clock starts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from loguru import logger

from engine.engine import Engine, seed_of
from engine.errors import IllegalMoveError, InputError
from engine.evaluator import Evaluator
from engine.games.xiangqi.book import BUILT_IN, Book, read_book
from engine.games.xiangqi.engine import XiangqiEngine
from engine.games.xiangqi.game import XiangqiGame, read_coordinates
from engine.games.xiangqi.moves import MOST_MOVES
from engine.games.xiangqi.position import UNTUNED_SEARCH, XIANGQI_SEARCH, XiangqiPosition
from engine.games.xiangqi.rollouts import XiangqiRollouts
from engine.games.xiangqi.tables.files import compile_if_needed, open_tables
from engine.jit import announcing_compilation
from engine.settings import Settings
from nets.choice import PLAYOUTS, check_named_device, choose
from nets.evaluator import NetEvaluator
from nets.files import NetFile, built_in
from nets.loader import Loader, chosen_net, log_loaded
from nets.xiangqi.batch import XiangqiBatch
from nets.xiangqi.contract import read_outputs
from nets.xiangqi.samples import samples
from nets.xiangqi.sparse import SparseNet
from nets.xiangqi.weights import is_sparse


class Px0Net(NetEvaluator[XiangqiPosition]):
    """The evaluator that runs one of Px0's nets."""

    parameters = UNTUNED_SEARCH


class BuiltInNet(SparseNet):
    """The evaluator that runs the built-in net, whose own win rates are too near a half. Its card has the figures."""

    parameters = XIANGQI_SEARCH._replace(sharpness=1.4)


def _quick_evaluator(net: NetFile | None, settings: Settings) -> Evaluator[XiangqiPosition]:
    if not net:
        return XiangqiRollouts(seed_of(settings), settings.batch)
    is_built_in = not settings.names_net or net.graph == built_in("xiangqi").read_bytes()
    return (BuiltInNet if is_built_in else SparseNet)(net.model, settings.batch)


def _evaluator(settings: Settings, checked: Callable[[], None]) -> tuple[Evaluator[XiangqiPosition], str]:
    """The evaluator that the settings choose, and a description of it in a player's words."""
    with chosen_net(settings, "xiangqi") as net:
        name = net.name if net and settings.names_net else "the built-in net"
        if net and not is_sparse(net.model):
            outputs = read_outputs(net.model)
            runner, place = choose(Loader(net, settings, partial(samples, outputs)), settings, checked)
            evaluator = Px0Net(runner, partial(XiangqiBatch, outputs), MOST_MOVES, settings.cache_mb)
            return evaluator, f"{name} {place}"
        quick = _quick_evaluator(net, settings)
        check_named_device(settings)
        checked()
        return quick, f"{name} on the CPU" if net else PLAYOUTS


def _book() -> Book | None:
    try:
        return read_book(BUILT_IN)
    except InputError as error:
        logger.warning("{}; playing without a book", error)
        return None


def open_xiangqi(
    settings: Settings, checked: Callable[[], None] = lambda: None, loaded: Callable[[str], None] = log_loaded
) -> Engine[XiangqiPosition]:
    """Load the net that the settings choose, and compile the kernels that a game needs.

    `checked` is called once the net and the device are known to be usable, before the slow steps. `loaded` is called
    at the end, with a description of the net and its device.
    """
    with announcing_compilation(logger.info), ThreadPoolExecutor(1) as aside:
        evaluator, description = _evaluator(settings, checked)
        compile_if_needed()
        tables = aside.submit(open_tables, logger.info)  # at the first launch they are made while the search compiles
        engine, game = XiangqiEngine(settings, evaluator, _book()), XiangqiGame()
        with suppress(IllegalMoveError):  # finding a move's fault uses kernels too
            game.push(read_coordinates("a0a9"))
        game.push(game.legal_moves()[0])
        game.verdict()
        engine.warm_up(game.position())
        engine.tables = tables.result()
    loaded(description)
    return engine
