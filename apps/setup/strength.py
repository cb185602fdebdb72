"""Which Go net is expected to be the strongest on a machine. docs/setup.md says what the figures rest on."""

import math
from collections.abc import Mapping
from typing import NamedTuple

ELO_PER_DOUBLING = 290.0  # of the visits, on 19x19
LEAST_SPEED = 10.0  # visits a second. A slower net hardly searches in a quick game or a review


class Rating(NamedTuple):
    """A published net's Elo at equal visits, and its usual speed as a share of the built-in net's."""

    elo: float
    speed: float


RATINGS = {
    "b6c96": Rating(9_960, 1041 / 1960),
    "b10c128": Rating(11_520, 340 / 1960),
    "b10c384": Rating(13_710, 26.3 / 1960),
}


def expected_speeds(built_in_speed: float) -> dict[str, float]:
    """Each net's visits a second, as expected from the built-in net's, before it has been downloaded."""
    return {name: rating.speed * built_in_speed for name, rating in RATINGS.items()}


def strongest(speeds: Mapping[str, float]) -> str | None:
    """The net with the most Elo at its speed, or None, for the built-in net, if each is too slow."""
    usable = [name for name, speed in speeds.items() if speed >= LEAST_SPEED]
    return max(usable, key=lambda name: RATINGS[name].elo + ELO_PER_DOUBLING * math.log2(speeds[name]), default=None)
