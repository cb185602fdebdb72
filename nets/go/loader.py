"""From settings to a Go player that is ready for the clock."""

from collections.abc import Callable
from functools import partial

from loguru import logger

from engine.engine import Engine, seed_of
from engine.evaluator import Evaluator
from engine.games.go.game import GoGame, Setup
from engine.games.go.player import GoPlayer
from engine.games.go.position import GoPosition
from engine.games.go.rollouts import GoRollouts
from engine.games.go.rules import Rules
from engine.jit import announcing_compilation
from engine.settings import Settings
from nets.go.contract import read_contract
from nets.go.evaluator import GoNet
from nets.go.samples import samples
from nets.loader import PLAYOUTS, chosen_net, start_runner, stay_on_cpu


def _evaluator(settings: Settings, checked: Callable[[], None]) -> Evaluator[GoPosition]:
    with chosen_net(settings, "go") as net:
        if not net:
            stay_on_cpu(settings, checked, PLAYOUTS)
            return GoRollouts(seed_of(settings), settings.batch)
        contract = read_contract(net.model)
        runner = start_runner(net, settings, partial(samples, contract), checked)
        return GoNet(runner, contract, settings.cache_mb, seed_of(settings))


def open_go(settings: Settings, checked: Callable[[], None] = lambda: None) -> GoPlayer:
    """`checked` is called once the net and the device are known to be usable, before the slow steps."""
    with announcing_compilation(logger.info):
        player = GoPlayer(Engine(settings, evaluator := _evaluator(settings, checked)))
        fixed = evaluator.contract.size if isinstance(evaluator, GoNet) else None
        player.warm_up(GoGame(Setup(*fixed or (5, 5)), Rules(), 0.5))
        if not fixed:
            player.rehearse(GoGame(Setup(), Rules(), 7.5))
    logger.info("ready; analysis is in KataGo's form")  # gtp2ogs shows variations only after it has seen that name
    return player
