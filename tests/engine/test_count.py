"""Life and death at the end of a game of Go, and what is played before a pass."""

import random

import numpy as np
import pytest

from apps.match.plan import Plan
from engine.engine import Engine
from engine.games.go import judgement, scoring
from engine.games.go.board import BLACK, EMPTY, PASS, WHITE
from engine.games.go.game import GoGame, Setup
from engine.games.go.passing import Outlook
from engine.games.go.rollouts import GoRollouts
from engine.games.go.rules import NAMED_RULES
from engine.games.go.settling import Playouts
from engine.search.leaf import Leaf
from engine.search.search import Limits
from engine.search.tree import Restriction
from engine.settings import Settings
from lab import counts
from tests.conftest import FIRST_GO_NET, ROOT, Gtp
from tests.engine.test_go_cases import WALLS
from tests.engine.test_go_rules import game_of

RECORDS = ROOT / "tests/data/counts"
DEAD = {
    "count-large-dead": "B16 B8 C8 C9 D3 D4 D5 D6 E2 E5 E7 E8 E9 F3 F4 F5 F6 F8 F9 G9 H10 H11 H12 H8 H9 M19 N14 N19 "
    "O19 P17 P18 Q16 Q17 Q18 Q19 Q2 Q3 R1 R17 R2 S16 S17 S18",
    "count-false-dead": "C7 P7 Q11 R11 R12 R17 S16",
    "count-seki": "",
}
BEGINNER = "G7 D4 G3 E6 G5 E3 pass F7 pass G8 pass H7 pass F2 pass G6 pass"


def names(game, points):
    return set(map(game.setup.name, points))


@pytest.mark.parametrize("record", DEAD)
def test_the_dead_stones_are_those_of_the_players_own_count(judge, record):
    assert set(judge.run(f"loadsgf {RECORDS / record}.sgf; final_status_list dead").split()) == set(
        DEAD[record].split()
    )


def test_a_seki_with_stones_inside_an_eye(judge):
    assert judge.run(f"loadsgf {RECORDS / 'count-seki.sgf'}; final_score") == "W+6.5"
    assert {"B9", "D9", "E8"} <= set(judge.ask("final_status_list seki").split())


def test_a_record_without_its_passes_is_counted_and_not_estimated(built_in):
    counted = built_in.run(f"loadsgf {RECORDS / 'count-large-dead.sgf'}; final_score")
    assert built_in.run("undo; undo; final_score") == counted


def test_a_game_that_the_count_wins_is_not_resigned():
    """This net takes White's group in the seki for dead. The passes only make the game long enough to resign."""
    with Gtp("--net", FIRST_GO_NET, "--visits", 2, "--set", "resign_turns=1", "--set", "resign_below=0.5") as engine:
        reply = engine.run(f"loadsgf {RECORDS / 'count-seki.sgf'}; {'b pass; w pass; ' * 12}kata-genmove_analyze w")
    assert float(reply.split("winrate ")[1].split()[0]) < 0.5
    assert not reply.endswith("resign")


def in_black_surroundings(rows):
    """A white group at the top of a board that a living black group fills."""
    return game_of([row.ljust(8, "X") for row in [*rows, "X", "X.X.X"]], "japanese")


@pytest.mark.parametrize(
    ("rows", "dead"),
    [
        (["XO.XXX.O", "XOOOOOOO"], ""),
        (["XXX.O", ".XOOO", ".OOXX", "OOXXX"], ""),
        (["XO.XXO", "XO.XOO", "XOOOOX"], "white"),
        (["XO.X.O", "XOOOOO"], "white"),
        (["XO..O", "XO..O", "XOOOO"], "white"),
        (["XOO.OO", "XO.X.O", "XOO.OO", "XXOOOX"], "white"),
        (["O.X.O.O", "OOOOOOO"], "C4"),
    ],
    ids=["three inside", "three shared liberties", "bulky five", "three in a row", "square four", "cross", "two eyes"],
)
def test_eye_shapes(rows, dead):
    game = in_black_surroundings(rows)
    white = names(game, (point for colour, point in game.stones() if colour == WHITE))
    assert names(game, judgement.judge(game, None).dead) == (white if dead == "white" else set(dead.split()))


