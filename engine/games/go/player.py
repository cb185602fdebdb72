"""What a Go player decides beyond the search: when to pass, when to resign, and which stones are dead."""

import math
import random
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import msgspec
import numpy as np

from engine.clock import Budget, Clock
from engine.engine import Engine, Watcher, seed_of
from engine.errors import InputError
from engine.evaluator import Evaluator
from engine.games.go import scoring
from engine.games.go.board import BLACK, PASS, POINTS, WHITE, Colour, Move, Point
from engine.games.go.game import GoGame
from engine.games.go.handicap import fixed_points, most_fixed
from engine.games.go.judgement import Judgement, Ownership, expected_margin, judge, looks_finished
from engine.games.go.passing import Outlook
from engine.games.go.position import GoPosition
from engine.search.leaf import sign
from engine.search.report import Candidate, Report
from engine.search.search import Limits, Search
from engine.search.tree import Restriction, leave_a_move
from engine.settings import Settings

PASS_SHARE = 0.7  # of a move's time, when a pass or resigning is in question; the rest is kept for a second look
DECIDED = 0.5  # the mean size of the search's ownership, below which it is too early to judge the groups
ESTIMATE_VISITS = {True: 200, False: 5000}  # with a net, and with playouts
OWNERSHIP_VISITS = 100  # of the net, with each side to move
JUDGING_SECONDS, ESTIMATING_SECONDS = 2.5, 1.5
PLACING_SECONDS = 2.0  # for all the free handicap stones together
HUMAN_DEFICIT = 0.1  # of the board's points; an imitated player plays on unless it is further behind


class HumanModel(Protocol):
    """A predictor of people's moves."""

    def priors(self, position: GoPosition, profile: str) -> dict[Move, float]:
        """How likely a player of this profile is to make each legal move."""


class GoEngine(Engine[GoPosition]):
    """Go's engine. It may have a human-style net beside its evaluator, and a limit on each move's playouts."""

    def __init__(self, settings: Settings, evaluator: Evaluator[GoPosition], human: HumanModel | None) -> None:
        self.human = human
        self._check(settings)
        super().__init__(settings, evaluator)

    def _check(self, settings: Settings) -> None:
        if settings.imitation and not self.human:
            raise InputError("imitating a player needs a human-style net; start with -human-model FILE")
        if settings.imitation and not settings.human_profile:
            raise InputError("imitating a player needs a profile; set human_profile (humanSLProfile) to one such as 5k")

    def configure(self, settings: Settings) -> None:
        self._check(settings)
        super().configure(settings)

    def move_limits(self, budget: Budget | None = None) -> Limits:
        limits, settings = super().move_limits(budget), self.settings
        if settings.playouts:
            limits.allow(settings.playouts)
            if not budget and settings.seconds is None:
                limits.deadline = math.inf  # in place of the default time for a move
        return limits


@dataclass(frozen=True)
class Decision:
    """A player's move, with the search that led to it."""

    move: Move | None  # None resigns
    report: Report


