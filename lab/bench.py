"""`xianshou bench`: visits a second on fixed 19x19 positions, where the time goes, and a signature of the search."""

import hashlib
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from engine.engine import Engine, thread_count
from engine.errors import InputError
from engine.games.go.game import GoGame
from engine.games.go.position import GoPosition
from engine.games.go.rules import parse_rules
from engine.jit import Floats
from engine.search.leaf import Leaf
from engine.search.search import Limits
from engine.settings import Settings
from lab.gtp_client import GtpClient, katago_command
from nets.devices import CPU
from nets.files import find_net
from nets.go.contract import MULTIPLIERS, Contract
from nets.go.evaluator import GoNet
from nets.go.loader import open_go
from nets.go.samples import sample_games
from nets.runner import Feed, Runner, Stop

MOVES = (30, 90, 150, 210)  # one position from each of four games
NET_VISITS, FAST_VISITS = 800, 20_000
FREE_BATCH, FREE_ANSWERS = 32, 4096


class FreeRunner(Runner):
    """It deals out prepared answers, with policies about as sharp as a real net's."""

    def __init__(self, batch_size: int) -> None:
        super().__init__(CPU, "free", batch_size)
        dice = np.random.default_rng(0)
        spreads = ((361, 3.0), (1, 0.1), (3, 0.3), (4, 0.1), (361, 1.0))
        self._answers = [
            dice.normal(0, spread, (FREE_ANSWERS + batch_size, size)).astype(np.float32) for size, spread in spreads
        ]
        self._next = 0

    def rehearse(self, shape: Hashable, feed: Callable[[int], Feed]) -> None:
        """There is nothing to plan."""

    def run(self, outputs: Sequence[str] | None, feed: Feed, stop: Stop | None = None) -> list[Floats]:
        first, rows = self._next, len(feed["InputGlobal"])
        self._next = (first + rows) % FREE_ANSWERS
        return [answers[first : first + rows] for answers in self._answers]


def free_engine(settings: Settings) -> Engine[GoPosition]:
    contract = Contract(
        8, MULTIPLIERS | {"outputScale": 1.0}, None, takes_mask=False, masked=False, cautious_area=False
    )
    return Engine(settings, GoNet(FreeRunner(settings.batch or FREE_BATCH), contract, settings.cache_mb, 0))


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = Counter()  # type: ignore[assignment]

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


class _TimedRunner(Runner):
    def __init__(self, runner: Runner, watch: Stopwatch) -> None:
        super().__init__(runner.device, runner.way, runner.batch_size)
        self._runner, self._watch = runner, watch

    def rehearse(self, shape: Hashable, feed: Callable[[int], Feed]) -> None:
        self._runner.rehearse(shape, feed)

    def run(self, outputs: Sequence[str] | None, feed: Feed, stop: Stop | None = None) -> list[Floats]:
        with self._watch.timing("the net"):
            return self._runner.run(outputs, feed, stop)


def bench_games() -> list[GoGame]:
    games = [game for game in sample_games() if game.setup.width == 19 and not game.setup.stones]
    rules = parse_rules("chinese")
    return [GoGame(game.setup, rules, 7.5, game.moves[:moves]) for game, moves in zip(games, MOVES, strict=False)]


def _our_search(engine: Engine[GoPosition], game: GoGame, visits: int) -> tuple[int, float]:
    engine.forget()
    started = time.perf_counter()
    made = engine.think(game.position(), Limits(visits)).root.visits
    return made, time.perf_counter() - started


def _katago_search(katago: GtpClient, game: GoGame, visits: int) -> tuple[int, float]:
    for command in ("clear_board", "komi 7.5", f"kata-set-param maxVisits {visits}"):
        katago.ask(command)
    for colour, move in game.moves:
        katago.ask(f"play {'bw'[colour]} {game.setup.name(move)}")
    katago.ask("clear_cache")
    started = time.perf_counter()
    reply = katago.ask(f"kata-genmove_analyze {'bw'[game.player]} rootInfo true")
    return int(re.findall(r"rootInfo visits (\d+)", reply)[-1]), time.perf_counter() - started


