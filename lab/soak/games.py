"""Play two of our engines against each other, on a clock with no grace.

    python -m lab.soak.games PROTOCOL CLOCK GAMES [ENGINE OPTION]...

PROTOCOL is gtp9, gtp19 and so on, uci or ucci. CLOCK is a kind and its numbers, such as "byoyomi 0 1 1".
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

from apps.games import game_class
from apps.games.game import Game
from engine.errors import InputError
from engine.settings import Settings
from lab.soak import PROGRAM
from lab.soak.clock import RefereeClock
from protocols.child import PeerError
from protocols.gtp.client import GtpClient
from protocols.uci.client import UciClient

HUNG_SECONDS = 30  # past the clock
MOST_MOVES = 1000


class GoClient:
    """One Go engine, driven over GTP as a server would drive it."""

    def __init__(self, protocol: str, time_control: str, options: Sequence[str]) -> None:
        self.child, self._time_control, self._told = GtpClient([*PROGRAM, "gtp", *options]), time_control, 0
        self.child.ask(f"boardsize {protocol[3:]}")

    def begin_game(self) -> None:
        self._told = 0
        self.child.ask("clear_board")
        self.child.ask(f"kata-time_settings {self._time_control}")

    def move(self, game: Game, clock: RefereeClock) -> str:
        for ply in range(self._told, len(game.moves)):
            self.child.ask(f"play {'bw'[ply % 2]} {game.name(game.moves[ply])}")
        self._told = len(game.moves) + 1
        self.child.ask(f"time_left {'bw'[game.player]} {clock.left:.3f} {clock.count}")
        return self.child.ask(f"genmove {'bw'[game.player]}")


class XiangqiClient:
    """One Xiangqi engine, driven as a GUI would drive it. It ponders if `ponder=true` is among its options."""

    def __init__(self, protocol: str, time_control: str, options: Sequence[str]) -> None:
        self.child = UciClient([*PROGRAM, protocol, *options], protocol == "ucci")
        self._ucci, self._ponders = protocol == "ucci", "ponder=true" in options
        self._expected: list[str] = []
        self.child.handshake(() if self._ucci else ["setoption name Ranks value 0-9"])

    def _answer(self) -> list[str]:
        while not (line := self.child.read_line()).startswith(("bestmove", "nobestmove")):
            pass
        return [*line.split()[1:], "none"]

    def _stop_pondering(self) -> None:
        if self._expected:
            self._expected = []
            self.child.send("stop")
            self._answer()

    def begin_game(self) -> None:
        self._stop_pondering()
        self.child.new_game()
        self.child.wait()

    def _go(self, moves: list[str], clock: RefereeClock, mode: str = "") -> None:
        side = "wb"[len(moves) % 2]
        left, increment = ("time", "increment") if self._ucci else (f"{side}time", f"{side}inc")
        limits = f"{left} {int(1000 * clock.left)} {increment} {int(1000 * clock.increment)} movestogo {clock.count}"
        self.child.send(f"position startpos moves {' '.join(moves)}\ngo {mode} {limits}")

    def move(self, game: Game, clock: RefereeClock) -> str:
        if self._expected and self._expected == game.move_names():
            self.child.send("ponderhit")
        else:
            self._stop_pondering()
            self._go(game.move_names(), clock)
        move, *rest = self._answer()
        self._expected = [*game.move_names(), move, rest[1]] if self._ponders and rest[:1] == ["ponder"] else []
        return "resign" if "resign" in rest else move

    def ponder(self, clock: RefereeClock) -> None:
        if self._expected:
            self._go(self._expected, clock, "ponder")


def _play(players: Sequence[GoClient | XiangqiClient], game: Game, time_control: str, spares: list[float]) -> str:
    """Play a game, and say how it ended. All that is said to an engine for a move is on its clock."""
    clocks = RefereeClock(time_control), RefereeClock(time_control)
    for player in players:
        player.begin_game()
    while not game.is_over and len(game.moves) < MOST_MOVES:
        player, clock, started = players[game.player], clocks[game.player], time.perf_counter()
        with player.child.within(clock.left + HUNG_SECONDS):
            move = player.move(game, clock)
        spares.append(clock.spend(taken := time.perf_counter() - started))
        if isinstance(player, XiangqiClient):
            player.ponder(clock)
        if spares[-1] < 0:
            print(f"lost on time after {len(game.moves)} plies, by a move of {taken:.3f} s", file=sys.stderr)
            return "loss on time"
        if move == "resign":
            return "resignation"
        game.play(move)
    return "played out"


def _opening(protocol: str, rng: random.Random) -> Game:
    """Two random moves, so that no two games are alike."""
    game = game_class("go" if protocol.startswith("gtp") else "xiangqi").new(Settings(), protocol[3:])
    for _ in range(2):
        game.push(rng.choice(game.legal_moves()))
    return game


def main(protocol: str, time_control: str, games: str, *options: str) -> None:
    endings: Counter[str] = Counter()
    spares: list[float] = []
    rng = random.Random(f"{protocol} {time_control}")
    client = GoClient if protocol.startswith("gtp") else XiangqiClient
    with ExitStack() as children:
        players = [client(protocol, time_control, options) for _ in range(2)]
        for each in players:
            children.enter_context(each.child)
        for _ in range(int(games)):
            game = _opening(protocol, rng)
            try:
                endings[_play(players, game, time_control, spares)] += 1
            except (PeerError, InputError) as error:
                sys.exit(f"after {endings.total()} games: {error}; the moves were {' '.join(game.move_names())}")
    counts = ", ".join(f"{ending} {count}" for ending, count in endings.items())
    print(f"{protocol}, {time_control}: {counts}; {len(spares)} moves, with {min(spares):.3f} s to spare at the least")
    sys.exit(1 if endings["loss on time"] else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
