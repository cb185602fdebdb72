"""The losses of a fit, as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from apps.pictures import save_picture


class Point(NamedTuple):
    """The losses at one step, on the rows that are taught and on those that are held out."""

    step: int
    taught: dict[str, float]  # the mean losses since the point before
    held: dict[str, float]  # and those of games that are held out, if there are any

    def __str__(self) -> str:
        losses = ", ".join(f"{name} {loss:.4f}" for name, loss in (self.held or self.taught).items())
        return f"{losses} (held out)" if self.held else losses


def draw_curves(path: Path, points: Sequence[Point]) -> None:
    names = list(points[-1].taught or points[-1].held)
    figure = Figure((4 * max(1, len(names)), 3.5), layout="constrained")
    for index, name in enumerate(names, 1):
        axes = figure.add_subplot(1, len(names), index, title=f"{name} loss", xlabel="step")
        for field, label in (("taught", "trained on"), ("held", "held out")):
            shown = [point for point in points if point.step and name in getattr(point, field)]
            axes.plot([point.step for point in shown], [getattr(point, field)[name] for point in shown], label=label)
        axes.legend()
    save_picture(path, figure)
