"""The search on a game that is not Go: take one to three sticks, and whoever takes the last one wins."""

import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest

from engine.backup_rules import BACKUP_RULES
from engine.clock import Clock, TimeControl
from engine.engine import Engine, FixedVisitsEngine
from engine.errors import NetError
from engine.games.go.game import GoGame, Setup
from engine.games.go.position import GO_SEARCH, GoPosition
from engine.games.go.rollouts import GoRollouts
from engine.games.go.rules import Rules
from engine.games.xiangqi.position import XIANGQI_SEARCH
from engine.search.bias import expected_error
from engine.search.driver import Driver
from engine.search.parameters import SearchParameters
from engine.search.pool import NODE_BYTES
from engine.search.search import Limits
from engine.search.tree import Restriction
from engine.settings import Settings
from lab.bench.go import bench_games, free_engine


@dataclass(frozen=True)
class Sticks:
    origin: int
    moves: tuple = ()
    parameters = SearchParameters()
    score_scale = 9.0

    @property
    def player(self):
        return len(self.moves) % 2


class Ignorant:
    """It knows only the rules."""

    width, visits_per_leaf, most_pending = 3, 4, None

    def __init__(self, guided=True, batch_size=1, fails_after=None):
        self.guided, self.batch_size, self.fails_after = guided, batch_size, fails_after
        self.evaluated = 0

    def worker_count(self, threads):
        return threads

    def worker(self, number):
        return self

    def begin(self, root):
        self.root = root

    def evaluate(self, leaves, count):
        self.evaluated += count
        if self.fails_after is not None and self.evaluated > self.fails_after:
            raise NetError("broken")
        for leaf in leaves[:count]:
            left = self.root.origin - sum(self.root.moves) - leaf.path[: leaf.depth].sum()
            leaf.player, leaf.count = (self.root.player + leaf.depth) % 2, min(left, 3)
            leaf.moves[:3], leaf.priors[:3] = (1, 2, 3), 1 / 3
            leaf.outcome.result = 0 if left else 2 * leaf.player - 1

    def interrupt(self):
        pass

    def clear_cache(self):
        pass


def engine_of(evaluator=None, **settings):
    return Engine(Settings(**{"threads": 1, "tree_mb": 4} | settings), evaluator or Ignorant())


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("rule", BACKUP_RULES)
def test_it_finds_the_winning_move(rule, guided):
    report = engine_of(Ignorant(guided), backup=rule).think(Sticks(7), Limits(600))
    assert report.candidates[0].move == 3
    assert report.candidates[0].winrate > 0.8


@pytest.mark.parametrize(("threads", "batch"), [(1, 1), (1, 16), (4, 1), (3, 8)])
def test_visits_add_up_and_no_virtual_loss_is_left(threads, batch):
    engine = engine_of(Ignorant(batch_size=batch), threads=threads)
    report = engine.think(Sticks(30), Limits(777))
    assert report.root.visits == engine.evaluator.evaluated == 777
    assert sum(candidate.visits for candidate in report.candidates) == 776
    assert not engine.tree._nodes["pending"].any()


def test_the_tree_is_kept_for_the_same_game_only():
    engine = engine_of()
    best = engine.think(Sticks(20), Limits(500)).candidates[0]
    kept = engine.think(Sticks(20, (best.move,)), Limits(1)).root
    assert (kept.visits, kept.utility) == (best.visits, -best.utility)
    assert engine.think(Sticks(21, (best.move,)), Limits(1)).root.visits == 1


class Misjudging(Ignorant):
    """Its score for the root is far from its score for all that follows."""

    def evaluate(self, leaves, count):
        super().evaluate(leaves, count)
        for leaf in leaves[:count]:
            leaf.outcome.score = 50 if leaf.depth else 0


def test_a_wrong_first_score_costs_one_tree_and_only_after_a_move(monkeypatch):
    monkeypatch.setattr(Sticks, "parameters", SearchParameters("tempered", has_score=True))
    engine = engine_of(Misjudging())
    first = engine.think(Sticks(60), Limits(200)).candidates[0]
    assert engine.think(Sticks(60), Limits(1)).root.visits == 200
    assert engine.think(Sticks(60, (first.move,)), Limits(1)).root.visits == 1
    second = engine.think(Sticks(60, (first.move,)), Limits(200)).candidates[0]
    assert engine.think(Sticks(60, (first.move, second.move)), Limits(1)).root.visits == second.visits > 1


