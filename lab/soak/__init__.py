"""Long runs of the real program: games on every kind of clock, and analysis that fills its tree again and again."""

import sys
from pathlib import Path

PROGRAM = (sys.executable, str(Path(__file__).parents[2] / "main.py"))
