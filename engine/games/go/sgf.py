"""Games in SGF. Only the main line is read. sgfmill parses the syntax; its game model has no rectangles."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from sgfmill import sgf_grammar

from engine.errors import InputError
from engine.games.go.board import BLACK, EMPTY, PASS, WHITE, Colour, Move, Point, column_and_row, point_at
from engine.games.go.game import GoGame, Setup
from engine.games.go.handicap import fixed_points
from engine.games.go.rules import Rules, parse_rules, rules_name
from engine.settings import Settings

MAX_SET_UPS = 1000
Node = dict[str, list[bytes]]
_PLACED = {"AB": BLACK, "AW": WHITE, "AE": EMPTY}
_SHORT_RULES = {"jp": "japanese", "cn": "chinese"}


class Stop(NamedTuple):
    game: GoGame
    colour: Colour  # to move
    node: int | None  # that holds the move


def _main_line(data: bytes) -> list[Node]:
    try:
        tree = sgf_grammar.parse_sgf_game(data)
    except ValueError as error:
        raise InputError(f"not SGF: {error}") from None
    nodes: list[Node] = list(tree.sequence)
    while tree.children:
        tree = tree.children[0]
        nodes += tree.sequence
    return nodes


def _text(node: Node, name: str) -> str:
    return node.get(name, [b""])[0].decode("latin-1").strip()


def _point(setup: Setup, value: bytes) -> Point:
    pair = value.strip().lower()
    if len(pair) == 2 and 0 <= pair[0] - 97 < setup.width and 0 <= pair[1] - 97 < setup.height:
        return point_at(pair[0] - 97, pair[1] - 97)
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
    named = _text(root, "RU").lower() or "japanese" * ("pandanet" in _text(root, "US").lower())
    with suppress(InputError):  # RU may hold any text
        rules = parse_rules(_SHORT_RULES.get(named, named))
    from_fox = any(b"foxwq" in value.lower() for value in root.get("AP", []))
    if written := _text(root, "KM"):
        komi = _komi(written, rules, from_fox)
    if from_fox and komi == 0 and _text(root, "HA") == "0" and "AB" not in root:  # how it saves an even game
        komi = 7.5 if rules.scoring == "AREA" else 6.5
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


def _with_handicap(nodes: list[Node]) -> list[Node]:
    """Some servers give the number of stones and leave out where they stand."""
    first = next((index for index, node in enumerate(nodes) if "B" in node or "W" in node), 0)
    count, size = _text(nodes[0], "HA"), _text(nodes[0], "SZ") or "19"
    placed = any(name in node for node in nodes[: first + 1] for name in _PLACED)
    if placed or "W" not in nodes[first] or count not in list("23456789") or size not in ("9", "13", "19"):
        return nodes
    return [nodes[0] | {"AB": list(map(letters, fixed_points(int(size), int(size), int(count))))}, *nodes[1:]]


def replay(nodes: list[Node], rules: Rules, komi: float) -> Iterator[Stop]:
    """The game before each move of a line, and then at its end. `rules` and `komi` serve where the record is silent."""
    if any("" in node for node in nodes):
        raise InputError("SGF property names must be in capitals")
    game = _empty_game(nodes[0], rules, komi)
    number = set_ups = 0
    for index, node in enumerate(_with_handicap(nodes)):
        try:
            if any(name in node for name in _PLACED) or ("PL" in node and not game.moves):
                if (set_ups := set_ups + 1) > MAX_SET_UPS:
                    raise InputError(f"a record may have {MAX_SET_UPS} set-up nodes at most")
                game = _set_up(game, node)
            for colour in (colour for colour in (BLACK, WHITE) if "BW"[colour] in node):
                yield Stop(game, colour, index)
                value = node["BW"[colour]][0].strip().lower()
                game.push(colour, PASS if value in (b"", b"tt") else _point(game.setup, value))
                number += 1
        except InputError as error:
            raise InputError(f"at move {number + 1}: {error}") from None
    yield Stop(game, game.player, None)


def read_game(data: bytes, rules: Rules, komi: float, before_move: int | None = None) -> GoGame:
    """The game up to a move, counted from 1."""
    for number, (game, colour, node) in enumerate(replay(_main_line(data), rules, komi), 1):
        if number == before_move and node is not None:
            return game if game.moves else game.cleared(game.setup.stones, colour)
    return game


def read_collection(data: bytes) -> list[sgf_grammar.Coarse_game_tree]:
    try:
        return list(sgf_grammar.parse_sgf_collection(data))
    except ValueError as error:
        raise InputError(f"not SGF: {error}") from None


def split_games(data: bytes) -> list[bytes]:
    """Each game of a collection."""
    return [sgf_grammar.serialise_game_tree(tree, wrap=None) for tree in read_collection(data)]


def read_result(data: bytes) -> str:
    return _text(_main_line(data)[0], "RE")


def letters(move: Move) -> bytes:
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
        root.setdefault("A" + "BW"[colour], []).append(letters(point))
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [root, *({"BW"[colour]: [letters(move)]} for colour, move in game.moves)]
    return str(sgf_grammar.serialise_game_tree(tree, wrap=None).decode().strip())