@pytest.mark.parametrize(
    "rows", [[".X.O.OX..", "XXXOOOX..", "OOOXXXX..", ".OOOX....", "O.OOX...."], [".X.O.X.", "XXXOXXX"]]
)
def test_sekis_between_groups_with_eyes(rows):
    assert judgement.judge(game_of(rows, "chinese"), None).dead == set()


@pytest.mark.parametrize("owner", [1, -1])
def test_no_net_overrules_what_the_rules_prove(owner):
    """White lives by two false eyes, which a playout would fill."""
    game = game_of([".OOOOOO", "OXXXXXO", "OX.X.XO", "OXXXXXO", "OOOOOO."], "chinese")
    found = judgement.judge(game, np.full((2, len(game.board.stone)), owner), deadline=0)
    assert (found.dead, found.doubtful) == (set(), set())
    assert [found.ownership[BLACK, game.setup.parse(vertex)] for vertex in ("A5", "C3")] == [-1, 1]


def random_game(rng, rules):
    game = GoGame(Setup(rng.randint(2, 6), rng.randint(2, 6)), rules, 0.5)
    for _ in range(rng.randrange(3 * len(game.points))):
        game.push(game.player, rng.choice(game.legal_moves()))
    return game


def test_a_proven_stone_survives_any_run_of_the_opponents_moves(scale):
    rng, proofs = random.Random(1), 0
    for _ in range(150 * scale):
        game = random_game(rng, rng.choice(list(NAMED_RULES.values())))
        proven = Playouts(game.board, game.rules.suicide, 0).proven
        for colour in {int(owner) for owner in proven} - {EMPTY}:
            safe, trial = (
                {(colour, point) for point in game.points if proven[point] == colour} & set(game.stones()),
                game.until(len(game.moves)),
            )
            for _ in range(40):
                trial.push(1 - colour, rng.choice(trial.legal_moves(1 - colour)))
                assert safe <= set(trial.stones())
            proofs += 1
    assert proofs > 10


def test_any_board_is_judged_with_no_time_and_only_legal_moves_are_asked_for(scale):
    rng = random.Random(2)
    for _ in range(60 * scale):
        game = random_game(rng, rng.choice(list(NAMED_RULES.values())))
        found = judgement.judge(game, None, deadline=0)
        assert found.hurried
        assert all(found.dead.issuperset(chain) or found.dead.isdisjoint(chain) for chain in scoring.chains(game))
        for moves in Outlook(game, game.player, found).moves_before_passing(1.0):
            assert moves and moves <= set(game.legal_moves()) - {PASS}


def test_a_border_stone_that_could_be_taken_does_not_open_a_whole_territory():
    game = game_of([".O.OOO.", "OOOOXOO", "OXXXXXX", "X......", ".......", "...X...", "......."], "japanese")
    ownership = np.zeros(len(game.board.stone))
    ownership[[point for _, point in game.stones()]] = 1
    life = ownership.copy()
    life[game.setup.parse("A4")] = ownership[game.setup.parse("A4")] = -0.5
    assert judgement._dead_stones(game, life, ownership) == set()


def keep_passing(engine, colour):
    """The engine's moves until it passes too."""
    other, moves = "w" if colour == "b" else "b", []
    while (move := engine.ask(f"genmove {colour}")) != "pass":
        engine.run(f"{other} pass")
        moves.append(move)
        assert len(moves) < 80
    return moves


