"""What a UCCI or UCI connection holds, and the commands that need the engine."""

import re
import time

from engine.engine import Engine
from engine.errors import InputError, XianshouError
from engine.games.xiangqi.board import RANKS, Move
from engine.games.xiangqi.fen import read_fen
from engine.games.xiangqi.game import FILE_LETTERS, XiangqiGame, move_name, read_coordinates
from engine.games.xiangqi.player import accepts_draw, is_hopeless
from engine.games.xiangqi.position import XiangqiPosition
from engine.search.report import Candidate, Report
from engine.search.tree import Restriction
from engine.settings import FIXED_AT_LAUNCH
from nets.xiangqi.loader import open_xiangqi
from protocols.uci.connection import POSITION_COMMANDS, Command, Connection
from protocols.uci.go_command import GoCommand, depth_of, read_go
from protocols.uci.info import points, score
from protocols.uci.lag import LagMeter
from protocols.uci.options import Options
from protocols.uci.server import log_ready
from protocols.uci.thinking import InputMonitor, Thinking

MOST_PERFT = 12


class _Stopped(Exception):
    """The signal that ends a perft when `stop` arrives."""


class Session:
    """The state of one UCCI or UCI connection: the engine, the position, and the last search."""

    def __init__(self, engine: Engine[XiangqiPosition], connection: Connection, options: Options) -> None:
        self._engine, self._connection, self._options = engine, connection, options
        self._game = XiangqiGame()
        self._last_read = self._game  # which a `probe` also sets
        self._last_words: tuple[str, int, list[str]] | None = None  # that one as it was given: start, first rank, moves
        self._banned: set[Move] = set()
        self._refusal: str | None = None  # why the front end's position is not the one that we hold
        self._losing_moves = 0  # moves in a row
        self._lag_meter = LagMeter()
        self._thinking: Thinking | None = None
        self._last_search: tuple[XiangqiGame, Report] | None = None  # the last search

    def dispatch(self, command: Command) -> None:
        if command.name in POSITION_COMMANDS:
            self._set_position(command)
        elif command.name == "banmoves":
            self._banned = {read_coordinates(word, self._options.ranks_from) for word in command.text.split()}
        elif command.name == "go":
            self._go(command)
        elif command.name == "probe":
            self._probe(command)
        elif command.name == "d":
            self._describe()

    def _set_position(self, command: Command) -> None:
        try:
            command.check_length()
            if command.name == "position":
                self._game = self._read_position(command.text, self._options.ranks_from)
            else:  # Cyclone's dialect leaves out `position`
                self._game, self._options.first_rank = self._read_position(f"{command.name} {command.text}", 0), 0
        except InputError as error:
            self._refusal = str(error)
            raise
        self._banned, self._refusal = set(), None

    def forget(self) -> None:
        self._engine.forget()
        self._losing_moves, self._last_search = 0, None

    def apply_options(self) -> None:
        """Apply the options that have been set. If that fails, they are all taken back."""
        wanted, current = self._options.settings, self._engine.settings
        try:
            if any(getattr(wanted, name) != getattr(current, name) for name in FIXED_AT_LAUNCH):
                self._engine = open_xiangqi(wanted, loaded=log_ready)
            self._engine.configure(wanted)
        except (XianshouError, MemoryError) as error:
            self._options.settings = current
            self._connection.send_error(error)
        self._game.under(self._options.settings)

    def _name(self, move: Move) -> str:
        return move_name(move, self._options.ranks_from)

    def _read_position(self, text: str, first_rank: int) -> XiangqiGame:
        start, *moves = re.split(r"\bmoves\b", text, maxsplit=1, flags=re.IGNORECASE)
        kind, _, fen = " ".join(start.split()).partition(" ")
        if kind.lower() != "fen" and (kind.lower(), fen) != ("startpos", ""):
            raise InputError("expected `startpos` or `fen FEN`, and then optionally `moves ...`")
        words = "".join(moves).split()
        if (start, first_rank, words[: len(self._last_read.moves)]) == self._last_words:
            game = self._last_read.after(())  # replaying a long game before every move would eat the last of a clock
        else:
            game = XiangqiGame(read_fen(fen) if kind.lower() == "fen" else None)
        game.under(self._options.settings)
        for word in words[len(game.moves) :]:
            try:
                game.push(read_coordinates(word, first_rank))
            except InputError as error:
                raise InputError(f"illegal move {word[:20]} at ply {len(game.moves) + 1}: {error}") from None
        self._last_read, self._last_words = game, (start, first_rank, words)
        return game

    def _describe(self) -> None:
        self._game.under(self._options.settings)
        fen, top = self._game.fen(), RANKS - 1 + self._options.ranks_from
        rows = [f"{top - index:2} {' '.join(row)}" for index, row in enumerate(fen.rows)]
        self._connection.send(*rows, f"   {' '.join(FILE_LETTERS)}", f"Fen: {fen}", f"Result: {self._game.verdict()}")

    def _probe(self, command: Command) -> None:
        """Answer UCCI's `probe`. Only the position of the current or last search is known."""
        search = self._thinking and self._thinking.search
        known = (self._game, search.report(1)) if search and search.is_rooted else self._last_search
        reply = "pophash"
        try:
            game = self._read_position(command.text, self._options.ranks_from)
            if known and known[0].board.hash == game.board.hash:
                best = known[1].candidates[0]
                bound = f"{score(best, known[0], ucci=True)} depth {depth_of(known[1].root.visits)}"
                reply += f" bestmove {self._name(best.move)} lowerbound {bound} upperbound {bound}"
        except InputError as error:
            self._connection.send_error(error)
        self._connection.send(reply)

    def _perft(self, depth: int, monitor: InputMonitor) -> None:
        def check_input() -> None:
            if monitor.should_stop():
                raise _Stopped

        if depth > MOST_PERFT:
            raise InputError(f"perft goes to depth {MOST_PERFT} at most")
        total = int(depth == 0)
        try:
            for move in self._game.legal_moves() if depth else ():
                count = self._game.after([move]).perft(depth - 1, check_input if depth > 5 else lambda: None)
                total += count
                self._connection.send(f"{self._name(move)}: {count}")
        except _Stopped:
            raise InputError("perft was stopped") from None
        self._connection.send("", f"Nodes searched: {total}")

    def _candidates(self, go: GoCommand) -> set[Move]:
        legal = {self._name(move): move for move in self._game.legal_moves()}
        go.faults += [f"searchmoves has the illegal move {word[:20]}" for word in go.searchmoves if word not in legal]
        return ({legal[word] for word in go.searchmoves if word in legal} or set(legal.values())) - self._banned

    def _go(self, command: Command) -> None:
        self.apply_options()
        go = read_go(command.text)
        moves = set() if self._refusal else self._candidates(go)
        if self._refusal:
            self._connection.send_error(InputError(f"go: no move, since the position was refused: {self._refusal}"))
        if go.faults:
            self._connection.send_error(InputError(f"go: {'; '.join(go.faults[:5])}"))
        monitor = InputMonitor(self._connection, self._options, go, self._probe)
        clock, ply, on_the_clock = (
            go.clock(self._options, self._game.player),
            len(self._game.moves),
            not monitor.is_open_ended,
        )
        if clock:
            self._lag_meter.read(ply, clock[0])
            go.measured_lag = self._lag_meter.lag
        try:
            if "perft" in go.numbers:
                if not self._refusal:
                    self._perft(go.numbers["perft"], monitor)
            elif not any(fault.startswith("perft") for fault in go.faults):
                report = self._think(go, moves, monitor, command.arrived) if moves else None
                while monitor.is_open_ended and not monitor.should_stop(wait=True):
                    pass
                self._connection.send(*self._answer(go, moves, report))
                if clock and on_the_clock and go.numbers.get("movestogo") != 1:
                    self._lag_meter.expect(ply + 2, sum(clock) - (time.monotonic() - command.arrived))
        finally:
            monitor.requeue()

    def _think(self, go: GoCommand, moves: set[Move], monitor: InputMonitor, arrived: float) -> Report | None:
        only = [Restriction(self._game.player, frozenset(moves), allow=True)]
        self._thinking = Thinking(self._engine, self._game, self._connection, self._options, go)
        try:
            report = self._thinking.run(monitor, arrived, only if len(moves) < len(self._game.legal_moves()) else ())
        except Exception as error:  # the GUI still gets its move
            self._connection.send_error(error)
            return None
        finally:
            self._thinking = None
        self._last_search = self._game, report
        return report

    def _answer(self, go: GoCommand, moves: set[Move], report: Report | None) -> list[str]:
        ucci = self._options.ucci
        if not moves:
            mated = [] if self._refusal or self._game.legal_moves() else ["info depth 0 score mate 0"]
            return ["nobestmove"] if ucci else [*mated, "bestmove (none)"]
        if not report:
            return [f"bestmove {self._name(min(moves))}"]
        if ucci and go.numbers.get("depth") == 0:
            return [f"info depth 0 score {points(report.root)}", "nobestmove"]
        best, may_ponder = report.candidates[0], go.allows_pondering(self._options, self._game.player)
        guess = f" ponder {self._name(best.line[1])}" if may_ponder and len(best.line) > 1 else ""
        return [f"bestmove {self._name(best.move)}{guess}{self._resign_or_draw(go, best) if ucci else ''}"]

    def _resign_or_draw(self, go: GoCommand, best: Candidate) -> str:
        """UCCI's ` resign` or ` draw` to follow the move, if either is due. It resigns only on the clock."""
        settings = self._options.settings
        if "time" in go.numbers and "ponder" not in go.flags:
            self._losing_moves = self._losing_moves + 1 if is_hopeless(best, settings.resign_below) else 0
            if self._losing_moves >= settings.resign_turns and "draw" not in go.flags:
                return " resign"
        verdict = self._game.after([best.move]).verdict()
        drawn = verdict.is_over and verdict.result == 0
        return " draw" if drawn or ("draw" in go.flags and accepts_draw(best.winrate, best.draw)) else ""
