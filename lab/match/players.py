"""An engine in a match, through its protocol. Any failure is a `PeerError`."""

import math
import re
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO

import msgspec

from engine.games.go.rules import parse_rules
from engine.games.xiangqi.fen import START
from lab.child import Child, PeerError
from lab.gtp_client import GtpClient
from lab.match.plan import Entrant, Plan
from lab.match.referee import Referee, Reply

MAIN = Path(__file__).parent.parent.parent / "main.py"
NEVER = 100_000_000  # centiseconds between analysis lines, so that only the last is written
CENTIPAWN_SCALE = 400  # the win rate is the logistic function of centipawns over this
UCCI_POINT = 4  # centipawns


def _command(entrant: Entrant) -> list[str]:
    if entrant.command:
        return list(entrant.command)
    settings = msgspec.structs.asdict(entrant.settings)  # all of them, so that the user's config changes none
    words = [f"--set={name}={'default' if value is None else value}" for name, value in settings.items()]
    return [sys.executable, str(MAIN), entrant.protocol, *words]


class Player(ABC):
    child: Child

    def __init__(self, plan: Plan, entrant: Entrant) -> None:
        self._plan, self._entrant = plan, entrant

    def dead_stones(self) -> list[str] | None:
        return None

    @abstractmethod
    def greet(self) -> None:
        """The handshake, and what holds for all its games. It is loaded and ready afterwards."""

    @abstractmethod
    def begin_game(self) -> None: ...
    @abstractmethod
    def catch_up(self, referee: Referee) -> None:
        """Give it the moves that it has not seen, off its clock."""

    @abstractmethod
    def move(self, referee: Referee) -> Reply: ...


class GtpPlayer(Player):
    child: GtpClient

    def __init__(self, plan: Plan, entrant: Entrant, log: IO[bytes] | int) -> None:
        super().__init__(plan, entrant)
        self.child = GtpClient(_command(entrant), log, entrant.folder)
        self._commands: set[str] = set()
        self._told = 0  # moves

    def _offer(self, command: str) -> bool:
        """Send a command if the engine has it."""
        if known := command.split()[0] in self._commands:
            self.child.ask(command)
        return known

    def greet(self) -> None:
        self._commands = set(self.child.ask("list_commands").split())
        self.child.ask(f"boardsize {self._plan.size}")
        self._offer(f"kata-set-rules {parse_rules(self._plan.settings.rules).to_json()}")
        settings = self._entrant.settings
        if settings.visits and not self._offer(f"kata-set-param maxVisits {settings.visits}"):
            raise PeerError("it has no kata-set-param, so it cannot be given visits; set them for each engine")
        if settings.seconds is not None and not self._offer(f"kata-set-param maxTime {settings.seconds}"):
            self._offer(f"time_settings 0 {max(1, math.floor(settings.seconds))} 1")
        for command in self._entrant.setup:
            self.child.ask(command)

    def begin_game(self) -> None:
        self._told = 0
        self.child.ask("clear_board")
        self.child.ask(f"komi {self._plan.settings.komi:g}")
        self._offer("clear_cache")
        if (clock := self._entrant.clock) and not self._offer(f"kata-time_settings fischer {clock[0]} {clock[1]}"):
            self._offer(f"time_settings {math.floor(clock[0])} 0 0")

    def catch_up(self, referee: Referee) -> None:
        board = referee.board
        for ply in range(self._told, len(board.moves)):
            self.child.ask(f"play {'bw'[ply % 2]} {board.moves[ply]}")
        self._told = len(board.moves)
        if self._entrant.clock and not referee.is_over:
            left = max(0.0, referee.left[board.player])
            seconds = f"{left:.3f}" if "kata-time_settings" in self._commands else math.floor(left)
            self._offer(f"time_left {'bw'[board.player]} {seconds} 0")

    def move(self, referee: Referee) -> Reply:
        colour, winrate = "bw"[referee.board.player], None
        scales = {"kata-genmove_analyze": 1, "lz-genmove_analyze": 10_000}
        if command := next((name for name in scales if name in self._commands), None):
            *reports, last = self.child.ask(f"{command} {colour} {NEVER}").splitlines() or [""]
            move = last.removeprefix("play ").strip()
            for info in "".join(reports[-1:]).split("info "):
                if found := re.match(rf"move {re.escape(move)} .*?\bwinrate (\d+(\.\d+)?(e-\d+)?) ", info):
                    winrate = float(found[1]) / scales[command]
        else:
            move = self.child.ask(f"genmove {colour}")
        self._told += 1
        return Reply(None if move.lower() == "resign" else move, winrate)

    def dead_stones(self) -> list[str] | None:
        return self.child.ask("final_status_list dead").split() if "final_status_list" in self._commands else None


