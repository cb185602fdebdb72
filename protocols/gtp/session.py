"""What a GTP connection holds: the game, the clocks and the player."""

import sys
import time
from collections.abc import Callable, Sequence

from loguru import logger

from engine.clock import Clock, TimeControl
from engine.engine import Watcher
from engine.errors import NetError
from engine.games.go.board import BLACK, WHITE, Colour, Move
from engine.games.go.game import GoGame, Setup
from engine.games.go.player import Decision, GoPlayer
from engine.games.go.rules import Rules, parse_rules
from engine.search.search import Limits, Search
from engine.search.tree import Restriction
from engine.settings import STRONGEST, Settings
from protocols.console import Console
from protocols.gtp.request import Request

Handler = Callable[["Session", Request], str | None]  # it returns the reply, or raises an `InputError`
MOST_PONDERING = 120.0  # seconds a move, in case the opponent has left


class _CancelledError(Exception):
    """Input has arrived during a search that it may cancel."""


class Session:
    """The state of one GTP connection, which every handler is given."""

    def __init__(self, player: GoPlayer, console: Console) -> None:
        self.player, self.engine, self.console = player, player.engine, console
        self.game = GoGame(Setup(), parse_rules(self.settings.rules), self.settings.komi)
        self.clocks: dict[Colour, Clock] = {}
        self.resign_below = Settings().resign_below  # what `allowResignation` restores
        self._control: TimeControl | None = None
        self._ponder_on: tuple[GoGame, int] | None = None  # a game, and its length after our move
        self._ponder_until = 0.0

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def set_time(self, control: TimeControl | None) -> None:
        self._control = control
        self.clocks = {colour: Clock(control) for colour in (BLACK, WHITE)} if control else {}

    def new_game(self, game: GoGame) -> None:
        self.game = game
        self.set_time(self._control)

    def set_rules(self, rules: Rules) -> None:
        game = self.game.under(rules)
        self.player.prepare(game)  # a net may refuse them
        self.game = game

    def name(self, move: Move | None) -> str:
        return "resign" if move is None else self.game.setup.name(move)

    def is_interrupted(self) -> bool:
        return self.console.peek() == "# interrupt"  # GoGui's signal

    def move(
        self,
        colour: Colour,
        watch: Watcher | None = None,
        restrictions: Sequence[Restriction] = (),
        cleanup: bool = False,
        plays: bool = True,
    ) -> Decision:
        """Choose a move and, if it `plays`, make it and charge the clock."""

        def watch_input(search: Search) -> bool:
            return bool(watch and watch(search)) or self.is_interrupted()

        started = time.monotonic()
        limits = self.player.limits(self.game, self.clocks.get(colour))
        decision = self.player.choose(self.game, colour, limits, watch_input, restrictions, cleanup)
        self._log_move(decision, time.monotonic() - started)
        if not plays:
            return decision
        if decision.move is not None:
            self.game.push(colour, decision.move)
            self._plan_pondering(colour, len(self.game.moves))
        if colour in self.clocks:
            self.clocks[colour].spend(time.monotonic() - started + self.settings.lag / 2)
        return decision

    def search(
        self, colour: Colour, cancellable: bool, watch: Watcher | None = None, restrictions: Sequence[Restriction] = ()
    ) -> Decision | None:
        """Choose a move for the controller to play, after which pondering may start. None if input cancels it."""

        def watch_input(search: Search) -> bool:
            if cancellable and self.console.has_input():
                raise _CancelledError
            return bool(watch and watch(search))

        self.stop_pondering()
        try:
            decision = self.move(colour, watch_input, restrictions, plays=False)
        except _CancelledError:
            return None
        self._plan_pondering(colour, len(self.game.moves) + 1)
        return decision

    def _log_move(self, decision: Decision, seconds: float) -> None:
        best = decision.report.candidates[0]
        values = f"Visits {decision.report.root.visits} Winrate {best.winrate:.2%} ScoreLead {best.lead:.1f}"
        line = " ".join(map(self.name, best.line))
        logger.info("chose {} in {:.2f} s: {} PV {}", self.name(decision.move), seconds, values, line)
        if self.settings.chat:  # gtp2ogs posts this line, and reads its variation only in this exact form
            print(f"MALKOVICH:{values} ScoreStdev {best.spread:.1f} PV {line}", file=sys.stderr, flush=True)

    def _plan_pondering(self, colour: Colour, length: int) -> None:
        """Ponder once the game has `length` moves, if our clock can pay for stopping."""
        allowed = colour not in self.clocks or self.clocks[colour].allows_pondering()
        self._ponder_on = (self.game, length) if allowed else None
        self._ponder_until = time.monotonic() + MOST_PONDERING

    def stop_pondering(self) -> None:
        self._ponder_on = None

    def ponder(self) -> None:
        """Think on the opponent's time until input comes. Commands that leave the game as it is only pause this."""
        wanted = self.settings.ponder and self.settings.strength == STRONGEST
        if wanted and self._ponder_on == (self.game, len(self.game.moves)) and not self.game.has_ended:
            limits = Limits(self.settings.visits, self._ponder_until, needs_move=False, wake=self.console.arrival)
            position = self.game.position(advantage=-self.settings.advantage)
            try:
                self.engine.think(position, limits, lambda _: self.console.has_input())
            except NetError as error:
                logger.error("pondering: {}", error)
                self.stop_pondering()
