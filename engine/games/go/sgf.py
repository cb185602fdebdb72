"""Games in SGF. Only the main line is read. sgfmill parses the syntax; its game model has no rectangles."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sgfmill import sgf_grammar

from engine.errors import InputError
from engine.games.go.board import BLACK, EMPTY, PASS, WHITE, Move, Point, column_and_row, point_at
from engine.games.go.game import GoGame, Setup
from engine.games.go.rules import Rules, parse_rules, rules_name
from engine.records import read_record
from engine.settings import Settings

MAX_SET_UPS = 1000
Node = dict[str, list[bytes]]
_PLACED = {"AB": BLACK, "AW": WHITE, "AE": EMPTY}


def _main_line(data: bytes) -> list[Node]:
    try:
        tree = sgf_grammar.parse_sgf_game(data)
    except ValueError as error:
        raise InputError(f"not SGF: {error}") from None
    nodes: list[Node] = list(tree.sequence)
    while tree.children:
        tree = tree.children[0]
        nodes += tree.sequence
    if any("" in node for node in nodes):
        raise InputError("SGF property names must be in capitals")
    return nodes


def _text(node: Node, name: str) -> str:
    return node.get(name, [b""])[0].decode("latin-1").strip()


def _point(setup: Setup, value: bytes) -> Point:
    letters = value.strip().lower()
    if len(letters) == 2 and 0 <= letters[0] - 97 < setup.width and 0 <= letters[1] - 97 < setup.height:
        return point_at(letters[0] - 97, letters[1] - 97)
    raise InputError(f"{value.decode('latin-1')[:20]!r} is not a point of this board")


def _points(setup: Setup, values: list[bytes]) -> Iterator[Point]:
    for value in dict.fromkeys(filter(bytes.strip, values)):
        first, _, last = value.partition(b":")
        (left, top), (right, bottom) = (column_and_row(_point(setup, corner)) for corner in (first, last or first))
        yield from (point_at(column, row) for row in range(top, bottom + 1) for column in range(left, right + 1))


def _empty_game(root: Node, rules: Rules, komi: float) -> GoGame:
    if _text(root, "GM") not in ("", "1"):
        raise InputError("the record is not of a game of Go")
    size = re.fullmatch(r"([0-9]{1,3})(?:\s*:\s*([0-9]{1,3}))?", _text(root, "SZ") or "19")
    if not size:
        raise InputError(f"bad board size {_text(root, 'SZ')[:20]!r}")
    with suppress(InputError):  # RU may hold any text
        rules = parse_rules(_text(root, "RU"))
    if written := _text(root, "KM"):
        komi = _komi(written, rules, from_fox=any(b"foxwq" in value.lower() for value in root.get("AP", [])))
    return GoGame(Setup(int(size[1]), int(size[2] or size[1])), rules, komi)


def _komi(written: str, rules: Rules, from_fox: bool) -> float:
    """Fox writes hundredths. Chinese records give it in stones, each worth two points: 3.75 for 7.5."""
    if not re.fullmatch(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)", written):
        raise InputError(f"bad komi {written[:20]!r}")
    komi = float(written.replace(",", "."))
    hundredths = from_fox and abs(komi) >= 25 and komi % 25 == 0
    if hundredths:
        komi /= 100
    if komi * 2 % 1 == 0.5 or (hundredths and rules.scoring == "AREA" and komi > 1):
        komi *= 2
    return Settings().changed({"komi": komi}).komi


def _set_up(game: GoGame, node: Node) -> GoGame:
    """Stones set up in mid-game begin a new game from that position."""
    stones = {point: colour for colour, point in game.stones()}
    for name, colour in _PLACED.items():
        stones |= dict.fromkeys(_points(game.setup, node.get(name, [])), colour)
    placed = [(colour, point) for point, colour in stones.items() if colour != EMPTY]
    handicap = not game.moves and len(placed) >= 2 and all(colour == BLACK for colour, _ in placed)
    named = {"B": BLACK, "W": WHITE}.get(_text(node, "PL").upper()[:1])
    return game.cleared(placed, named if named is not None else WHITE if handicap else game.player)


def read_game(data: bytes, rules: Rules, komi: float, before_move: int | None = None) -> GoGame:
    """The game up to a move, counted from 1. `rules` and `komi` serve where the record is silent."""
    nodes = _main_line(data)
    game = _empty_game(nodes[0], rules, komi)
    number = set_ups = 0
    for node in nodes:
        try:
            if any(name in node for name in _PLACED) or ("PL" in node and not game.moves):
                if (set_ups := set_ups + 1) > MAX_SET_UPS:
                    raise InputError(f"a record may have {MAX_SET_UPS} set-up nodes at most")
                game = _set_up(game, node)
            for colour in (colour for colour in (BLACK, WHITE) if "BW"[colour] in node):
                if number + 1 == before_move:
                    return game if game.moves else game.cleared(game.setup.stones, colour)
                value = node["BW"[colour]][0].strip().lower()
                game.push(colour, PASS if value in (b"", b"tt") else _point(game.setup, value))
                number += 1
        except InputError as error:
            raise InputError(f"at move {number + 1}: {error}") from None
    return game


def load_game(path: Path, rules: Rules, komi: float, before_move: int | None = None) -> GoGame:
    return read_game(read_record(path), rules, komi, before_move)


def split_games(data: bytes) -> list[bytes]:
    """Each game of a collection."""
    try:
        return [sgf_grammar.serialise_game_tree(tree, wrap=None) for tree in sgf_grammar.parse_sgf_collection(data)]
    except ValueError as error:
        raise InputError(f"not SGF: {error}") from None


def read_result(data: bytes) -> str:
    return _text(_main_line(data)[0], "RE")


def _letters(move: Move) -> bytes:
    return b"" if move == PASS else bytes(97 + index for index in column_and_row(move))


def write_game(game: GoGame, result: str | None = None, texts: Mapping[str, str] = {}) -> str:
    """One line of SGF. `texts` are more properties of its root."""
    setup = game.setup
    size = str(setup.width) if setup.width == setup.height else f"{setup.width}:{setup.height}"
    facts = {"FF": "4", "GM": "1", "SZ": size, "KM": f"{game.komi:g}", "RU": rules_name(game.rules)}
    if texts:
        facts |= {"CA": "UTF-8", **texts}
    if result:
        facts["RE"] = result
    if setup.stones and game.handicap:
        facts["HA"] = str(game.handicap)
    if setup.stones or setup.player != BLACK:
        facts["PL"] = "BW"[setup.player]
    root: Node = {name: [sgf_grammar.escape_text(text.encode())] for name, text in facts.items()}
    for colour, point in setup.stones:
        root.setdefault("A" + "BW"[colour], []).append(_letters(point))
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [root, *({"BW"[colour]: [_letters(move)]} for colour, move in game.moves)]
    return str(sgf_grammar.serialise_game_tree(tree, wrap=None).decode().strip())