class GoPlayer:
    """A player of whole games. It wraps an engine, and remembers its losing turns and its last judgement."""

    def __init__(self, engine: Engine[GoPosition]) -> None:
        self.engine = engine
        self.human = engine.human if isinstance(engine, GoEngine) else None
        self._rng = random.Random(seed_of(engine.settings))
        self._losing_run = {BLACK: (0, 0), WHITE: (0, 0)}  # the last hopeless turn's number, and how many in a row
        self._judged: tuple[Hashable, Judgement] | None = None  # the last board that was judged in full

    def position(self, game: GoGame, colour: Colour | None = None, fresh: bool = False) -> GoPosition:
        return game.position(colour, self.engine.settings.advantage, fresh)

    def analyse(self, game: GoGame, colour: Colour, watch: Watcher, restrictions: Sequence[Restriction]) -> None:
        """Search with the settings for analysis, until `watch` says to stop."""
        engine, settings, position = self.engine, self.engine.settings, self.position(game, colour)
        if settings.ignore_history:
            position = position.without_history()
        engine.configure(settings.for_analysis())
        try:
            engine.think(position, Limits(needs_move=False), watch, restrictions)
        finally:
            engine.configure(settings)

    def limits(self, game: GoGame, clock: Clock | None) -> Limits:
        moves_to_go = max(20, (len(game.points) - len(game.stones())) / 3)
        return self.engine.move_limits(clock.allowance(moves_to_go, self.engine.settings.lag) if clock else None)

    def prepare(self, game: GoGame) -> None:
        """Let the evaluator get ready for a board size, or refuse it, before the clock runs."""
        self.engine.prepare(game.position())

    def warm_up(self, game: GoGame) -> None:
        """Use every kernel once on an empty `game`, so that none is compiled on the clock."""
        game = game.cleared([(BLACK, game.points[0])], WHITE)
        scoring.count(game, frozenset(game.points[:1]))
        game.push(WHITE, game.points[-1])
        scoring.count(game)
        next(Outlook(game, BLACK, judge(game, None, deadline=0)).moves_before_passing(0), None)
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
        is_losing = self._losing_run[colour][1] > 0

        def watch_for_pass(search: Search) -> bool:
            late = time.monotonic() - search.started > PASS_SHARE * (limits.deadline - search.started)
            return bool(watch and watch(search)) or (
                late and (follows_a_pass or is_losing or search.best_move() == PASS)
            )

        imitated = None if cleanup else self._imitated_move(position, restrictions)  # first, as it is on the clock
        report = self.engine.play(position, limits, watch_for_pass, restrictions, exact=(PASS,))
        best = report.candidates[0]
        resigns = not cleanup and not restrictions and self._should_resign(game, colour, best)
        if resigns and not self._wins_when_played_out(game, colour, report, limits):
            return Decision(None, report)
        move = best.move
        if not restrictions and (follows_a_pass or move == PASS):
            move = self._near_the_end(game, position, report, limits, cleanup)
        if imitated is not None and PASS not in (move, best.move):  # the search alone decides how the game ends
            move = imitated
        return Decision(move, report)

    def _imitated_move(self, position: GoPosition, restrictions: Sequence[Restriction]) -> Move | None:
        """A move other than a pass, drawn as the settings' profile would play it. None leaves it to the search."""
        settings = self.engine.settings
        if not (self.human and settings.human_profile and self._rng.random() < settings.imitation):
            return None
        priors = {
            move: prior
            for move, prior in self.human.priors(position, settings.human_profile).items()
            if move != PASS and prior > 0 and leave_a_move(restrictions, position.player, [move])
        }
        return self._rng.choices(list(priors), list(priors.values()))[0] if priors else None

    def _near_the_end(self, game: GoGame, position: GoPosition, report: Report, limits: Limits, cleanup: bool) -> Move:
        """Pass when nothing is left to gain, but never while the count would then go wrong."""
        colour, best = position.player, report.candidates[0]
        on_offer = cleanup or game.rules.counts_every_stone or game.moves[-1:] == [(1 - colour, PASS)]
        if best.move != PASS and not (on_offer and _is_late(report)):
            return best.move
        known = _ownership(game, report, colour)
        outlook = Outlook(game, colour, self._judgement(game, _halfway(limits).deadline, known), cleanup)
        if best.move != PASS and not (outlook.is_settled and self._is_content(outlook, best)):
            return best.move
        fallback = PASS
        for moves in outlook.moves_before_passing(best.winrate):
            other = self._best_among(position, moves, limits)
            if outlook.can_afford(other, best):
                return other.move
            fallback = best.move
        return fallback

    def _wins_when_played_out(self, game: GoGame, colour: Colour, report: Report, limits: Limits) -> bool:
        """A net that takes a large dead group for a living one would resign a game that it has won."""
        if not (self.engine.evaluator.guided and _is_late(report)):
            return False
        judgement = self._judgement(game, _halfway(limits).deadline, _ownership(game, report, colour))
        return sign(colour) * expected_margin(game, judgement, colour) > 0

    def _is_content(self, outlook: Outlook, best: Candidate) -> bool:
        """Whether the count gives what the search's move would."""
        margin = outlook.margin
        if margin <= 0 and outlook.must_capture:
            return False
        if not self.engine.evaluator.guided:  # random playouts know less than the judgement does
            return True
        return (margin > 0 or best.winrate < 0.1) and margin >= best.lead - 1

    def _judgement(self, game: GoGame, deadline: float = math.inf, known: Ownership | None = None) -> Judgement:
        """The board's judgement, which is kept so that a pass, the score and the list of dead stones agree.

        `known` is Black's ownership by an earlier search. It stands in for a search for which there is no time.
        """
        board = (game.setup.width, game.setup.height, int(game.board.hash), game.rules, game.komi)
        if self._judged and self._judged[0] == board:
            return self._judged[1]
        seconds = min(JUDGING_SECONDS, deadline - time.monotonic())
        deadline, expected = time.monotonic() + seconds, None
        if self.engine.evaluator.guided:
            expected = np.zeros((2, POINTS))
            for colour in (BLACK, WHITE):
                if known is not None and time.monotonic() >= deadline:
                    expected[colour] = known
                else:
                    report = self._search_on(game, colour, OWNERSHIP_VISITS, seconds / 5)
                    expected[colour] = _ownership(game, report, colour)
        judgement = judge(game, expected, deadline)
        if seconds == JUDGING_SECONDS or not judgement.hurried:
            self._judged = board, judgement
        return judgement

    def _search_on(self, game: GoGame, colour: Colour, visits: int, seconds: float) -> Report:
        """A short search of what happens if play goes on with `colour` to move."""
        return self.engine.think(game.position(colour, fresh=True), Limits(visits, time.monotonic() + seconds))

    def _best_among(self, position: GoPosition, moves: set[Move], limits: Limits) -> Candidate:
        only = Restriction(position.player, frozenset(moves), allow=True)
        return self.engine.think(position, _halfway(limits), restrictions=[only]).candidates[0]

    def _should_resign(self, game: GoGame, colour: Colour, best: Candidate) -> bool:
        """Resign after a run of hopeless turns, but not early: least of all when giving a handicap."""
        settings, turn = self.engine.settings, len(game.moves)
        last, run = self._losing_run[colour]
        people_play_on = settings.imitation and best.lead > -HUMAN_DEFICIT * len(game.points)
        is_hopeless = best.winrate < settings.resign_below and not people_play_on
        run = (run + 1 if turn == last + 2 else 1) if is_hopeless else 0
        self._losing_run[colour] = turn, run
        least_progress = min(0.7, 0.25 + (0.05 * game.handicap if colour == WHITE else 0))
        return run >= settings.resign_turns and turn >= least_progress * len(game.points)

    def judge(self, game: GoGame) -> tuple[scoring.Count, float]:
        """The count with dead stones off, and Black's margin: that count's, or an estimate if play is unfinished."""
        if game.has_ended and game.rules.counts_every_stone:
            counted = scoring.count(game)
            return counted, counted.margin
        judgement = self._judgement(game)
        counted = scoring.count(game, judgement.dead)
        if game.has_ended or looks_finished(game, judgement):
            return counted, counted.margin
        report = self._search_on(game, game.player, ESTIMATE_VISITS[self.engine.evaluator.guided], ESTIMATING_SECONDS)
        lead = sign(game.player) * report.root.lead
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
            limits = Limits(ESTIMATE_VISITS[self.engine.evaluator.guided], time.monotonic() + PLACING_SECONDS / count)
            report = self.engine.think(placed.position(), limits, restrictions=[Restriction(BLACK, free, allow=True)])
            points.append(next((choice.move for choice in report.candidates if choice.move in free), min(free)))
        return points


def _halfway(limits: Limits) -> Limits:
    """The limits for a second search: half of the time that is left."""
    return replace(limits, deadline=(time.monotonic() + limits.deadline) / 2, usual=None)


def _is_late(report: Report) -> bool:
    """Whether a search finds most of the board decided."""
    return bool(np.abs(report.root.ownership).mean() > DECIDED)


def _ownership(game: GoGame, report: Report, colour: Colour) -> Ownership:
    """[point] Black's ownership, from a search with `colour` to move."""
    ownership = np.zeros(POINTS)
    ownership[game.points] = sign(colour) * report.root.ownership
    return ownership
