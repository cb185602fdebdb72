"""From settings to a Go player that is ready for the clock."""

import random
from collections.abc import Callable
from functools import partial

from loguru import logger

from engine.engine import Engine
from engine.errors import DeviceError, NetError
from engine.evaluator import Evaluator
from engine.games.go.game import GoGame, Setup
from engine.games.go.player import GoPlayer
from engine.games.go.position import GoPosition
from engine.games.go.rollouts import GoRollouts
from engine.games.go.rules import Rules
from engine.jit import announcing_compilation
from engine.settings import Settings
from nets.files import find_net, read_net
from nets.go.contract import read_contract
from nets.go.evaluator import GoNet
from nets.go.samples import samples
from nets.loader import Loader, choose_device


def _open_evaluator(settings: Settings, checked: Callable[[], None]) -> Evaluator[GoPosition]:
    seed = random.getrandbits(63) if settings.seed is None else settings.seed
    if not settings.has_net:
        if settings.device != "auto":
            choose_device(settings)
        checked()
        logger.info("no net, so classic MCTS with random playouts runs on the CPU; --net FILE is far stronger")
        return GoRollouts(seed, settings.batch)
    path = find_net(str(settings.net))
    device, reason = choose_device(settings)
    try:
        net = read_net(path)
        contract = read_contract(net.model)
        checked()
        loader = Loader(net, partial(samples, contract, 0), partial(samples, contract, 1))
        return GoNet(loader.open(device, reason, settings), contract, settings.cache_mb, seed)
    except DeviceError:
        raise
    except NetError as error:
        raise NetError(f"net {path}: {error}") from None


def open_go(settings: Settings, checked: Callable[[], None] = lambda: None) -> GoPlayer:
    """`checked` is called once the net and the device are known to be usable, before the slow steps."""
    with announcing_compilation(logger.info):
        evaluator = _open_evaluator(settings, checked)
        player = GoPlayer(Engine(settings, evaluator))
        fixed = evaluator.contract.size if isinstance(evaluator, GoNet) else None
        player.warm_up(GoGame(Setup(*fixed or (5, 5)), Rules(), 0.5))
        if not fixed:
            player.rehearse(GoGame(Setup(), Rules(), 7.5))
    logger.info("ready; analysis is in KataGo's form")  # gtp2ogs shows variations only after it has seen that name
    return player
