"""Another engine as a child process. It cannot keep us waiting, and it does not outlive us."""

import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

from engine.errors import XianshouError

MAX_LINE = 1 << 20  # characters; a longer line is read in pieces
# It leads the engine's process group, and kills the group when its input ends: at our word, or at our death.
KEEPER = ("/bin/sh", "-c", "read line; kill -KILL 0")


class PeerError(XianshouError):
    """The other engine has refused a command, or has gone."""


class OverdueError(PeerError):
    """It was killed for not answering in time."""


class Child:
    def __init__(
        self, command: Sequence[str | Path], log: IO[bytes] | int = subprocess.DEVNULL, folder: str | None = None
    ) -> None:
        self._name = Path(command[0]).name
        self._keeper = subprocess.Popen(KEEPER, stdin=subprocess.PIPE, process_group=0) if os.name == "posix" else None
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                encoding="utf-8",
                errors="replace",
                process_group=self._keeper.pid if self._keeper else None,
            )
        except OSError as error:
            if self._keeper:
                self._keeper.communicate()
            raise PeerError(f"cannot start {command[0]}: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def kill(self) -> None:
        """End it and all that it has started. Any thread may call this."""
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()
            self._keeper.wait()
        elif self.process.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(self.process.pid)], capture_output=True, check=False)
        self.process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self.process:  # it closes the pipes, and waits
            pass

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Kill it if the block takes longer."""
        overdue = threading.Event()

        def expire() -> None:
            overdue.set()
            self.kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if overdue.is_set():
                raise OverdueError(f"no answer in {seconds:.3g} s") from None

    def send(self, line: str) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{line}\n")
            self.process.stdin.flush()
        except OSError:
            raise PeerError(f"{self._name} has exited") from None

    def read_line(self) -> str:
        assert self.process.stdout
        if not (line := self.process.stdout.readline(MAX_LINE)):
            raise PeerError(f"{self._name} has exited")
        return str(line).rstrip("\n")