def test_a_search_by_playouts_goes_on_after_a_pause():
    position = GoGame(Setup(9, 9), Rules(), 7.5).position()
    for seed in range(20):
        engine = engine_of(GoRollouts(seed))
        engine.think(position, Limits(100))
        assert engine.think(position, Limits(1)).root.visits == 100


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize(("sticks", "plies"), [(3, 1), (4, -2), (5, 3), (8, -4), (11, 5), (14, 7)])
def test_wins_and_losses_are_proven_with_their_distance(guided, sticks, plies):
    report = engine_of(Ignorant(guided), lines=2).think(Sticks(sticks), Limits(50_000))
    best = report.candidates[0]
    assert (report.root.mate, best.mate, best.winrate, len(best.line)) == (plies, plies, plies > 0, abs(plies))


def test_restrictions_hold_to_their_depth():
    rules = [Restriction(0, frozenset({3}), allow=False, depth=1), Restriction(1, frozenset({2}), allow=True, depth=2)]
    report = engine_of().think(Sticks(7), Limits(300), restrictions=rules)
    assert {candidate.move for candidate in report.candidates} == {1, 2}
    assert {candidate.line[1] for candidate in report.candidates} == {2}


def test_a_failure_reaches_the_caller_and_the_tree_survives():
    engine = engine_of(Ignorant(batch_size=4, fails_after=50), threads=2)
    with pytest.raises(NetError, match="broken"):
        engine.think(Sticks(20), Limits(500))
    engine.evaluator.fails_after = None
    assert engine.think(Sticks(20), Limits(500)).root.visits == 500


def test_there_is_a_move_even_with_no_time():
    assert engine_of().think(Sticks(9), Limits(deadline=0)).candidates[0].move in (1, 2, 3)


@pytest.mark.parametrize("limits", [Limits(deadline=0), Limits(visits=1)])
def test_a_search_of_the_root_alone_starts_no_thread(monkeypatch, limits):
    engine = engine_of(evaluator := Ignorant(), threads=2)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    assert engine.think(Sticks(999), limits).candidates and evaluator.evaluated == 1


def test_waking_a_search_calls_its_watcher_without_waiting_for_the_next_look(monkeypatch):
    monkeypatch.setattr("engine.engine.POLL", 1000)
    limits, looks = Limits(deadline=time.monotonic() + 60, wake=threading.Event()), []
    threading.Timer(0.05, limits.wake.set).start()

    def watch(_):
        looks.append(time.monotonic() < limits.deadline)
        return True

    engine_of(threads=2).think(Sticks(999), limits, watch)
    assert looks == [True]


def test_threads_stop_at_the_deadline_without_being_told():
    engine, limits = engine_of(evaluator := Ignorant(), threads=2), Limits(100, deadline=0)
    Driver([search := engine.begin(Sticks(999), limits)]).run()
    assert evaluator.evaluated == 1 and search.is_rooted


def chain(nodes, index):
    while index:
        yield index
        index = int(nodes[index].sibling)


def branch(nodes, index):
    yield index
    for child in chain(nodes, int(nodes[index].child)):
        assert nodes[child].parent == index
        yield from branch(nodes, child)


def search_in_a_full_tree(threads):
    engine = free_engine(Settings(threads=threads, tree_mb=1, cache_mb=1))
    return engine.tree, engine.think(bench_games()[1].position(), Limits(30_000))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_full_tree_is_pruned_and_the_search_goes_on(threads):
    tree, report = search_in_a_full_tree(threads)
    assert report.root.visits == 30_000 > 10 * (1 << 20) / NODE_BYTES
    assert sum(candidate.visits for candidate in report.candidates) == 29_999
    nodes, pool = tree._nodes, tree._pool
    live = list(branch(nodes, int(pool.root)))
    assert all(nodes[index].child for index in live if nodes[index].estimate.visits > 300), "a main branch is cut"
    discarded = [index for top in chain(nodes, int(pool.common.discarded)) for index in branch(nodes, top)]
    assert sorted([*live, *discarded, *chain(nodes, int(pool.common.free_node))]) == list(range(1, pool.nodes_used + 1))


def test_pruning_leaves_a_line_to_show():
    """On one thread, since two grow another tree each time."""
    _, report = search_in_a_full_tree(threads=1)
    assert len(report.candidates[0].line) > 3


def test_a_node_takes_under_a_kilobyte():
    engine = free_engine(Settings(threads=1, cache_mb=1))
    engine.think(bench_games()[1].position(), Limits(5000))
    assert engine.tree.bytes_per_node < 1024


def test_one_thread_with_a_seed_repeats_exactly():
    def search(seed):
        position = GoGame(Setup(7, 7), Rules(), 7).position()
        report = engine_of(GoRollouts(seed)).think(position, Limits(3000))
        return [(candidate.move, candidate.visits, candidate.utility) for candidate in report.candidates]

    assert search(5) == search(5) != search(6)


def test_the_root_offers_every_move_in_order_of_prior():
    engine, game = free_engine(Settings(threads=1, cache_mb=1)), bench_games()[0]
    engine.think(game.position(), Limits(1))
    candidates = engine.tree.report(least=400).candidates
    assert sorted(candidate.move for candidate in candidates) == sorted(game.legal_moves())
    assert np.sum([candidate.prior for candidate in candidates]) == pytest.approx(1, abs=1e-4)
    assert np.all(np.diff([candidate.prior for candidate in candidates]) <= 0)


