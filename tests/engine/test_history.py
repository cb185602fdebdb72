"""The table of moves' merits, which corrects the priors in a walk."""

import numpy as np
import pytest

from engine.games.xiangqi.game import XiangqiGame, read_coordinates
from engine.jit import kernel
from engine.search.history import add_merits, is_due, new_history, note_merits
from engine.search.leaf import Leaf
from engine.search.node import Node
from engine.search.search import Limits
from engine.settings import Settings
from nets.xiangqi.loader import open_xiangqi
from tests.engine.test_walk import found_by
from tests.engine.test_xiangqi_rules import game_of

GOOD, BAD, UNTRIED, LAST, EARLIER, OTHER = 11, 12, 13, 21, 22, 23


@kernel
def correct(history, nodes, leaf):
    add_merits(history, 1.0, nodes, leaf)


@kernel
def due(before, visits):
    return is_due(before, visits)


def line_of(earlier, last, player):
    """Node 2, below node 1, with a child that leads it and one that trails."""
    nodes = Node.array(5)
    nodes[1].move, nodes[2].move, nodes[2].parent, nodes[2].player = earlier, last, 1, player
    nodes[2].child, nodes[3].sibling = 3, 4
    for child, move, lead in ((nodes[3], GOOD, 0.2), (nodes[4], BAD, -0.2)):
        child.move, child.prior, child.estimate.visits, child.estimate.value = move, 0.3, 20, lead * (1 - 2 * player)
    return nodes


def corrections(history, earlier, last, player):
    leaf = Leaf.new()
    leaf.node, leaf.player, leaf.count, leaf.moves[:3] = 2, player, 3, (GOOD, BAD, UNTRIED)
    correct(history, line_of(earlier, last, player), leaf)
    return leaf.priors[:3].copy()


@pytest.mark.parametrize("player", [0, 1])
def test_a_lesson_counts_for_more_the_more_alike_the_last_moves_are(player):
    history, nodes = new_history(), line_of(EARLIER, LAST, player)
    note_merits(history, 0.05, nodes, nodes[2])
    same, reply, apart = (
        corrections(history, *moves, player) for moves in ((EARLIER, LAST), (OTHER, LAST), (OTHER, OTHER))
    )
    assert same[0] > reply[0] > apart[0] > 0 > apart[1] > reply[1] > same[1] and same[2] == 0
    assert not corrections(history, EARLIER, LAST, 1 - player).any()


def test_a_proof_outweighs_a_moves_value():
    history, nodes = new_history(), line_of(EARLIER, LAST, 0)
    nodes[3].proof = -9990
    note_merits(history, 0.05, nodes, nodes[2])
    assert corrections(history, EARLIER, LAST, 0)[0] < 0


def test_a_node_teaches_each_time_that_its_visits_double_even_in_bursts():
    assert [visits for visits in range(1, 70) if due(visits - 1, visits)] == [4, 8, 16, 32, 64]
    assert due(120, 130) and not due(128, 140) and not due(128, 128)


def test_the_search_learns_that_a_rook_hangs_and_forgets_it_with_the_tree():
    engine = open_xiangqi(Settings(threads=1, device="cpu", tree_mb=8))
    first = found_by(engine.think(XiangqiGame().position(), Limits(1500)))
    game, leaf = game_of("1nbakab2/9/1c7/p1p1p4/r7R/9/P1P6/1C7/9/1NBAKAB2 w"), Leaf.new()
    engine.think(game.position(), Limits(5000))
    moves = game.legal_moves()
    leaf.count, leaf.moves[: len(moves)] = len(moves), moves
    correct(engine.tree._history, Node.array(1), leaf)
    assert leaf.priors[moves.index(read_coordinates("i5a5"))] > 0 > np.median(leaf.priors[: len(moves)])
    engine.forget()
    assert not np.any(engine.tree._history)
    assert found_by(engine.think(XiangqiGame().position(), Limits(1500))) == first
