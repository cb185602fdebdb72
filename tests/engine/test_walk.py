"""Whole visits in one kernel: many threads on one tree, proofs from elsewhere, and Xiangqi's own parameters."""

import random
import time

import numpy as np
import pytest

from engine.engine import Engine
from engine.games.xiangqi.fen import START
from engine.games.xiangqi.game import XiangqiGame, move_name, read_coordinates
from engine.games.xiangqi.position import XIANGQI_SEARCH
from engine.search.driver import Driver
from engine.search.node import CHUNK
from engine.search.search import Limits
from engine.search.tree import Restriction
from engine.settings import Settings
from lab.bench.scaling import bench_scaling
from lab.bench.xiangqi import bench_positions
from nets.xiangqi.loader import open_xiangqi
from nets.xiangqi.samples import sample_games
from tests.engine.test_search import branch, chain
from tests.engine.test_xiangqi_rules import game_of

MATING_ATTACK = "C3kab2/4a4/n3c1n2/p2Np1p2/1R4P2/1R7/P3P4/4B4/2Cp1p3/c1rAK1N2 w"
ENDING = "3ak4/4a4/9/9/2n6/9/4P4/9/9/2R1K4 w"


@pytest.fixture(scope="module")
def engine_of():
    evaluator = open_xiangqi(Settings(threads=1, device="cpu", tree_mb=1)).evaluator
    return lambda **settings: Engine(Settings(threads=1, tree_mb=32).changed(settings), evaluator)


def chunks_from(chunks, index):
    while index:
        yield index
        index = int(chunks[index].link)