class Scripted(Ignorant):
    """An endless game. `value` gives a leaf's result from its path, and its pattern is its last move."""

    def __init__(self, value, priors=(1 / 3,) * 3):
        super().__init__()
        self.value, self.priors = value, priors

    def evaluate(self, leaves, count):
        for leaf in leaves[:count]:
            path = leaf.path[: leaf.depth].tolist()
            leaf.player, leaf.count, leaf.pattern = (self.root.player + leaf.depth) % 2, 3, path[-1] if path else 0
            leaf.moves[:3], leaf.priors[:3], leaf.outcome.result = (1, 2, 3), self.priors, self.value(path)


def test_a_surely_better_move_is_chosen_over_the_most_visited():
    evaluator = Scripted(lambda path: 0.03 * (path[:1] == [2]), (0.79, 0.2, 0.01))
    plain, bounded = (engine_of(evaluator, confidence=level).think(Sticks(0), Limits(150)) for level in (0, 5))
    assert [found.move for found in plain.candidates[:2]] == [1, 2]
    assert [found.move for found in bounded.candidates[:2]] == [2, 1]


@pytest.mark.parametrize("priors", [(0.5, 0.49, 0.01), (0.8, 0.19, 0.01), (0.2, 0.79, 0.01)])
def test_a_slim_chance_is_chosen_over_a_sure_loss(priors):
    rng = np.random.default_rng(0)

    def value(path):
        return 1 if path[:1] == [2] and rng.random() < 0.03 else -1

    report = engine_of(Scripted(value, priors), backup="mean", bias=0).think(Sticks(0), Limits(200))
    assert report.candidates[0].move == 2 and report.candidates[0].winrate > 0


def test_a_mean_has_the_textbook_standard_error():
    rng, seen = np.random.default_rng(0), []

    def value(path):
        seen.append(rng.normal(0, 0.3))
        return seen[-1]

    root = engine_of(Scripted(value), backup="mean", bias=0).think(Sticks(0), Limits(400)).root
    assert root.winrate - root.lcb == pytest.approx(np.std(seen) / 20, rel=1e-3)


def test_calm_leaves_narrow_the_search():
    evaluator = Scripted(lambda path: 0.1 * (path[:1] == [1]))
    fixed, scaled = (engine_of(evaluator, volatility=share).think(Sticks(0), Limits(300)) for share in (0, 0.85))
    assert fixed.candidates[0].visits + 40 < scaled.candidates[0].visits


def test_a_patterns_error_corrects_later_leaves_until_the_tree_is_cleared():
    """Move 1 looks fine when played, and costs 0.4 from the next move on."""
    engine = engine_of(Scripted(lambda path: -0.4 * (1 in path[:-1])), bias=0.5)
    engine.think(Sticks(0), Limits(3))
    assert expected_error(engine.tree._learning.biases, 1) == 0
    engine.think(Sticks(0), Limits(40))
    assert -0.6 < expected_error(engine.tree._learning.biases, 1) < -0.3
    fresh = [node for node in engine.tree._nodes[:41] if node.pattern == 1 and node.estimate.visits == 1]
    assert min(node.estimate.value - node.first for node in fresh) < -0.15
    engine.forget()
    assert expected_error(engine.tree._learning.biases, 1) == 0


@pytest.mark.parametrize(("priors", "goes_on"), [((0.98, 0.01, 0.01), False), ((0.5, 0.49, 0.01), True)])
def test_an_obvious_move_gets_less_than_its_usual_time_and_a_close_one_more(priors, goes_on):
    engine, verdicts = engine_of(Scripted(lambda path: 0, priors), confidence=0), []

    def watch(search):
        if search.playouts > 100:
            search.limits.usual = time.monotonic() - 1000, 1000
            verdicts.append(not search.has_had_its_time())
        return bool(verdicts)

    engine.think(Sticks(0), Limits(), watch)
    assert verdicts == [goes_on]


@pytest.mark.parametrize("player", [0, 1])
@pytest.mark.parametrize(
    ("backup", "slope", "goes_on"), [("tempered", -0.02, True), ("tempered", 0.02, False), ("mean", -0.02, False)]
)
def test_a_move_gets_more_time_while_its_residuals_run_against_it(player, backup, slope, goes_on):
    deeper = Scripted(lambda path: (1 - 2 * player) * slope * len(path), (0.98, 0.01, 0.01))
    engine = engine_of(deeper, backup=backup, constants="least_pace=0.5,doubt_pace=0,signal_pace=3")
    limits = Limits(20, usual=(time.monotonic() - 1000, 1000))
    Driver([search := engine.begin(Sticks(0, (1,) * player), limits)]).run()
    assert search.has_had_its_time() != goes_on
    assert (engine.tree.falling_signal() > 0) == goes_on


