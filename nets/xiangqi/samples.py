"""Positions for calibrating, checking and timing nets, from games that the engine played against itself."""

import random
from functools import partial
from pathlib import Path

from engine.games.xiangqi.game import XiangqiGame, read_coordinates
from nets.trial import SAMPLES, Sample, sample_of
from nets.xiangqi.batch import XiangqiBatch

GAMES = Path(__file__).with_name("samples.txt")  # one game a line


def sample_games() -> list[XiangqiGame]:
    return [XiangqiGame(moves=map(read_coordinates, line.split())) for line in GAMES.read_text("ascii").splitlines()]


def samples(outputs: tuple[str, str], half: int) -> list[Sample]:
    """One of two halves that share no game, in a fixed shuffled order."""
    positions = []
    for game in sample_games()[half::2]:
        while game.moves:
            game.pop()
            positions.append(game.position())
    random.Random(half).shuffle(positions)
    found = (sample_of(partial(XiangqiBatch, outputs, 1), position) for position in positions[:SAMPLES])
    return [sample for sample in found if sample]
