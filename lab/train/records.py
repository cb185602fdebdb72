"""Finding game records in files and folders. They are only cut apart here; `Lesson.read` reads each one."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError
from engine.games.go.sgf import split_games

MAX_BYTES = 256 << 20  # of one file, unpacked
SUFFIXES = {"go": (".sgf", ".sgfs"), "xiangqi": (".pgn", ".tsv", ".txt")}
_NEXT_GAME = re.compile(r'^(?=[ \t]*\[\s*\w+\s*")', re.MULTILINE)


class Record(NamedTuple):
    place: str
    data: bytes


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _contents(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it cannot be read: {error}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"a file of records may be {MAX_BYTES >> 20} MB at most")
    return data


def _pgn_games(text: str) -> Iterator[str]:
    """A game ends where a tag follows anything but a tag."""
    pieces: list[str] = []
    for piece in filter(str.strip, _NEXT_GAME.split(text)):
        pieces.append(piece)
        if piece.strip().partition("\n")[2] or not piece.strip().endswith("]"):
            yield "".join(pieces)
            pieces.clear()
    if pieces:
        yield "".join(pieces)


def _records_in(path: Path, game: str) -> list[Record]:
    if _suffix(path) not in SUFFIXES[game]:
        raise InputError(f"the names of records for {game} end in {' or '.join(SUFFIXES[game])}, and perhaps .gz")
    data = _contents(path)
    if game == "go":
        return [Record(f"{path}, game {number}", one) for number, one in enumerate(split_games(data), 1)]
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    unit, parts = ("game", _pgn_games(text)) if _suffix(path) == ".pgn" else ("line", iter(text.split("\n")))
    return [Record(f"{path}, {unit} {number}", part.encode()) for number, part in enumerate(parts, 1) if part.strip()]


def find_records(paths: Sequence[str], game: str) -> tuple[list[Record], list[str]]:
    """The records, and a complaint about each file that was skipped."""
    records, skipped = [], []
    for given in map(Path, paths):
        if not given.exists():
            raise InputError(f"records {given}: no such file or folder")
        inside = sorted(path for path in given.rglob("*") if _suffix(path) in SUFFIXES[game] and path.is_file())
        for path in inside if given.is_dir() else [given]:
            try:
                records += _records_in(path, game)
            except InputError as error:
                skipped.append(f"{path}: {error}")
    if paths and not records:
        raise InputError(f"no record for {game} was found" + (f": {skipped[0]}" if skipped else ""))
    return records, skipped