def test_time_is_moved_between_moves_only_where_the_clock_keeps_it():
    engine = engine_of()
    assert engine.move_limits(Clock(TimeControl(600)).allowance(20, 0)).usual[1] == 30
    assert engine.move_limits(Clock(TimeControl(0, period=30, periods=1)).allowance(20, 0)).usual is None
    assert engine.move_limits().usual is None


def one_good_move(path):
    """Player 0 loses half a game by any first move but 1, and nothing else matters."""
    return -0.5 * (path[:1] not in ([], [1]))


def test_a_refund_halves_what_exploring_costs_the_root():
    plain, refunded = (
        engine_of(Scripted(one_good_move), backup=rule, bias=0, exploration=100).think(Sticks(0), Limits(600))
        for rule in ("tempered", "refunded")
    )
    assert refunded.root.utility == pytest.approx(plain.root.utility / 2, abs=0.01) and plain.root.utility < -0.25
    assert refunded.root.winrate == pytest.approx((1 + refunded.root.utility) / 2)
    assert [found.utility for found in refunded.candidates] == pytest.approx([0, -0.5, -0.5])


@pytest.mark.parametrize("seed", range(5))
def test_refunds_leave_chances_between_0_and_1(seed):
    rng = np.random.default_rng(seed)
    evaluator = Scripted(lambda path: rng.choice([-1, 1], p=[0.1, 0.9]))
    for visits in range(2, 60):
        report = engine_of(evaluator, backup="refunded", bias=0, exploration=5).think(Sticks(0), Limits(visits))
        assert all(0 <= found.winrate <= 1 and found.draw == 0 for found in (report.root, *report.candidates))


@pytest.mark.parametrize(("parameters", "rule"), [(XIANGQI_SEARCH, "tuned"), (GO_SEARCH, "tuned_go")])
def test_the_default_rule_goes_by_the_game(parameters, rule, monkeypatch):
    monkeypatch.setattr(Sticks, "parameters", parameters)
    usual, named, other = (
        engine_of(Scripted(one_good_move), backup=name).think(Sticks(0), Limits(200)).root.utility
        for name in ("auto", rule, "damped")
    )
    assert usual == named != other


@pytest.mark.parametrize("name", SearchParameters._fields[2 : SearchParameters._fields.index("least_pace")])
def test_each_of_a_games_parameters_steers_its_search(name, monkeypatch):
    def visits():
        settings = Settings(threads=1, tree_mb=8, cache_mb=1)
        engine = Engine(settings, GoRollouts(1)) if name == "ucb1_scale" else free_engine(settings)
        report = engine.think(GoGame(Setup(5, 5), Rules(), 0.5).position(), Limits(1500))
        return [(found.move, found.visits, found.winrate) for found in report.candidates]

    usual = visits()
    assert visits() == usual
    holder = GoRollouts if name == "ucb1_scale" else GoPosition
    changed = holder.parameters._replace(**{name: getattr(holder.parameters, name) / 20 or 1})
    monkeypatch.setattr(holder, "parameters", changed)
    assert visits() != usual


class Opinionated(Ignorant):
    """Its priors differ, and no move matters."""

    def evaluate(self, leaves, count):
        super().evaluate(leaves, count)
        for leaf in leaves[:count]:
            leaf.priors[:3] = 0.6, 0.3, 0.1


def test_the_temperature_sharpens_priors_below_the_root_and_a_reused_root_gets_its_own_back():
    engine = engine_of(Opinionated(), constants="temperature=0.5,urgency_cut=0,root_urgency_cut=0")
    first = engine.think(Sticks(200), Limits(2000))
    assert [found.visits / 2000 for found in first.candidates] == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    kept = engine.think(Sticks(200, (1,)), Limits(1))
    shares = [found.visits / kept.root.visits for found in kept.candidates]
    assert shares == pytest.approx([36 / 46, 9 / 46, 1 / 46], abs=0.01)
    assert [found.prior for found in kept.candidates] == pytest.approx([0.6, 0.3, 0.1])


def test_searches_that_share_a_driver_find_what_each_finds_alone():
    def searches():
        engines = [FixedVisitsEngine(Settings(visits=visits), Ignorant(batch_size=4)) for visits in (1, 70, 300)]
        return [engine.search(Sticks(sticks)) for engine, sticks in zip(engines, (30, 21, 14), strict=True)]

    together, apart = searches(), searches()
    for driver in (Driver(together), *(Driver([search]) for search in apart)):
        driver.run()
    assert [search.playouts for search in together][:2] == [1, 70]
    for one, other in zip(together, apart, strict=True):
        assert repr(one.report()) == repr(other.report())
