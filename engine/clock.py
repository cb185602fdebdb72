"""Time controls, one player's clock, and how much of it a move may use."""

import math
from dataclasses import dataclass
from typing import NamedTuple

OVERTIME_SHARE = 0.95  # of a period, after the lag margin
MOST_PACE = 2.5  # times a move's usual share of the clock
SPARE_MOVES = 100  # beyond the guess, whose lag is set aside in case the game is long
LEAST_SHARE = 1 / 120  # of the main time; a little thought is worth far more than none
MOVE_COST = 0.002  # seconds that even a move with no search takes
UNSEARCHED_MOVES = 180  # whose cost is never spent on search, unless more time will come
PONDER_COST = 0.005  # seconds that stopping it takes from each move, where the cores are busy
LEAST_TO_PONDER = 0.25  # seconds on the clock, beyond what is set aside for that cost


class Budget(NamedTuple):
    """The seconds that one move may take: usually, and at most."""

    usual: float
    most: float  # no more than `usual` where time that is saved is lost


@dataclass(frozen=True)
class TimeControl:
    """A time limit: main time, any Fischer `increment`, then `periods` of `period` seconds for `stones` moves each."""

    main: float
    increment: float = 0.0
    cap: float = math.inf  # on main time
    move_limit: float = math.inf
    period: float = 0.0
    periods: int = 0
    stones: int = 1
    counts_periods: bool = False  # in overtime the controller reports periods left (byo-yomi), not stones (Canadian)


class Clock:
    """One player's remaining time. It is charged for each move, since some controllers never say what is left."""

    def __init__(self, control: TimeControl) -> None:
        self.control = control
        self.main = control.main
        self.periods = control.periods
        self._start_period()

    def _start_period(self) -> None:
        self.period, self.stones = self.control.period, self.control.stones

    def correct(self, seconds: float, count: int) -> None:
        """Set the time that the controller reports. `count` is 0 in main time, or else the periods or stones left."""
        self._start_period()
        if count == 0 or not self.control.periods:
            self.main = seconds
            return
        self.main, self.period = 0.0, seconds
        if self.control.counts_periods:
            self.periods = count
        else:
            self.stones = count

    def spend(self, seconds: float) -> None:
        """Charge one move."""
        overtime = seconds - self.main
        self.main = min(max(0.0, -overtime) + self.control.increment, self.control.cap)
        if overtime <= 0 or not self.control.periods:
            return
        while overtime > self.period and self.periods > 1:
            overtime -= self.period
            self.periods -= 1
            self._start_period()
        self.period -= overtime
        self.stones -= 1
        if self.stones <= 0 or self.period <= 0:
            self._start_period()

    def allowance(
        self, moves_to_go: float, lag: float, refilled: bool = False, measured: float | None = None
    ) -> Budget:
        """The seconds to think, given a guess at this player's remaining moves and the `lag` that each one loses.

        A clock that will be `refilled` after a known number of moves needs no reserve for a long game. Where moves
        have been `measured` to lose less than `lag`, that is what they are charged, and `lag` is only kept in hand.
        """
        control, usual_lag = self.control, lag if measured is None else min(lag, measured)
        if control.periods:
            per_stone = OVERTIME_SHARE * (self.period / self.stones - lag)
            share = per_stone + self.main / max(1.0, moves_to_go / 2)  # overtime will carry the endgame
            most = self.main + per_stone
        else:
            reserve = 0.0 if refilled else min(self.main / 2, SPARE_MOVES * max(0.0, usual_lag - control.increment))
            unspent = 0.0 if refilled else UNSEARCHED_MOVES * max(0.0, MOVE_COST - control.increment)
            least = LEAST_SHARE * (self.main - unspent)
            share = max((self.main - reserve) / moves_to_go + control.increment - usual_lag, least)
            most = (0.5 if moves_to_go > 1 else 0.9) * (self.main - max(lag, unspent))
        stretch = (MOST_PACE - 1) * max(0.0, share - 2 * usual_lag)  # none once the lag is much of a move
        most = max(0.0, min(share + stretch, most, control.move_limit - lag))
        return Budget(max(0.0, min(share, most)), most)

    def allows_pondering(self, refilled: bool = False) -> bool:
        """Whether there is time to pay for stopping it, on every move of a long game if no more time will come."""
        if self.periods:
            return self.main + self.period >= LEAST_TO_PONDER
        reserve = 0.0 if refilled else SPARE_MOVES * max(0.0, PONDER_COST - self.control.increment)
        return self.main - reserve >= LEAST_TO_PONDER
