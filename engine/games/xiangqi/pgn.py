"""Games in PGN. It is written with coordinates, and read in any notation. Only the first game's main line is read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError
from engine.games.xiangqi.board import BLACK, Move
from engine.games.xiangqi.fen import SIDES, START, read_fen
from engine.games.xiangqi.game import XiangqiGame, move_name
from engine.games.xiangqi.notation import read_move
from engine.records import read_record, text_of

MOST_COMMENT = 2000  # characters that are kept apart from the text, for each move
_TOKEN = re.compile(
    r'\[\s*(?P<tag>\w+)\s*"(?P<value>(?:\\.|[^\n])*?)(?:"\s*\]|$)'
    r"|(?P<note>\{[^}]*\}?|;[^\n]*\n?|\$\d+)|\d+\.+(?![1-9]\b)"  # comments, annotations and move numbers
    r"|(?P<bracket>[()])|(?P<end>1-0|0-1|1/2-1/2|\*)|(?P<move>[^\s(){;]+)",
    re.MULTILINE,
)


class Written(NamedTuple):
    """A move of the main line, in the text."""

    spelling: str
    said: int  # where the comments right after it end
    end: int  # and where its variations do
    comment: str = ""

    def followed_by(self, token: re.Match[str], nested: bool) -> "Written":
        if nested or self.said < self.end:
            return self._replace(end=token.end())
        words = "" if token[0][0] == "$" else token[0].strip("{};\n")
        return Written(self.spelling, token.end(), token.end(), f"{self.comment} {words}"[:MOST_COMMENT])


class Parsed(NamedTuple):
    game: XiangqiGame
    tags: dict[str, str]  # by their names in lower case
    moves: list[Written]


def _fault(game: XiangqiGame, cause: object) -> InputError:
    return InputError(f"at ply {len(game.moves) + 1}, {SIDES[game.player]}'s move {game.fen().move_number}: {cause}")


def parse(text: str) -> Parsed:
    game, nesting, tags = XiangqiGame(), 0, {}
    moves: list[Written] = []
    for token in _TOKEN.finditer(text):
        if (token["end"] and not nesting) or (token["tag"] and game.moves):
            break
        if token["tag"]:
            tags[token["tag"].lower()] = re.sub(r"\\(.)", r"\1", token["value"])
            game = XiangqiGame(read_fen(token["value"])) if token["tag"].upper() == "FEN" else game
        elif token["bracket"] or token["note"]:
            nesting += {"(": 1, ")": -1}.get(token[0], 0)
            if nesting < 0 or (token[0][0] == "{" and token[0][-1] != "}"):
                raise _fault(game, "a comment is never closed" if token["note"] else "a bracket closes no variation")
            moves[-1:] = [written.followed_by(token, bool(nesting or token["bracket"])) for written in moves[-1:]]
        elif token["move"] and token["move"].strip(".") and not nesting:
            try:
                game.push(read_move(game, spelling := token["move"].rstrip("!?#")))
            except InputError as error:
                raise _fault(game, error) from None
            moves.append(Written(spelling, token.end(), token.end()))
    if nesting:
        raise _fault(game, "a variation is never closed")
    if not tags and not game.moves:
        raise InputError("it holds no game")
    return Parsed(game, tags, moves)


def read_game(text: str) -> XiangqiGame:
    return parse(text).game


def load_game(path: Path, encoding: str | None = None) -> XiangqiGame:
    return read_game(text_of(read_record(path), encoding))


def iccs(move: Move) -> str:
    return f"{(name := move_name(move).upper())[:2]}-{name[2:]}"


def write_game(game: XiangqiGame, result: str | None = None, texts: Mapping[str, str] = {}) -> str:
    """`texts` are more tags, each of one line."""
    result = result or game.verdict().score
    escaped = {name: re.sub(r'["\\]', r"\\\g<0>", text) for name, text in texts.items()}
    tags = {"Game": "Chinese Chess", **escaped, "Result": result, "Format": "ICCS"}
    if str(game.first) != START:
        tags["FEN"] = str(game.first)
    names = ["..."] * (game.first.player == BLACK) + list(map(iccs, game.moves))
    rounds = [
        f"{game.first.move_number + ply // 2}. {' '.join(names[ply : ply + 2])}" for ply in range(0, len(names), 2)
    ]
    return "\n".join([*(f'[{name} "{value}"]' for name, value in tags.items()), "", *rounds, result])
