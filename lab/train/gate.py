"""The match that decides whether a new net replaces the one in use."""

from pathlib import Path

from lab.match.plan import read_plan
from lab.match.run import run_match
from lab.train.recipe import Recipe

USUAL_VISITS = {"go": 100, "xiangqi": 1000}


def gate(recipe: Recipe, net: Path, folder: Path) -> bool:
    """It passes with more than half the points, at equal visits."""
    settings = recipe.settings.changed({"visits": recipe.settings.visits or USUAL_VISITS[recipe.game]})
    flags = {"fast": True, "games": recipe.games, "size": recipe.size, "cluster": recipe.cluster, "out": str(folder)}
    plan = read_plan(recipe.game, {recipe.game: settings}, flags, [["name=new", f"net={net}"], ["name=old"]])
    return run_match(plan).lines[0, None].pairs.mean > 0.5
