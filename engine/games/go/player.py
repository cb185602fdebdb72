"""What a Go player decides beyond the search: when to pass, when to resign, and which stones are dead."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from engine.clock import Clock
from engine.engine import Engine, Watcher
from engine.errors import InputError
from engine.games.go import scoring
from engine.games.go.board import BLACK, PASS, WHITE, Colour, Move, Point, neighbours
from engine.games.go.game import GoGame
from engine.games.go.handicap import fixed_points, most_fixed
from engine.games.go.position import GoPosition
from engine.games.go.rollouts import is_eye
from engine.search.leaf import sign
from engine.search.report import Candidate, Report
from engine.search.search import Limits, Search
from engine.search.tree import Restriction

PASS_SHARE = 0.7  # of a move's time, when a pass is in question; the rest is kept for a second look
WINRATE_SLACK, LEAD_SLACK = 0.1, 2.0  # what a move that replaces a pass may seem to cost
JUDGING_VISITS = {True: 200, False: 5000}  # with a net, and with playouts
JUDGING_SECONDS = 3.0
PLACING_SECONDS = 2.0  # for all the free handicap stones together


@dataclass(frozen=True)
class Decision:
    move: Move | None  # None resigns
    report: Report


def ownership_of(game: GoGame, report: Report, colour: Colour) -> dict[Point, float]:
    return dict(zip(game.points, (sign(colour) * report.root.ownership).tolist(), strict=True))


class GoPlayer:
    def __init__(self, engine: Engine[GoPosition]) -> None:
        self.engine = engine
        self._despair = {BLACK: (0, 0), WHITE: (0, 0)}  # the last hopeless turn's number, and how many in a row

    def position(self, game: GoGame, colour: Colour | None = None, fresh: bool = False) -> GoPosition:
        return game.position(colour, self.engine.settings.advantage, fresh)

    def limits(self, game: GoGame, clock: Clock | None) -> Limits:
        moves_to_go = max(20, (len(game.points) - len(game.stones())) / 3)
        return self.engine.move_limits(clock.allowance(moves_to_go, self.engine.settings.lag) if clock else None)

    def rehearse(self, game: GoGame) -> None:
        """Let the evaluator get ready for a board size, or refuse it, before the clock runs."""
        self.engine.prepare(game.position())

    def warm_up(self, game: GoGame) -> None:
        """Use every kernel once on an empty `game`, so that none is compiled on the clock."""
        game = game.cleared([(BLACK, game.points[0])], WHITE)
        scoring.count(game, frozenset(game.points[:1]))
        game.push(WHITE, game.points[-1])
        scoring.count(game)
        next(_instead_of_passing(game, BLACK, []), None)
        game.push(BLACK, game.legal_moves()[0])
        self.engine.warm_up(game.position())

    def choose(
        self,
        game: GoGame,
        colour: Colour,
        limits: Limits,
        watch: Watcher | None = None,
        restrictions: Sequence[Restriction] = (),
        cleanup: bool = False,
    ) -> Decision:
        """Choose a move without playing it. In `cleanup`, every dead stone is captured before a pass."""
        if cleanup:
            game = game.under(msgspec.structs.replace(game.rules, friendly_pass_ok=False))
        position = self.position(game, colour, fresh=cleanup)
        follows_a_pass = any(move == PASS for _, move in game.moves[-2:])

        def watch_for_pass(search: Search) -> bool:
            late = time.monotonic() - search.started > PASS_SHARE * (limits.deadline - search.started)
            return bool(watch and watch(search)) or (late and (follows_a_pass or search.best_move() == PASS))

        report = self.engine.play(position, limits, watch_for_pass, restrictions, exact=(PASS,))
        best = report.candidates[0]
        if not cleanup and not restrictions and self._gives_up(game, colour, best):
            return Decision(None, report)
        if restrictions or not (follows_a_pass or best.move == PASS):
            return Decision(best.move, report)
        return Decision(self._near_the_end(game, position, report, limits, cleanup), report)

    def _near_the_end(self, game: GoGame, position: GoPosition, report: Report, limits: Limits, cleanup: bool) -> Move:
        """Pass when nothing is left to gain, but never while the count would then go wrong."""
        colour, best = position.player, report.candidates[0]
        ownership = ownership_of(game, report, colour)
        counted = scoring.count(game, scoring.dead_stones(game, ownership))
        strict = cleanup or game.rules.counts_every_stone
        if best.move != PASS:
            worth_ending = self._is_worth_ending(game, colour, best, counted, strict)
            if not (worth_ending and scoring.is_settled(game, counted, ownership)):
                return best.move
            if not scoring.is_settled(game, counted, self._after_passing(game, colour, limits)):
                return best.move
        elif best.winrate > 0.5 and not strict:
            counted = scoring.count(game, scoring.dead_stones(game, self._after_passing(game, colour, limits)))
        margin = sign(colour) * counted.margin
        prey = [point for point in counted.dead if strict and game.board.stone[point] != colour]
        if not prey and not (margin < 0 and best.winrate > 0.5):
            return PASS
        for moves in _instead_of_passing(game, colour, prey):
            other = self._best_among(position, moves, limits)
            if other.winrate >= best.winrate - WINRATE_SLACK and other.lead >= min(best.lead, margin) - LEAD_SLACK:
                return other.move
        return best.move

    def _is_worth_ending(
        self, game: GoGame, colour: Colour, best: Candidate, counted: scoring.Count, strict: bool
    ) -> bool:
        """Whether the count is on offer, and gives what the search's move would."""
        margin = sign(colour) * counted.margin
        content = margin > 0 or (best.winrate < 0.1 and not strict)
        complete = margin >= best.lead - 1 or not self.engine.evaluator.guided  # the lead of playouts is too rough
        return content and complete and (strict or game.moves[-1] == (1 - colour, PASS))

    def _after_passing(self, game: GoGame, colour: Colour, limits: Limits) -> scoring.Ownership:
        """Our own search takes it that we defend first, but a pass gives that move to the opponent."""
        return self._survey(game, 1 - colour, _halfway(limits).deadline)[0]

    def _survey(self, game: GoGame, colour: Colour, deadline: float = math.inf) -> tuple[scoring.Ownership, float]:
        """The ownership and Black's lead, if play goes on with `colour` to move."""
        limits = Limits(JUDGING_VISITS[self.engine.evaluator.guided], min(deadline, time.monotonic() + JUDGING_SECONDS))
        report = self.engine.think(game.position(colour, fresh=True), limits)
        return ownership_of(game, report, colour), sign(colour) * report.root.lead

    def _best_among(self, position: GoPosition, moves: set[Move], limits: Limits) -> Candidate:
        only = Restriction(position.player, frozenset(moves), allow=True)
        return self.engine.think(position, _halfway(limits), restrictions=[only]).candidates[0]

    def _gives_up(self, game: GoGame, colour: Colour, best: Candidate) -> bool:
        """Resign after a run of hopeless turns, but not early: least of all when giving a handicap."""
        settings, turn = self.engine.settings, len(game.moves)
        last, run = self._despair[colour]
        run = (run + 1 if turn == last + 2 else 1) if best.winrate < settings.resign_below else 0
        self._despair[colour] = turn, run
        patience = min(0.7, 0.25 + (0.05 * game.handicap if colour == WHITE else 0))
        return run >= settings.resign_turns and turn >= patience * len(game.points)

    def judge(self, game: GoGame) -> tuple[scoring.Count, float]:
        """The count with dead stones off, and Black's margin: that count's, or an estimate if play is unfinished."""
        if game.has_ended and game.rules.counts_every_stone:
            counted = scoring.count(game)
            return counted, counted.margin
        ownership, lead = self._survey(game, game.player)
        counted = scoring.count(game, scoring.dead_stones(game, ownership))
        if game.has_ended or scoring.is_settled(game, counted, ownership):
            return counted, counted.margin
        return counted, counted.margin + round(lead - counted.margin)

    def free_handicap(self, game: GoGame, count: int) -> list[Point]:
        """The standard points as far as they go, and then the evaluator's choices."""
        width, height = game.setup.width, game.setup.height
        if not 2 <= count < len(game.points):
            raise InputError(f"invalid number of stones: this board takes 2 to {len(game.points) - 1}")
        standard = min(count, most_fixed(width, height))
        points = fixed_points(width, height, standard) if standard else []
        while len(points) < count:
            placed = game.cleared((BLACK, point) for point in points)
            free = frozenset(placed.legal_moves()) - {PASS}
            limits = Limits(JUDGING_VISITS[self.engine.evaluator.guided], time.monotonic() + PLACING_SECONDS / count)
            report = self.engine.think(placed.position(), limits, restrictions=[Restriction(BLACK, free, allow=True)])
            points.append(next((choice.move for choice in report.candidates if choice.move in free), min(free)))
        return points


def _halfway(limits: Limits) -> Limits:
    """For a second look: half of the time that is left."""
    return replace(limits, deadline=(time.monotonic() + limits.deadline) / 2, usual=None)


def _instead_of_passing(game: GoGame, colour: Colour, prey: list[Point]) -> Iterator[set[Move]]:
    """Sets of moves to try: those that close in on the dead stones, and then all that fill no eye."""
    sensible = {move for move in game.legal_moves(colour) if move != PASS and not is_eye(game.board, move, colour)}
    closing_in = sensible.intersection(near for point in prey for near in neighbours(point))
    if closing_in:
        yield closing_in
    if sensible - closing_in:
        yield sensible - closing_in
