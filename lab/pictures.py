"""Writing a plot to a file."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from engine.records import write_whole


def save_picture(path: Path, figure: Figure) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.savefig(picture := io.BytesIO(), format="png")
    write_whole(path, picture.getvalue())
