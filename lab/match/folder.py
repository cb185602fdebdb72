"""A match on disk. A game counts once its line of results.jsonl is whole, so any interruption can be resumed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import filelock
import msgspec

from engine.errors import InputError, XianshouError
from engine.records import read_text, write_whole
from lab.match.boards import BOARDS
from lab.match.openings import Opening, read_openings
from lab.match.plan import Plan
from lab.match.referee import Played, Result

FORMAT = 2  # of the folder. In format 1, no `net` meant playouts, and no `backup` meant damped


class Heading(msgspec.Struct):
    format: int
    terms: dict[str, Any] = {}


def _differences(stored: object, wanted: object, name: str = "") -> Iterator[str]:
    if isinstance(stored, list) and isinstance(wanted, list):
        stored, wanted = dict(enumerate(stored, 1)), dict(enumerate(wanted, 1))
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from _differences(stored.get(key), wanted.get(key), f"{name} {key}".strip())
    elif stored != wanted:
        yield name


class Folder:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.path = plan, plan.folder()
        self._results, self._openings = self.path / "results.jsonl", self.path / "openings.txt"

    def _heading(self) -> Heading:
        path = self.path / "match.json"
        try:
            heading = msgspec.json.decode(read_text(path), type=Heading)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from None
        if not 1 <= heading.format <= FORMAT:
            raise InputError(f"{path} has format {heading.format}, and this release reads formats up to {FORMAT}")
        return heading

    def plan_as_begun(self) -> Plan:
        return self._plan if self._heading().format > 1 else self._plan.with_first_defaults()

    def _check_heading(self) -> None:
        path = self.path / "match.json"
        if not path.exists():
            if any(self.path.glob("[!.]*")):
                raise InputError(f"{self.path} holds other files; give --out an empty folder")
            write_whole(path, msgspec.json.format(msgspec.json.encode(Heading(FORMAT, self._plan.terms()))).decode())
        heading, wanted = self._heading(), self._plan.terms()
        if heading.format == 1:
            for holder in (heading.terms, *heading.terms.get("engines", ()), wanted, *wanted["engines"]):
                holder.get("settings", {}).setdefault("backup", "damped")
        if differences := list(_differences(heading.terms, wanted)):
            raise InputError(
                f"{self.path} holds a match that differs in: {', '.join(differences)}; choose another --out"
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.path / ".lock", timeout=0):
                self._check_heading()
                (self.path / "games").mkdir(exist_ok=True)
                yield
        except filelock.Timeout:
            raise InputError(f"another match is running in {self.path}") from None
        except OSError as error:
            raise XianshouError(f"{error.filename or self.path}: {error.strerror}") from None

    def openings(self) -> list[Opening]:
        return read_openings(self._plan, self._openings) if self._openings.exists() else []

    def keep_openings(self, openings: Sequence[Opening]) -> None:
        write_whole(self._openings, "".join(f"{' '.join(opening)}\n" for opening in openings))

    def results(self) -> list[Result]:
        """A last line that was cut short is dropped from the file."""
        results = []
        with self._results.open("a+b") as file:
            file.seek(0)
            for number, line in enumerate(iter(file.readline, b""), 1):
                try:
                    if line.strip():
                        results.append(msgspec.json.decode(line.decode("utf-8-sig"), type=Result))
                    if not line.endswith(b"\n"):
                        file.write(b"\n")
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    if line.endswith(b"\n"):
                        raise InputError(f"{self._results}, line {number}: {error}") from None
                    file.truncate(file.tell() - len(line))
        return results

    def add(self, played: Played) -> None:
        result, record = played
        write_whole(self.path / "games" / f"{result.number + 1:05}{BOARDS[self._plan.game].suffix}", f"{record}\n")
        with self._results.open("ab") as file:
            file.write(msgspec.json.encode(result) + b"\n")
            file.flush()
            os.fsync(file.fileno())