@pytest.mark.parametrize(("engine", "strength"), [("built_in", 10), ("built_in", 1), ("strong", 10), ("playouts", 10)])
def test_no_pass_while_a_border_is_open(engine, strength, request):
    engine = request.getfixturevalue(engine)
    engine.run("; ".join(f"{'bw'[turn % 2]} {move}" for turn, move in enumerate(BEGINNER.split())))
    try:
        engine.ask(f"kata-set-param strength {strength}")
        assert keep_passing(engine, "w")
    finally:
        engine.ask("kata-set-param strength default")
    assert engine.ask("final_status_list dame") == ""
    assert strength == 1 or engine.ask("final_score") == "W+88.5"


@pytest.mark.parametrize("rules", ["chinese", "japanese", "aga-button", "stone-scoring"])
def test_a_beginner_who_keeps_passing_leaves_no_open_border(built_in, rules):
    built_in.run(f"boardsize 7; kata-set-rules {rules}; kata-set-param visits 50; b D4; w B2; b C5; w F6; b E3; w pass")
    keep_passing(built_in, "b")
    assert built_in.ask("final_status_list dame") == ""
    assert set(built_in.ask("final_status_list dead").split()) <= {"B2", "F6"}
    assert built_in.ask("final_score").startswith("B+")


def test_cleanup_captures_under_territory_rules_too(built_in):
    built_in.run(f"kata-set-rules japanese; {WALLS}; komi -20")
    for _ in range(10):
        if built_in.ask("kgs-genmove_cleanup b") == "pass":
            break
        built_in.run("w pass")
    assert "\n 3 O" not in built_in.ask("showboard")


def test_a_group_in_doubt_is_played_on_but_not_at_the_cost_of_the_game():
    rows = ["...OX.X.", "OOOOXXXX"]
    for komi, wanted in ((-5.5, {"B2"}), (-1.5, set())):
        game = game_of(rows, "japanese", komi)
        white = frozenset(point for colour, point in game.stones() if colour == WHITE)
        alive = judgement.Judgement(frozenset(), judgement.judge(game, None).ownership, white, hurried=False)
        outlook = Outlook(game, BLACK, alive)
        assert outlook.margin == -1 - komi
        assert names(game, set().union(*outlook.moves_before_passing(0.9))) == wanted
    assert judgement.judge(game, None).doubtful == white


@pytest.mark.parametrize("rules", ["chinese", "tromp-taylor"])
def test_playouts_take_the_dead_stones_off_a_paused_game(rules):
    game = game_of([".X.OXXO.", "XXXXXOOO", ".X.XOO.O"], rules, 0)
    alive, dead = (scoring.count(game, frozenset(stones)).margin for stones in ([], [game.setup.parse("D3")]))
    worker, leaves = GoRollouts(1).worker(0), Leaf.array(1)
    leaves[0].depth, leaves[0].path[:2] = 2, PASS
    worker.begin(game.position())
    worker.evaluate(leaves, 1)
    assert alive != dead
    assert (leaves[0].count, leaves[0].outcome.score) == (0, dead if rules == "chinese" else alive)


def test_a_fast_match_closes_its_borders_and_counts_by_the_same_judgement():
    settings = Settings(net="none", threads=1, tree_mb=8, seed=1)
    board = Plan(game="go", engines=(), settings=settings, size=9).new_game(BEGINNER.split())
    engine = Engine(settings, GoRollouts(1))
    allowed = frozenset([PASS, board.state.setup.parse("G2")])
    engine.think(board.position(), Limits(400), restrictions=[Restriction(WHITE, allowed, allow=True)])
    assert board.name(board.choice(engine.tree).move) == "G2"
    assert set(board.dead_stones()) == names(board.state, judgement.judge(board.state, None).dead)


def test_the_instrument_that_compares_counts(capsys):
    counts.run([RECORDS / "count-seki.sgf"], str(FIRST_GO_NET), "none")
    printed = capsys.readouterr().out
    assert "judged W+6.5, search B+13.5" in printed
    assert "the count, against the reference's count: 1 of 1, 100.0% (20.7% to 100.0%)" in printed
