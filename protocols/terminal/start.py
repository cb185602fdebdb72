"""From the options of `xianshou play` to a game under way."""

import argparse
import re
from pathlib import Path

from engine.errors import InputError
from engine.settings import Settings
from protocols.terminal.play import Sitting, read_strength
from protocols.terminal.table import Table

SIDES = {"go": ("black", "white"), "xiangqi": ("red", "black")}
USUAL_SIZE = {True: "19", False: "9"}  # with a net, and with playouts, which are lost on a large board


def _go_table(settings: Settings, options: argparse.Namespace) -> Table:
    from protocols.terminal.go import GoTable

    size = re.fullmatch(r"([0-9]{1,3})(?:x([0-9]{1,3}))?", (options.size or USUAL_SIZE[settings.has_net]).lower())
    if not size:
        raise InputError(f"bad size {options.size!r}: write it as 13 or 13x9")
    return GoTable(settings, (int(size[1]), int(size[2] or size[1])), options.handicap, options.ascii)


def _xiangqi_table(settings: Settings, options: argparse.Namespace, user: int) -> Table:
    from protocols.terminal.xiangqi import XiangqiTable

    if options.size:
        raise InputError("--size is for Go")
    return XiangqiTable(settings, 1 - user, options.handicap, options.ascii)


def play(settings: Settings, options: argparse.Namespace) -> None:
    sides, strength = SIDES[options.game], read_strength(options.strength)
    if (side := (options.side or sides[0]).lower()) not in sides:
        raise InputError(f"bad side {options.side!r}: choose from {', '.join(sides)}")
    if options.handicap < 0:
        raise InputError("the handicap cannot be negative")
    user = sides.index(side)
    table = _go_table(settings, options) if options.game == "go" else _xiangqi_table(settings, options, user)
    if options.load:
        table.load(Path(options.load))
    Sitting(table, user, strength, options.ascii).run()