def check_memory(tree):
    """Each node and chunk is in one place, no lock is held, and no virtual loss is left."""
    nodes, chunks, pool = tree._nodes, tree._chunks, tree._pool
    live = list(branch(nodes, int(pool.root)))
    held = live + [index for top in chain(nodes, int(pool.common.discarded)) for index in branch(nodes, top)]
    assert sorted([*held, *chain(nodes, int(pool.common.free_node))]) == list(range(1, pool.nodes_used + 1))
    free = list(chunks_from(chunks, int(pool.common.free_chunk)))
    owned = [list(chunks_from(chunks, first)) for first in nodes["chunk"][held].tolist()]
    assert len(free) == pool.common.free_chunks
    assert sorted(free + [index for some in owned for index in some]) == list(range(1, pool.chunks_used + 1))
    assert [len(some) for some in owned] == (-(-(nodes["cursor"][held] + nodes["waiting"][held]) // CHUNK)).tolist()
    assert not (nodes["pending"].any() or nodes["lock"].any() or pool.lock or pool.clearing)
    assert np.all(np.abs(nodes["estimate"]["value"][live]) < 2)


@pytest.mark.parametrize(("seed", "threads", "backup"), [(0, 1, "mean"), (1, 3, "refunded"), (2, 16, "mean")])
def test_threads_keep_a_tiny_tree_sound(engine_of, seed, threads, backup):
    rng, engine = random.Random(seed), engine_of(threads=threads, tree_mb=1, backup=backup)
    game = XiangqiGame(moves=rng.choice(sample_games()).moves[:20])

    def watch(search):
        for found in search.report(3).candidates:
            game.after(found.line)  # it refuses an illegal move
        return False

    for _ in range(3):
        playouts = rng.randrange(15_000, 25_000)
        report = engine.think(game.position(), Limits(playouts=playouts), watch)
        assert report.playouts == playouts
        assert game.moves[20:] or sum(found.visits for found in report.candidates) == playouts - 1
        check_memory(engine.tree)
        game.push(report.candidates[0].move)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("visits", [1, 2, 33, 1500])
def test_a_limit_on_visits_is_exact(engine_of, threads, visits):
    report = engine_of(threads=threads).think(XiangqiGame().position(), Limits(visits))
    assert report.root.visits == visits == 1 + sum(found.visits for found in report.candidates)


def found_by(report):
    return [(found.move, found.visits, found.utility) for found in report.candidates]


def test_one_thread_repeats_exactly_however_it_is_driven_and_watched(engine_of):
    engine, position = engine_of(), bench_positions()[1]
    watched = engine.think(position, Limits(6000), lambda search: not search.report())
    engine.forget()
    Driver([search := engine.begin(position, Limits(6000))]).run()
    assert found_by(watched) == found_by(search.report())


def test_restrictions_hold_at_the_root_and_below(engine_of):
    ours, theirs = frozenset(map(read_coordinates, ("h2e2", "c3c4"))), frozenset({read_coordinates("e9e8")})
    rules = [Restriction(0, ours, allow=True), Restriction(1, theirs, allow=True, depth=2)]
    report = engine_of(threads=2).think(XiangqiGame().position(), Limits(3000), restrictions=rules)
    assert {found.move for found in report.candidates} == ours
    assert {found.line[1] for found in report.candidates} == theirs


def test_a_slice_ends_when_it_is_interrupted(engine_of):
    engine = engine_of()

    def watch(search):
        search.slice = 1 << 40
        return search.playouts > 20_000

    assert engine.think(XiangqiGame().position(), Limits(), watch).root.visits > 20_000
    walker = engine._lanes[0].walker
    walker.visit(engine.tree.shared, 1000)
    assert walker.walk.made == 0 == engine.tree.pending


def test_a_proof_from_elsewhere_is_played_and_shown_and_costs_no_speed(engine_of):
    engine, game = engine_of(), game_of(MATING_ATTACK)
    line = [read_coordinates("b5b9"), read_coordinates("e8d9")]
    Driver([search := engine.begin(game.position(), Limits(1))]).run()
    for plies in (21, 17, 19):
        search.prove(line, plies)
    report = search.report()
    assert (report.root.mate, report.candidates[0].mate, report.candidates[0].line) == (17, 17, line)
    search.limits.visits, steps, driver = 5000, 0, Driver([search])
    while driver.step():
        steps += 1
    assert engine.tree.visits == 5000 and steps < 30
    assert search.best_move() == line[0]


def test_a_move_that_is_proven_to_lose_is_neither_searched_nor_played(engine_of):
    engine = engine_of()
    Driver([search := engine.begin(XiangqiGame().position(), Limits(500))]).run()
    best = search.report().candidates[0]
    search.prove([best.move], -8)
    search.limits.visits = 1500
    Driver([search]).run()
    last = search.report().candidates[-1]
    assert (last.move, last.mate, last.visits) == (best.move, -8, best.visits)


def test_the_reported_priors_are_the_nets_own_however_hot_the_root(engine_of):
    plain, hot = (
        engine_of(constants=f"root_temperature={heat}").think(XiangqiGame().position(), Limits(1), least=44)
        for heat in (1, 3)
    )
    assert {found.move: found.prior for found in plain.candidates} == {
        found.move: found.prior for found in hot.candidates
    }


def test_when_a_node_gets_its_priors_changes_nothing_but_the_history_that_they_see(engine_of):
    late, early = (
        engine_of(constants=f"promise_margin={margin},history_weight=0").think(bench_positions()[2], Limits(3000))
        for margin in (0, 9)
    )
    assert found_by(late) == found_by(early)


OTHER_VALUES = {
    "temperature": (1, 2),
    "heat_reach": (0, 0.9),
    "error_power": (0, 2),
    "burst_share": (0, 0.5),
    "shares_values": (False, True),
    "trusted_error": (2, 0.001),
    "judges_repeats": (False, True),
    "history_weight": (0, 1),
    "history_gap": (0.02, 0.2),
}


@pytest.mark.parametrize("name", OTHER_VALUES)
def test_each_parameter_of_a_walk_steers_it(engine_of, name):
    position = game_of(ENDING).position()
    one, other = (
        engine_of(constants=f"root_temperature=3,{name}={value}").think(position, Limits(4000))
        for value in OTHER_VALUES[name]
    )
    assert found_by(one) != found_by(other)


def test_a_draw_by_a_repetition_in_the_tree_is_forgotten_once_the_root_has_passed_it(engine_of):
    shuffle = [read_coordinates(name) for name in ("a0a1", "a9a8", "a1a2", "a8a7", "a2a1", "a7a8")]
    engine, game = engine_of(constants="judges_repeats=true"), game_of(START.replace("rnbakabnr", "r1bakab2"))
    only = [Restriction(player, frozenset(shuffle[player::2]), allow=True, depth=6) for player in (0, 1)]
    assert len(engine.think(game.position(), Limits(300), restrictions=only).candidates[0].line) == 6
    engine.tree._reuse_key = (*engine.tree._reuse_key[:-2], (), None)  # keep the tree, though the restrictions go
    report = engine.think(game.after(shuffle[:5]).position(), Limits(playouts=3000))
    again = next(found for found in report.candidates if move_name(found.move) == "a7a8")
    assert again.draw < 0.9 and len(again.line) > 1


def test_a_falling_value_earns_a_move_more_time(engine_of):
    engine = engine_of(constants="least_pace=0.5,doubt_pace=0,fall_pace=10")
    Driver([search := engine.begin(XiangqiGame().position(), Limits(100, usual=(time.monotonic() - 900, 1000)))]).run()
    assert search.has_had_its_time()
    search._first_value = engine.tree.value + 0.1
    assert not search.has_had_its_time()


def test_playouts_keep_their_own_constants():
    engine = open_xiangqi(Settings(net="none", threads=1, tree_mb=1))
    assert engine.tree.parameters == engine.evaluator.parameters
    assert engine.tree.parameters is not XIANGQI_SEARCH


def test_the_benchmark_of_scaling_gives_speeds_and_the_serial_share(capsys):
    bench_scaling(Settings(seconds=0.02, tree_mb=8), [1, 2])
    out = capsys.readouterr().out
    assert "1.00 times" in out and "2 threads" in out and "under the root's lock" in out
