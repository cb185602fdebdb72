"""Games in PGN. It is written with coordinates, and read in any notation. Only the first game's main line is read."""

import re
from collections.abc import Mapping
from pathlib import Path

from engine.errors import InputError
from engine.games.xiangqi.board import BLACK
from engine.games.xiangqi.fen import START, read_fen
from engine.games.xiangqi.game import XiangqiGame, move_name
from engine.games.xiangqi.notation import read_move
from engine.records import read_text

_TOKEN = re.compile(
    r'\[\s*(?P<tag>\w+)\s*"(?P<value>(?:\\.|[^\n])*?)(?:"\s*\]|$)'
    r"|\{[^}]*\}?|;[^\n]*|\$\d+|\d+\.+(?![1-9]\b)"  # comments, annotations and move numbers
    r"|(?P<bracket>[()])|(?P<end>1-0|0-1|1/2-1/2|\*)|(?P<move>[^\s(){;]+)",
    re.MULTILINE,
)


def read_game(text: str) -> XiangqiGame:
    game, nesting, tagged = XiangqiGame(), 0, False
    for token in _TOKEN.finditer(text):
        if (token["end"] and not nesting) or (token["tag"] and game.moves):
            break
        tagged |= bool(token["tag"])
        if token["bracket"]:
            nesting += 1 if token["bracket"] == "(" else -1
        elif (token["tag"] or "").upper() == "FEN":
            game = XiangqiGame(read_fen(token["value"]))
        elif token["move"] and token["move"].strip(".") and not nesting:
            try:
                game.push(read_move(game, token["move"].rstrip("!?#")))
            except InputError as error:
                raise InputError(f"at ply {len(game.moves) + 1}: {error}") from None
    if not tagged and not game.moves:
        raise InputError("it holds no game")
    return game


def load_game(path: Path) -> XiangqiGame:
    return read_game(read_text(path).replace("\r", "\n"))


def write_game(game: XiangqiGame, result: str | None = None, texts: Mapping[str, str] = {}) -> str:
    """`texts` are more tags, each of one line."""
    result = result or game.verdict().score
    escaped = {name: re.sub(r'["\\]', r"\\\g<0>", text) for name, text in texts.items()}
    tags = {"Game": "Chinese Chess", **escaped, "Result": result, "Format": "ICCS"}
    if str(game.first) != START:
        tags["FEN"] = str(game.first)
    names = ["..."] * (game.first.player == BLACK) + [
        f"{name[:2]}-{name[2:]}".upper() for name in map(move_name, game.moves)
    ]
    rounds = [
        f"{game.first.move_number + ply // 2}. {' '.join(names[ply : ply + 2])}" for ply in range(0, len(names), 2)
    ]
    return "\n".join([*(f'[{name} "{value}"]' for name, value in tags.items()), "", *rounds, result])
