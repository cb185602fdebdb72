"""Commands in and lines out. A command that must wait for a search to end is kept, in order."""

import traceback
from collections import deque
from dataclasses import dataclass

from engine.errors import InputError, XianshouError
from protocols.console import MAX_LINE, MAX_QUEUED, Console, Line
from protocols.uci.options import Options

POSITION_COMMANDS = ("position", "fen", "startpos")


@dataclass(frozen=True)
class Command:
    """One line of input, split into its first word and the rest."""

    name: str
    text: str  # the rest of the line
    arrived: float
    cut: bool

    @classmethod
    def of(cls, line: Line) -> "Command":
        name, text, *_ = *line.split(maxsplit=1), "", ""
        return cls(name.lower(), text.strip(), line.arrived, line.cut)

    def check_length(self) -> None:
        if self.cut:
            raise InputError(f"a line may be {MAX_LINE} bytes at most")


class Connection:
    """The connection to a front end, with the queue of commands that wait for a search to end."""

    def __init__(self, console: Console, options: Options) -> None:
        self._console, self._options = console, options
        self.waiting: deque[Command] = deque()
        self.ended = False
        self.arrival = console.arrival

    def read(self) -> Command | None:
        """Wait for the next command. None is the end of input."""
        return self.waiting.popleft() if self.waiting else self.poll(wait=True)

    def poll(self, wait: bool = False) -> Command | None:
        """The next command to arrive, passing over the queue. Unless it may `wait`, it is None if there is none."""
        while not self.ended and (wait or (len(self.waiting) < MAX_QUEUED and self._console.has_input())):
            line = self._console.read()
            self.ended = line is None
            if line and line.strip():
                return Command.of(line)
        return None

    def send(self, *lines: str) -> None:
        self._console.write("".join(f"{line}\n" for line in lines))

    def send_error(self, error: Exception) -> None:
        """Send an error as an `info` line."""
        if not isinstance(error, XianshouError):
            traceback.print_exception(error)
        text = " ".join(str(error).split())[:500].replace("bestmove", "best move")  # TCHESS would play such a line
        self.send(f"info {'message' if self._options.ucci else 'string'} {text or type(error).__name__}")
