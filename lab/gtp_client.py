"""Driving another GTP engine as a child process."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Self

from engine.errors import XianshouError

KATAGO_NEEDS = {  # it has no defaults for these
    "rules": "chinese",
    "logToStderr": "false",
    "logAllGTPCommunication": "false",
    "logSearchInfo": "false",
    "ponderingEnabled": "false",
    "allowResignation": "false",
    "resignThreshold": "-0.9",
    "resignConsecTurns": "3",
    "numSearchThreads": "1",
}


class PeerError(XianshouError):
    """The other engine has refused a command, or has gone."""


class GtpClient:
    def __init__(self, command: Sequence[str | Path], log: IO[bytes] | int = subprocess.DEVNULL) -> None:
        self._name = Path(command[0]).name
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8"
            )
        except OSError as error:
            raise PeerError(f"cannot start {command[0]}: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def send(self, line: str) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{line}\n")
            self.process.stdin.flush()
        except OSError:
            raise PeerError(f"{self._name} has exited") from None

    def read_line(self) -> str:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise PeerError(f"{self._name} has exited")
        return str(line).rstrip("\n")

    def read_reply(self) -> str:
        """All of the next reply, with its `=` or `?`."""
        while not (first := self.read_line()):
            pass
        return "\n".join([first, *iter(self.read_line, "")])

    def ask(self, command: str) -> str:
        self.send(command)
        reply = self.read_reply()
        if not reply.startswith("="):
            raise PeerError(f"{self._name} answered {reply!r} to {command!r}")
        return reply[1:].strip()


def katago_command(program: str | Path, net: str | Path, folder: Path, **settings: object) -> list[str | Path]:
    """The command that starts KataGo, with its config written into `folder`."""
    config = folder / "katago.cfg"
    config.write_text("".join(f"{key} = {value}\n" for key, value in (KATAGO_NEEDS | settings).items()), "utf-8")
    return [program, "gtp", "-model", net, "-config", config]
