"""Life-and-death problems for a teacher to label: a random enclosed group, set into a position of Go.

Games between strong players seldom have such groups, and a net that has not seen them misjudges its users' games.
"""

import random
from collections.abc import Collection
from contextlib import suppress

from engine.errors import InputError
from engine.games.go.board import BLACK, WHITE, Colour, column_and_row, point_at
from engine.games.go.game import GoGame

Cell = tuple[int, int]  # a column and a row
SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))
AROUND = (*SIDES, (1, 1), (1, -1), (-1, 1), (-1, -1))
SMALLEST_BOARD, ATTEMPTS = 7, 10
LEAST_SPACE, MOST_SPACE = 3, 9  # the points inside the group
RECTANGLES = [(across, down) for across in range(1, 6) for down in range(1, 5) if LEAST_SPACE <= across * down <= 10]
OUTSIDE_LIBERTIES = (0, 0, 0, 1, 1, 2, 3)


def _border(cells: Collection[Cell], board: Collection[Cell], steps: tuple[Cell, ...]) -> list[Cell]:
    """The other cells of the board that are one step from these."""
    reached = {(x + right, y + down) for x, y in cells for right, down in steps}
    return sorted(cell for cell in reached if cell in board and cell not in cells)


def _grown(first: Cell, count: int, board: Collection[Cell], rng: random.Random) -> list[Cell]:
    """A connected shape of so many cells, which keeps near the top edge."""
    cells = [first]
    while len(cells) < count:
        border = _border(cells, board, SIDES)
        cells += rng.choices(border, [0.5**row for _, row in border])
    return cells


def _eye_space(width: int, height: int, board: Collection[Cell], rng: random.Random) -> list[Cell]:
    """The points inside a group, in the corner, on the side or in the centre."""
    left = 0 if rng.random() < 0.55 else rng.randint(1, width // 2)
    top = 0 if left == 0 or rng.random() < 0.75 else rng.randint(1, height // 2)
    if rng.random() < 0.7:
        return _grown((left, top), rng.randint(LEAST_SPACE, MOST_SPACE), board, rng)
    across, down = rng.choice(RECTANGLES)
    return [(x, y) for x in range(left, left + across) for y in range(top, top + down) if (x, y) in board]


def _enclosed_group(width: int, height: int, defender: Colour, rng: random.Random) -> dict[Cell, Colour | None]:
    """The stones and empty points of a group, of the wall around it, and of the wall's liberties."""
    board, attacker = {(x, y) for x in range(width) for y in range(height)}, 1 - defender
    space = _eye_space(width, height, board, rng)
    group = _border(space, board, AROUND)
    for _ in range(rng.choice((0, 0, 1, 2))):  # cutting points and gaps
        group.remove(rng.choice(group))
    inside = [*space, *group]
    outside = [cell for cell in _border(group, board, SIDES) if cell not in space]
    liberties = rng.sample(outside, min(len(outside), rng.choice(OUTSIDE_LIBERTIES)))
    wall = _border([*inside, *liberties], board, AROUND)
    cells: dict[Cell, Colour | None] = dict.fromkeys(_border([*inside, *liberties, *wall], board, SIDES))
    cells |= dict.fromkeys([*space, *liberties])
    cells |= dict.fromkeys(wall, attacker) | dict.fromkeys(group, defender)
    if rng.random() < 0.5:  # stones inside make killing shapes and sekis
        cells |= dict.fromkeys(_grown(rng.choice(space), rng.randint(1, len(space) - 2), space, rng), attacker)
    return cells


def life_and_death(base: GoGame, rng: random.Random) -> GoGame | None:
    """A position of `base` with an enclosed group set into it, and either side to move. None if it does not fit."""
    width, height = base.setup.width, base.setup.height
    if min(width, height) < SMALLEST_BOARD:
        return None
    for _ in range(ATTEMPTS):
        ply = 0 if rng.random() < 0.15 else round(len(base.moves) * rng.uniform(0.5, 1))
        cells: dict[Cell, Colour | None] = {column_and_row(point): colour for colour, point in base.until(ply).stones()}
        cells |= _enclosed_group(width, height, rng.choice((BLACK, WHITE)), rng)
        stones = [(colour, point_at(*cell)) for cell, colour in sorted(cells.items()) if colour is not None]
        with suppress(InputError):  # some stone has no liberties
            return base.cleared(stones, rng.choice((BLACK, WHITE)))
    return None