def profile(engine: Engine[GoPosition], games: Sequence[GoGame], visits: int) -> tuple[dict[str, float], str]:
    """Search in this thread alone. Returns the seconds of each stage, and a hash of the root's visit counts."""
    watch, digest, tree, evaluator = Stopwatch(), hashlib.sha256(), engine.tree, engine.evaluator
    evaluating, ramp = "playouts", evaluator.visits_per_leaf
    if isinstance(evaluator, GoNet):
        evaluator = GoNet(
            _TimedRunner(evaluator.runner, watch), evaluator.contract, engine.settings.cache_mb, evaluator.seed
        )
        evaluating = "rules, planes and cache"
    worker, leaves = evaluator.workers(1)[0], Leaf.array(2 * evaluator.batch_size)
    for position in (game.position() for game in games):
        tree.clear()
        tree.plant(position, engine.settings)
        worker.begin(position)
        while tree.visits < visits:
            with watch.timing("selection"):
                count = tree.gather(leaves, min(evaluator.batch_size, 1 + tree.visits // ramp, visits - tree.visits))
            with watch.timing(evaluating):
                worker.evaluate(leaves, count)
            with watch.timing("expansion and backup"):
                tree.apply(leaves, count)
        digest.update(repr([(found.move, found.visits) for found in tree.report().candidates]).encode())
    watch.seconds[evaluating] -= watch.seconds.get("the net", 0)
    return watch.seconds, digest.hexdigest()[:12]


def _speeds(searchers: dict[str, Callable[[GoGame, int], tuple[int, float]]], visits: int) -> dict[str, float]:
    """The engines take turns at each position, so that a change in the machine's load meets them alike."""
    games = bench_games()
    for search in searchers.values():
        search(games[0], 16)
    rounds = np.array([[search(game, visits) for search in searchers.values()] for game in games]).sum(axis=0)
    return {name: made / seconds for name, (made, seconds) in zip(searchers, rounds.tolist(), strict=True)}


def bench(settings: Settings, katago: str | None, free: bool) -> None:
    settings = settings.changed({"seed": settings.seed or 0})
    if katago and (free or not settings.has_net):
        raise InputError("--katago needs --net, and cannot go with --free")
    engine = free_engine(settings) if free else open_go(settings).engine
    visits = settings.visits or (NET_VISITS if settings.has_net and not free else FAST_VISITS)
    threads = thread_count(settings)
    with ExitStack() as stack:
        searchers = {"Xianshou": lambda game, visits: _our_search(engine, game, visits)}
        if katago:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            cores = {"numSearchThreads": threads, "numEigenThreadsPerModel": threads}
            peer = stack.enter_context(GtpClient(katago_command(katago, find_net(str(settings.net)), folder, **cores)))
            searchers["KataGo"] = lambda game, visits: _katago_search(peer, game, visits)
        speeds = _speeds(searchers, visits)
    stages, signature = profile(engine, bench_games(), visits)

    table = Table.grid(padding=(0, 2))
    table.add_row("positions", f"{len(MOVES)} on 19x19, {visits} visits each, {threads} thread{'s' * (threads > 1)}")
    for name, speed in speeds.items():
        table.add_row(name, f"{speed:.1f} visits/s")
    if katago:
        table.add_row("ratio", f"{speeds['Xianshou'] / speeds['KataGo']:.2f}")
    for stage, seconds in sorted(stages.items(), key=lambda item: -item[1]):
        table.add_row(
            stage, f"{seconds / sum(stages.values()):.1%}, {1e6 * seconds / visits / len(MOVES):.1f} us a visit"
        )
    table.add_row("tree", f"{engine.tree.bytes_per_node:.0f} bytes a node")
    table.add_row("signature", signature)
    Console(highlight=False).print(table)
