"""From the options of `xianshou play` to a game under way."""

import argparse
from pathlib import Path

from engine.errors import InputError
from engine.games.go.game import read_size
from engine.settings import Settings
from protocols.terminal.play import Sitting
from protocols.terminal.table import Table

SIDES = {"go": ("black", "white"), "xiangqi": ("red", "black")}
USUAL_SIZE = {True: "19", False: "9"}  # with a net, and with playouts, which are lost on a large board


def _go_table(settings: Settings, options: argparse.Namespace) -> Table:
    from protocols.terminal.go import GoTable

    return GoTable(settings, read_size(options.size or USUAL_SIZE[settings.has_net]), options.handicap, options.ascii)


def _xiangqi_table(settings: Settings, options: argparse.Namespace, user: int) -> Table:
    from protocols.terminal.xiangqi import XiangqiTable

    if options.size:
        raise InputError("--size is for Go")
    return XiangqiTable(settings, 1 - user, options.handicap, options.ascii)


def play(settings: Settings, options: argparse.Namespace) -> None:
    sides = SIDES[options.game]
    if (side := (options.side or sides[0]).lower()) not in sides:
        raise InputError(f"bad side {options.side!r}: choose from {', '.join(sides)}")
    if options.handicap < 0:
        raise InputError("the handicap cannot be negative")
    user = sides.index(side)
    table = _go_table(settings, options) if options.game == "go" else _xiangqi_table(settings, options, user)
    if options.load:
        table.load(Path(options.load))
    Sitting(table, user, options.ascii).run()
