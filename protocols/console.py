"""Standard input and output for a line protocol. Input is read in a thread, so that a search can see it arrive."""

import os
import signal
import sys
import threading
import time
from collections import deque
from typing import BinaryIO, NoReturn, TextIO

from protocols.pipes import has_lost_its_reader
from protocols.stderr import NonBlockingStream

MAX_LINE = 1 << 20  # bytes
MAX_QUEUED = 4096  # lines; past this the client waits
CLIENT_CHECK_SECONDS = 0.5


def exit_now(status: int, message: str = "") -> NoReturn:
    """End the process from any thread, without waiting for a compiler or a net."""
    try:
        if message:
            sys.stderr.write(f"xianshou: {' '.join(message.split())}\n")
        sys.stderr.close()
    finally:
        os._exit(status)


def open_closed_streams() -> None:
    """Open the null device for each standard stream that is closed, or the next file opened would get its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115 - open until exit


def _exit_when_unread(descriptor: int) -> None:
    """Exit once nobody reads our output. The end of input is not enough, since a script still wants its answers."""
    while not has_lost_its_reader(descriptor):
        time.sleep(CLIENT_CHECK_SECONDS)
    exit_now(0)


class Line(str):
    """A line of input, with the time at which it arrived."""

    arrived = 0.0  # by `time.monotonic`
    cut = False  # it was longer than MAX_LINE, and only its start is kept


class Console:
    """A server's connection to its client: a queue of lines in, and text out."""

    def __init__(self, source: BinaryIO, sink: TextIO) -> None:
        self._sink = sink
        self._lines: deque[Line] = deque()
        self._ended = False
        self._changed = threading.Condition()
        self.arrival = threading.Event()  # set by each new line, to wake a search that ponders
        threading.Thread(target=self._listen, args=(source,), daemon=True).start()

    @classmethod
    def standard(cls) -> "Console":
        """Take standard input and output for the protocol. Whatever a library prints goes to standard error.

        Libraries and child processes get the null device as their input. On Windows, one that so much as looks at
        a pipe waits for our read of it to end, and NumPy's do as they load.
        """
        source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stderr = NonBlockingStream(2)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, lambda *_: exit_now(130))  # Numba's callbacks would swallow an exception
        threading.Thread(target=_exit_when_unread, args=(sink.fileno(),), daemon=True).start()
        return cls(source, sink)

    def _listen(self, source: BinaryIO) -> None:
        try:
            while data := source.readline(MAX_LINE + 1):
                line = Line(data.decode("utf-8-sig", "replace").rstrip("\r\n"))
                line.arrived, line.cut = time.monotonic(), len(data) > MAX_LINE
                while len(data) > MAX_LINE and not data.endswith(b"\n"):
                    data = source.readline(MAX_LINE + 1)
                with self._changed:
                    self._changed.wait_for(lambda: len(self._lines) < MAX_QUEUED)
                    self._lines.append(line)
                    self._changed.notify_all()
                self.arrival.set()
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def has_input(self, wait: float | None = 0) -> bool:
        """Whether a line, or the end of input, is here or comes within `wait` seconds."""
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._lines) or self._ended, wait)

    def peek(self) -> Line | None:
        """The next line, if it has arrived."""
        with self._changed:
            return self._lines[0] if self._lines else None

    def first_word(self) -> str:
        """The first word of the next line that is not blank. It waits for that line, and leaves it to be read."""
        while True:
            while not self.has_input(0.5):
                pass
            if (line := self.peek()) is None or line.strip():
                return line.split()[0].lower() if line else ""
            self.read()

    def read(self) -> Line | None:
        """Wait for the next line. None is the end of input."""
        while not self.has_input(0.5):  # Windows delivers Ctrl-C only between waits
            pass
        with self._changed:
            self._changed.notify_all()
            return self._lines.popleft() if self._lines else None

    def write(self, text: str) -> None:
        try:
            self._sink.write(text)
            self._sink.flush()
        except OSError:
            exit_now(0)  # the client has gone
