"""One `go`, from the command to its report: limits, the analysis stream, and the commands that come meanwhile."""

import time
from collections.abc import Callable, Sequence

from engine.engine import Engine
from engine.games.xiangqi.game import XiangqiGame
from engine.games.xiangqi.player import EarlyStop
from engine.games.xiangqi.position import XiangqiPosition
from engine.search.report import Report
from engine.search.search import Limits, Search
from engine.search.tree import Restriction
from protocols.uci.connection import Command, Connection
from protocols.uci.go_command import GoCommand, visits_for
from protocols.uci.info import info_lines
from protocols.uci.options import Options

FIRST_REPORT, MOST_QUIET = 0.05, 0.5  # seconds; reports thin out between the two
MOVETIME_MARGIN = 0.01


class InputMonitor:
    """The reader of commands during a search or perft. It answers those that cannot wait, and queues the rest."""

    def __init__(
        self, connection: Connection, options: Options, go: GoCommand, probe: Callable[[Command], None]
    ) -> None:
        self._connection, self._options, self._go, self._probe = connection, options, go, probe
        self.stopped = False
        self.ponderhit: Command | None = None  # a `ponderhit` that has not been acted on
        self._unseen = list(connection.waiting)
        connection.waiting.clear()

    @property
    def is_open_ended(self) -> bool:
        return not self._go.flags.isdisjoint(("ponder", "infinite"))

    def _handle(self, command: Command) -> None:
        ours = not any(other.name == "go" for other in self._connection.waiting)  # or else it is for a later search
        if command.name == "isready":
            self._connection.send("readyok")
        elif command.name == "probe":
            self._probe(command)
        elif command.name == "stop" and ours:
            self.stopped = True
        elif command.name == "ponderhit" and ours:
            if "ponder" in self._go.flags:
                self.ponderhit = command
                self._go.flags.remove("ponder")
            if command.text.lower() == "draw":
                self._go.flags.add("draw")
        else:
            self._connection.waiting.append(command)
            self.stopped |= command.name == "quit" or (command.name == "go" and self.is_open_ended)

    def should_stop(self, wait: bool = False) -> bool:
        """Handle new commands, and return whether to stop. A finite search is finished even after input has ended."""
        ignores_input = self._options.batch and not self.is_open_ended
        while not (ignores_input or self.stopped):
            command = self._unseen.pop(0) if self._unseen else self._connection.poll(wait)
            if not command:
                break
            self._handle(command)
            wait = False
        self.stopped |= self._connection.ended and self.is_open_ended
        return self.stopped

    def requeue(self) -> None:
        self._connection.waiting.extend(self._unseen)


class Thinking:
    """The search for one `go` command, with its limits and its `info` lines."""

    def __init__(
        self,
        engine: Engine[XiangqiPosition],
        game: XiangqiGame,
        connection: Connection,
        options: Options,
        go: GoCommand,
    ) -> None:
        self._engine, self._game, self._connection, self._options, self._go = engine, game, connection, options, go
        self._limits = Limits(wake=connection.arrival if "ponder" in go.flags else None)
        self._early_stop = EarlyStop(game)
        self._started, self._last_sent = time.monotonic(), 0.0
        self._timed = False
        self.search: Search | None = None

    def _start_clock(self, elapsed: float) -> None:
        numbers, limits = self._go.numbers, self._limits
        allowance = self._go.allowance(self._options, self._game.player, elapsed)
        if allowance is not None or numbers.keys().isdisjoint(("depth", "nodes", "movetime", "mate")):
            given = self._engine.move_limits(allowance)
            limits.visits, limits.deadline, limits.usual, self._timed = given.visits, given.deadline, given.usual, True
        if "movetime" in numbers:
            limits.visits = self._engine.settings.visits
            limits.deadline = min(limits.deadline, time.monotonic() + numbers["movetime"] / 1000 - MOVETIME_MARGIN)
        if "depth" in numbers:
            limits.visits = visits_for(numbers["depth"])
        if "nodes" in numbers:
            limits.allow(numbers["nodes"])
        if "mate" in numbers:
            limits.mate = max(1, 2 * numbers["mate"] - 1)

    def _send_info(self, report: Report) -> None:
        self._last_sent = time.monotonic() - self._started
        self._connection.send(*info_lines(report, self._game, self._options, self._last_sent))

    def _watch(self, search: Search, monitor: InputMonitor) -> bool:
        self.search = search
        if monitor.should_stop():
            return True
        if monitor.ponderhit and not monitor.is_open_ended:
            self._start_clock(time.monotonic() - monitor.ponderhit.arrived)
            monitor.ponderhit = None
        pause = min(max(self._last_sent, FIRST_REPORT), MOST_QUIET)
        if search.is_rooted and time.monotonic() - self._started > self._last_sent + pause:
            self._send_info(search.report(self._options.settings.lines, self._options.settings.lines))
        return self._timed and self._early_stop(search)

    def run(self, monitor: InputMonitor, arrived: float, restrictions: Sequence[Restriction]) -> Report:
        if not monitor.is_open_ended:
            self._start_clock(time.monotonic() - arrived)
        position, lines = self._game.position(), self._options.settings.lines
        analyses = "infinite" in self._go.flags or "mate" in self._go.numbers or self._options.analyses
        search = self._engine.think if analyses else self._engine.play
        report = search(position, self._limits, lambda search: self._watch(search, monitor), restrictions, lines)
        if self._go.numbers.get("depth") != 0 or not self._options.ucci:
            self._send_info(report)
        return report
