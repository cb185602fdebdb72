"""What a `go` command asks for. Its words may come in any order, and from either protocol."""

import math
import re
from dataclasses import dataclass, field

from engine.clock import Budget, Clock, TimeControl
from protocols.uci.options import Options

FLAGS = ("ponder", "infinite", "draw")
CLOCKS = ("wtime", "btime", "winc", "binc", "time", "increment", "movestogo", "opptime", "oppincrement", "oppmovestogo")
NUMBERS = ("depth", "nodes", "movetime", "mate", "perft", *CLOCKS)
DEPTH_VISITS, DEPTH_GROWTH, MOST_DEPTH = 50, 1.5, 80
USUAL_MOVES_TO_GO = 30


def visits_for(depth: int) -> int:
    return math.ceil(DEPTH_VISITS * DEPTH_GROWTH ** min(depth, MOST_DEPTH)) if depth > 0 else 1


def depth_of(visits: int) -> int:
    return max(1, math.floor(math.log(max(visits, 1) / DEPTH_VISITS, DEPTH_GROWTH) + 1e-9))


@dataclass
class GoCommand:
    """The words of a `go` command, sorted by kind."""

    flags: set[str] = field(default_factory=set)
    numbers: dict[str, int] = field(default_factory=dict)
    searchmoves: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # the rest is still obeyed, since the GUI waits for a move
    measured_lag: float | None = None  # of this connection's recent moves

    def clock(self, options: Options, player: int) -> tuple[float, float] | None:
        """The player's time and increment, in seconds."""
        side, numbers = "wb"[player], self.numbers
        if "time" in numbers:
            unit = 1000 if options.milliseconds else 1
            return numbers["time"] / unit, numbers.get("increment", 0) / unit
        if f"{side}time" in numbers:
            return numbers[f"{side}time"] / 1000, numbers.get(f"{side}inc", 0) / 1000
        return None

    def allowance(self, options: Options, player: int, elapsed: float) -> Budget | None:
        """The seconds that the clock can spare, `elapsed` after it was read."""
        if not (reading := self.clock(options, player)):
            return None
        clock = Clock(TimeControl(max(0, reading[0] - elapsed), reading[1]))
        to_refill = self.numbers.get("movestogo") or math.inf
        moves_to_go = min(to_refill, USUAL_MOVES_TO_GO)
        return clock.allowance(moves_to_go, options.settings.lag, to_refill < math.inf, self.measured_lag)

    def allows_pondering(self, options: Options, player: int) -> bool:
        reading = self.clock(options, player)
        return not reading or Clock(TimeControl(*reading)).allows_pondering(bool(self.numbers.get("movestogo")))


def read_go(text: str) -> GoCommand:
    go, words = GoCommand(), text.lower().replace("depth infinite", "infinite").split()[::-1]
    while words:
        word = words.pop()
        if word in FLAGS:
            go.flags.add(word)
        elif word == "searchmoves":
            while words and words[-1] not in (*FLAGS, *NUMBERS):
                go.searchmoves.append(words.pop())
        elif word not in NUMBERS:
            go.faults.append(f"unknown word {word[:20]!r}")
        elif words and re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]*)?", words[-1]):
            go.numbers[word] = max(0, int(words.pop().partition(".")[0]))
        else:
            go.faults.append(f"{word} needs a number")
    return go
