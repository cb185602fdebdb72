"""The search of one position of a query, and when it reports."""

import math
import time
from functools import cache, partial

from engine.evaluator import Evaluator
from engine.games.go.game import GoGame
from engine.games.go.position import GoPosition
from engine.search.leaf import Leaf
from engine.search.search import Batching, Lane, Lanes, Limits, Search
from engine.search.tree import Tree, leave_a_move, megabytes_for
from nets.go.human import HumanNet
from protocols.analysis.query import FieldError, Query
from protocols.analysis.reply import SearchResult


class Task(Search):
    """The search of `game`, which is at a `turn` of a query, in a tree of its own."""

    def __init__(
        self,
        query: Query,
        turn: int,
        game: GoGame,
        evaluator: Evaluator[GoPosition],
        human: HumanNet | None,
        lanes: Lanes,
        megabytes: int,
    ) -> None:
        self.query, self.turn, self.priority = query, turn, query.priorities[turn]
        settings, options, now = query.settings.for_analysis(), query.reply_options, time.monotonic()
        if not leave_a_move(query.restrictions, game.player, game.legal_moves()):
            field = "allowMoves" if any(only.allow for only in query.restrictions) else "avoidMoves"
            raise FieldError(field, f"the restrictions leave no legal move at turn {turn}")
        favoured = query.favoured in (None, game.player)
        position = game.position(advantage=settings.advantage if favoured else -settings.advantage)
        if settings.ignore_history:
            position = position.without_history()
        profile = settings.human_profile
        self._ask_human = cache(partial(human.raw, position, profile)) if human and profile else None
        self.size = position.size
        self.megabytes = max(1, min(megabytes, megabytes_for(settings.visits or 2**62)))
        tree = Tree(self.megabytes, evaluator.guided, evaluator.width)
        tree.set_root(position, settings, query.restrictions)
        deadline = now + (math.inf if settings.seconds is None else settings.seconds)
        limits = Limits(settings.visits, deadline, least_visits=2)  # the root's, and one for a move to report
        super().__init__(tree, position, limits, lanes, Batching.of(evaluator))
        self._interval = options.report_during_search_every or math.inf
        self._report_due = now + (options.first_report_during_search_after or self._interval)
        self._root_leaf: Leaf | None = None

    def apply(self, lane: Lane, count: int) -> None:
        if self._root_leaf is None:
            self._root_leaf = Leaf.clone(lane.leaves[0])
        super().apply(lane, count)

    def result(self, is_final: bool) -> SearchResult | None:
        """What it has found, if a report is final or due. None before the first evaluation."""
        if self._root_leaf is None or not (is_final or time.monotonic() >= self._report_due):
            return None
        self._report_due = time.monotonic() + self._interval
        return SearchResult(self.query, self.turn, self._root_leaf, self.tree.report(), is_final, self._ask_human)