class XiangqiPlayer(Player):
    """UCI or UCCI."""

    def __init__(self, plan: Plan, entrant: Entrant, log: IO[bytes] | int) -> None:
        super().__init__(plan, entrant)
        self.child = Child(_command(entrant), log, entrant.folder)
        self._ucci = entrant.protocol == "ucci"
        self._first_rank = 0
        self._ticks = 1 if self._ucci else 1000  # of its clock, in a second

    def _wait(self) -> None:
        self.child.send("isready")
        while self.child.read_line().strip() != "readyok":
            pass

    def greet(self) -> None:
        protocol = self._entrant.protocol
        self.child.send(protocol)
        while (line := self.child.read_line().strip()) != f"{protocol}ok":
            if self._ucci and re.match(r"option (name )?usemillisec ", line):
                self._ticks = 1000
            elif not self._ucci and re.match(r"option name UCI_Variant .*\bvar xiangqi\b", line):
                self._first_rank = 1
        if self._ucci and self._ticks == 1000:
            self.child.send("setoption usemillisec true")
        if self._first_rank:
            self.child.send("setoption name UCI_Variant value xiangqi")
        for command in self._entrant.setup:
            self.child.send(command)
        self._wait()

    def begin_game(self) -> None:
        self.child.send("setoption newgame" if self._ucci else "ucinewgame")

    def catch_up(self, referee: Referee) -> None:
        moves = _renumbered(" ".join(referee.board.moves), self._first_rank)
        self.child.send(f"position fen {START}{' moves ' * bool(moves)}{moves}")
        self._wait()

    def _limits(self, referee: Referee) -> str:
        settings, mover = self._entrant.settings, referee.board.player
        words = [f"nodes {settings.visits}"] if settings.visits and self._entrant.command else []
        if settings.seconds is not None:
            ticks = max(1, math.floor(settings.seconds * self._ticks))
            words.append(f"time {ticks} movestogo 1" if self._ucci and self._entrant.command else f"movetime {ticks}")
        elif self._entrant.clock:
            for side in (mover, 1 - mover):
                timed = side if referee.entrants[side].clock else mover
                names = ("time", "increment") if side == mover else ("opptime", "oppincrement")
                names = names if self._ucci else (f"{'wb'[side]}time", f"{'wb'[side]}inc")
                values = max(0.0, referee.left[timed]), (referee.entrants[timed].clock or (0, 0))[1]
                words += [
                    f"{name} {math.floor(value * self._ticks)}" for name, value in zip(names, values, strict=True)
                ]
        return " ".join(words)

    def move(self, referee: Referee) -> Reply:
        self.child.send(f"go {self._limits(referee)}".strip())
        winrate = None
        while not (line := self.child.read_line().strip()).startswith(("bestmove", "nobestmove")):
            found = re.match(r"info .*\bscore (cp |mate )?([-+]?\d{1,9})\b", line)
            if found and not re.search(r"\bmultipv (?!1\b)", line):
                centipawns = int(found[2]) * {"cp ": 1, "mate ": 1e9, None: UCCI_POINT}[found[1]]
                winrate = (1 + math.tanh(centipawns / CENTIPAWN_SCALE / 2)) / 2
        _, move, *rest = *line.split(), "(none)"
        resigns = move in ("(none)", "resign") or "resign" in rest
        return Reply(None if resigns else _renumbered(move[:20], -self._first_rank), winrate)


def _renumbered(moves: str, shift: int) -> str:
    return re.sub(r"[0-9]+", lambda rank: str(int(rank[0]) + shift), moves)


def launch(plan: Plan, entrant: Entrant, log: IO[bytes] | int) -> Player:
    return (GtpPlayer if entrant.protocol == "gtp" else XiangqiPlayer)(plan, entrant, log)
