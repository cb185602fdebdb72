"""Go records as servers and programs save them, turned into SGF in UTF-8. pysgf reads Tygem's GIB and WBaduk's NGF."""

import re
from pathlib import Path

from engine.errors import EncodingError, InputError
from engine.games.go.game import MAX_GAME_LENGTH, GoGame
from engine.games.go.rules import Rules
from engine.games.go.sgf import read_game
from engine.records import is_encoding, read_record, text_of

SUFFIXES = (".sgf", ".gib", ".ngf")
MOST_MARKS = 1_000_000  # each takes a few hundred bytes once it is parsed
MOST_LINES = 2 * MAX_GAME_LENGTH  # of GIB or NGF, which have one for each move
_DECLARED = re.compile(rb"(?<![A-Za-z])CA\s*\[\s*([\w-]{1,40})\s*\]")
_FALSE_ESCAPE = re.compile(rb"[\x81-\xfe]\\\]\s*;\s*[BW]\[")  # a character's second byte would hide the next move


def _encoding(data: bytes, given: str | None) -> str | None:
    """A byte-order mark outranks a declaration, since an editor that writes one leaves CA as it was."""
    declared = None if data.startswith(b"\xef\xbb\xbf") else _DECLARED.search(data)
    return given or (declared[1].decode() if declared and is_encoding(declared[1].decode()) else None)


def _ngf_lines(lines: list[str]) -> list[str]:
    """Older files start each line of the header with GI, and order them otherwise. Their players are left unnamed."""
    if len(old := [line[2:] for line in lines[:11] if line.startswith("GI")]) == 11:
        return ["title", old[6], "White", "Black", "", *old[7:10], "", "", "", *lines[11:]]
    return ["untitled", *lines] if lines[0].isdigit() and not "".join(lines[1:2]).isdigit() else lines


def _from_server(text: str, kind: str) -> bytes:
    import pysgf

    lines = [" ".join(line.split()) for line in re.split(r"\n\s*", text.strip(), maxsplit=MOST_LINES)]
    if len(lines) > MOST_LINES:
        raise InputError(f"a {kind.upper()} file may have {MOST_LINES} lines at most")
    lines = _ngf_lines(lines) if kind == "ngf" else lines
    for number, line in enumerate((line for line in lines[8:] if line.upper().startswith("PM")), 1):
        if kind == "ngf" and not re.match(r"PM..[BW][A-Z]{2}", line.upper()):  # pysgf would pass over it
            raise InputError(f"at move {number}: {line[:20]!r} is not a move")
    try:
        root = pysgf.GoGame.from_string("\n".join(lines), kind).root
    except (pysgf.ParseError, ValueError, IndexError, OverflowError) as error:
        moves = [line for line in lines if line.startswith("STO")]
        place = [f"at move {number}: " for number, line in enumerate(moves, 1) if str(error).endswith(line)]
        raise InputError(f"{''.join(place[:1])}not {kind.upper()}: {str(error)[:100]}") from None
    if kind == "ngf" and "PB" not in root.properties:
        raise InputError("not NGF: its header lacks the size, players, handicap or komi")
    for name, usual in (("GM", 1), ("FF", 4), ("KM", 0), ("RU", "Japanese")):
        root.set_property(name, root.get_property(name, usual))
    if "AB" in root.properties:
        root.set_property("AB", sorted(root.get_list_property("AB")))  # pysgf's order changes from run to run
    return str(root.sgf()).encode()


def as_sgf(data: bytes, suffix: str, encoding: str | None) -> bytes:
    text = text_of(data, _encoding(data, encoding))
    if sum(map(text.count, ";[(")) > MOST_MARKS:
        raise InputError(f"a record may have {MOST_MARKS:,} nodes, values and variations at most")
    return _from_server(text, suffix[1:].lower()) if suffix.lower() in SUFFIXES[1:] else text.encode()


def load_game(path: Path, encoding: str | None, rules: Rules, komi: float, before_move: int | None = None) -> GoGame:
    """It needs only the moves, which are ASCII, so a record loads even where its names and comments are unreadable."""
    data = read_record(path)
    try:
        return read_game(as_sgf(data, path.suffix, encoding), rules, komi, before_move)
    except EncodingError as unreadable:
        if path.suffix.lower() not in SUFFIXES[1:] and _FALSE_ESCAPE.search(data):
            raise
        try:
            return read_game(as_sgf(data, path.suffix, "latin-1"), rules, komi, before_move)
        except InputError as error:
            raise InputError(f"{error}; also, {unreadable}") from None
