"""UCCI and UCI, through the program's own pipes."""

import random
import re
import subprocess
import sys
import time

import pytest

from engine.games.xiangqi.fen import START
from engine.games.xiangqi.game import move_name
from engine.settings import Settings
from protocols.gtp.client import GtpClient
from protocols.uci.go_command import depth_of, read_go, visits_for
from protocols.uci.lag import LagMeter
from protocols.uci.options import Options
from tests.conftest import XIANSHOU
from tests.engine.test_xiangqi_rules import game_of
from tests.tiny_nets import write_px0_net

MATE_IN_TWO, MATED = "4k4/9/9/9/9/9/9/9/9/RR1K5 w", "R3k4/1R7/9/9/9/9/9/9/9/3K5 b"
LOST = "4k4/9/9/9/9/9/9/9/4A4/RRBAK1BNN b"


class Client(GtpClient):
    def until(self, *starts):
        lines = [self.read_line()]
        while not lines[-1].startswith(starts):
            lines.append(self.read_line())
        return lines

    def tell(self, script):
        """Send commands, and return what is said before the engine is ready again."""
        self.send(script.replace("; ", "\n") + "\nisready")
        return self.until("readyok")[:-1]

    def go(self, script):
        self.send(script.replace("; ", "\n"))
        return self.until("bestmove", "nobestmove")

    def describe(self):
        self.send("d")
        return self.until("Result")


@pytest.fixture(scope="module")
def process():
    with Client(XIANSHOU) as client:
        client.tell("uci")
        yield client


RESET = "setoption multipv 1; setoption ranks 0-9; setoption uci_showwdl off; setoption usemillisec on; newgame"
RESET += "; setoption usebook false; setoption name Move Overhead value 200"


@pytest.fixture
def ucci(process):
    process.tell(f"ucci; {RESET}; position startpos")
    return process


@pytest.fixture
def uci(process):
    process.tell(f"uci; {RESET}; position startpos")
    return process


def legal(fen=START, moves="", first_rank=0):
    return {move_name(move, first_rank) for move in game_of(fen, moves).legal_moves()}


def run(text, *options):
    return subprocess.run([*XIANSHOU, *options], input=text.encode(), capture_output=True, check=True).stdout.decode()


def test_the_first_line_decides_the_protocol():
    assert run("\ufeff\r\nUCCI\r\nquit\r\n").endswith("ucciok\nbye\n")
    assert run("uci\nquit\n").endswith("uciok\n")
    assert run("name\n") == "= Xianshou\n\n"
    assert run("position startpos\ngo depth 0\n", "ucci").endswith("nobestmove\n")


def test_the_handshakes_suit_the_front_ends(ucci):
    lines = ucci.tell("ucci")
    assert "option usemillisec type check default true" in lines and lines[-1] == "ucciok"
    form = r"option [a-z]+ type (button|(check|string|spin min \d+ max \d+|combo( var \w+)+) default \S+)"
    assert all(re.fullmatch(form, line) for line in lines[2:-1])
    options = ucci.tell("uci")[2:-1]
    assert any(line.startswith("option name Hash type spin") for line in options)
    for line in options:
        assert [len(re.findall(word, line)) for word in ("name", "type")] == [1, 1] and not line.endswith("default")


def allowance(text, *options, player=0):
    chosen = Options(Settings(lag=0), ucci=True)
    for option in options:
        chosen.set(option)
    budget = read_go(text).allowance(chosen, player, elapsed=0)
    return budget and budget.usual


def test_clock_units_and_shares():
    assert allowance("time 600 increment 0", "usemillisec false") == 20
    assert allowance("time 600 increment 0", "UseMillisec off", "name usemillisec value 1") == pytest.approx(0.02)
    assert allowance("opptime 9 depth 3 movestogo 5 time 10000") == 2
    assert allowance("time 10000 movestogo 1") == 9
    assert allowance("wtime 30000 btime 60000 winc 0 binc 1000", "usemillisec false", player=1) == 3
    assert allowance("time 0") == allowance("wtime -50") == 0
    assert allowance("btime 1000") is None


def test_a_clock_that_is_refilled_keeps_no_reserve():
    assert allowance("time 60000 movestogo 40", "lag 0.2") == pytest.approx(1.8)
    assert allowance("time 60000", "lag 0.2") < 1.2


def test_moves_are_charged_the_lag_that_the_clock_shows_and_no_more_than_the_setting():
    meter, go, options = LagMeter(), read_go("wtime 3000 winc 50"), Options(Settings(lag=0.2), ucci=False)

    def usual_after(ply, lost):
        meter.expect(2, 3 + lost)
        meter.read(ply, 3)
        go.measured_lag = meter.lag
        return go.allowance(options, 0, 0).usual

    assert usual_after(0, 0) == pytest.approx(3 / 120)  # another game, so nothing is known
    assert usual_after(2, 0.001) == pytest.approx(0.147)
    assert usual_after(2, 0.028) == usual_after(2, -1) == pytest.approx(0.12)
    assert usual_after(2, 5) == pytest.approx(3 / 120)
    go.numbers["wtime"], go.measured_lag = 200, 0.0
    assert go.allowance(options, 0, 0).most == 0


def test_a_connection_measures_its_lag(ucci):
    """Charged 0.2 s, a move would have at most 1/120 of this clock. With no lag it has half of 1/30 at least."""
    ucci.go("go time 6000 nodes 10")
    started = time.monotonic()
    ucci.go("position startpos moves h2e2 h9g7; go time 6000")
    assert time.monotonic() - started > 0.09


def test_a_position_that_goes_on_from_the_last_is_read_as_any_other(ucci):
    other = START.replace("rnbakabnr", "1nbakabnr")
    for fen, moves in ((START, "h2e2"), (START, "h2e2 h9g7 h0g2"), (START, "h2e2 h9g7"), (other, "h2e2 h9g7 h0g2")):
        assert "ply 2" in ucci.tell(f"position fen {fen} moves h2e2 h2e2")[0]
        ucci.tell(f"position fen {fen} moves {moves}")
        assert "a0a5" in ucci.tell(f"position fen {fen} moves {moves} a0a5")[0]
        assert f"Fen: {game_of(fen, moves).fen()}" in ucci.describe()


@pytest.mark.parametrize("step", [1, -1])
def test_hashsize_caps_the_tree_and_a_named_nets_cache(step):
    options = Options(Settings(), ucci=True)
    for text in ["hashsize 64", "evalfile px0.onnx"][::step]:
        options.set(text)
    assert (options.settings.tree_mb, options.settings.cache_mb) == (57, 7)
    options.set("evalfile <empty>")
    assert options.settings.tree_mb == 64  # the built-in net has no cache
    options.set("name Hash value 0")
    assert options.settings == Settings()


@pytest.mark.parametrize(
    "mode",
    [
        "depth 3",
        "nodes 500",
        "movetime 50",
        "time 0",
        "time 300 increment 10 opptime 300 depth 2",
        "wtime 400 btime 400",
    ],
)
def test_every_finite_mode_gives_a_legal_move(ucci, mode):
    *infos, last = ucci.go(f"position startpos moves h2e2; go {mode}")
    assert last.split()[1] in legal(moves="h2e2")
    assert re.fullmatch(r"info depth \d+ score -?\d+ nodes \d+ nps \d+ time \d+ pv( [a-i]\d[a-i]\d)+", infos[-1])
    assert re.fullmatch(r"info time \d+ nodes \d+", infos[-2])
    assert ucci.describe()[-2].startswith("Fen: rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C2C4/9/RNBAKABNR b")


def test_depth_and_nodes_are_exact(uci):
    assert all(depth_of(visits_for(depth)) == depth for depth in range(1, 60))
    assert re.match(rf"info depth 6 .* nodes {visits_for(6)} ", uci.go("go depth 6")[-2])
    assert " nodes 777 " in uci.go("go nodes 777")[-2]


@pytest.mark.parametrize("mode", ["infinite", "depth infinite"])
def test_an_infinite_search_streams_and_answers_meanwhile(ucci, mode):
    ucci.send(f"go {mode}")
    for _ in range(3):
        ucci.until("info depth")
    ucci.send("isready\nprobe startpos\nd")
    assert not any("bestmove" in line for line in ucci.until("readyok"))
    assert re.fullmatch(r"pophash bestmove \w{4} lowerbound -?\d+ depth \d+ upperbound .*", ucci.until("pophash")[-1])
    assert ucci.go("stop")[-1].split()[1] in legal()
    assert ucci.until("Result")[-1].startswith("Result: *")
    assert ucci.tell("probe startpos moves a0a1") == ["pophash"]


def test_pondering_holds_its_move_until_a_hit_or_a_stop(ucci):
    ucci.send(f"position fen {MATE_IN_TWO}\ngo ponder time 500")
    ucci.until("info depth")
    time.sleep(0.2)
    assert not any("bestmove" in line for line in ucci.tell(""))
    assert ucci.go("ponderhit")[-1].split()[1] in legal(MATE_IN_TWO)
    assert ucci.go("position startpos; go ponder time 300; ponderhit")[-1].split()[1] in legal()
    ucci.go("go ponder time 100000000; stop; position startpos moves h2e2; go nodes 50")
    assert ucci.until("bestmove")[-1].split()[1] in legal(moves="h2e2")


def test_no_move_is_offered_to_ponder_on_when_the_clock_is_nearly_out(uci):
    """The overhead leaves no time to search, so each answer comes from the first search's tree."""
    uci.go("setoption name Move Overhead value 1000; position startpos moves a0a1 a9a8 i0i1 i9i8; go nodes 500")
    for clock in ("wtime 800 btime 1", "wtime 300 winc 10", "wtime 300 movestogo 10"):
        assert " ponder " in uci.go(f"go {clock}")[-1]
    for clock in ("wtime 700 btime 100000", "wtime 200 winc 10", "wtime 200 movestogo 10"):
        assert " ponder " not in uci.go(f"go {clock}")[-1]


def test_a_second_ponderhit_does_not_cancel_the_first(uci):
    with uci.within(120):
        assert uci.go("go ponder wtime 50 btime 50; ponderhit; ponderhit")[-1].split()[1] in legal()


def test_a_probe_does_not_leak_into_the_next_position(ucci):
    start = ucci.describe()
    ucci.tell(f"position fen {MATE_IN_TWO}; probe startpos; position startpos")
    assert ucci.describe() == start


def test_an_idle_stop(ucci):
    assert ucci.tell("stop") == ["nobestmove"]
    ucci.tell("uci")
    assert ucci.tell("stop; ponderhit") == []


def test_banmoves_last_until_the_next_position(ucci):
    others = " ".join(legal() - {"a0a1"})
    assert ucci.go(f"banmoves {others}; go nodes 200")[-1].startswith("bestmove a0a1")
    assert ucci.go(f"banmoves {others} a0a1; go nodes 200") == ["nobestmove"]
    assert ucci.go("position startpos; go nodes 200")[-1].startswith("bestmove")


def test_mates_and_no_moves(ucci):
    assert " score 9997 " in ucci.go(f"position fen {MATE_IN_TWO}; go depth 20")[-2]
    assert ucci.go(f"position fen {MATED}; go depth 5") == ["nobestmove"]
    assert ucci.describe()[-1] == "Result: 1-0 (checkmate)"
    assert re.fullmatch(r"info depth 0 score -?\d+ nobestmove", " ".join(ucci.go("position startpos; go depth 0")))
    ucci.tell("uci")
    assert " score mate 2 " in ucci.go(f"position fen {MATE_IN_TWO}; go mate 2")[-2]
    assert ucci.go(f"position fen {MATED}; go depth 5") == ["info depth 0 score mate 0", "bestmove (none)"]


def test_a_win_by_the_repetition_rules_is_not_shown_as_mate(uci):
    *_, info, last = uci.go(
        "position fen 4k4/R8/9/9/9/9/9/9/9/3K5 w moves a8a9 e9e8 a9a8 e8e9 a8a9 e9e8 a9a8; go depth 9"
    )
    assert " score cp 8999 " in info and last == "bestmove e8e9"


@pytest.mark.parametrize(
    "setting", ["name Repetition Rule value {}Rule", "repetitionrule {}rule", "repetition_rule {}"]
)
def test_the_repetition_rule_reaches_the_verdict_and_the_search(uci, setting):
    assert any("Repetition Rule type combo default AsianRule var AsianRule" in line for line in uci.tell("uci"))
    chase = "position fen 3ak4/4a4/9/9/9/8R/1Cr6/9/4A4/3AK4 w moves b3b9 c3c9 b9b3 c9c3 b3b9 c3c9 b9b3"
    for rule, result, score in [("Computer", "1/2-1/2 (repetition)", 0), ("Asian", "1-0 (perpetual chase)", -8999)]:
        assert uci.tell(f"setoption {setting.format(rule)}; {chase} c9c3") == []
        assert uci.describe()[-1] == f"Result: {result}"
        assert f" score cp {score} " in uci.go(f"{chase}; go searchmoves c9c3 nodes 50")[-2]
    assert uci.go("go nodes 300")[-1].split()[1] != "c9c3"


def test_draw_offers_and_resigning(ucci):
    assert ucci.go(f"position fen {LOST}; go draw nodes 300")[-1].endswith(" draw")
    assert not ucci.go(f"position fen {LOST[:-1]}w; go draw nodes 300")[-1].endswith(" draw")
    assert ucci.go(f"position fen {LOST}; go ponder nodes 300; ponderhit draw")[-1].endswith(" draw")
    answers = [ucci.go("go time 100000 nodes 300")[-1] for _ in range(3)]
    assert [answer.endswith(" resign") for answer in answers] == [False, False, True]
    assert answers[-1].split()[1] in legal(LOST)


def test_it_does_not_resign_for_having_given_odds(ucci):
    ucci.tell("position fen rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/2BAKABNR w")
    assert not any(ucci.go("go time 100000 nodes 300")[-1].endswith(" resign") for _ in range(4))


def test_multipv_wdl_and_searchmoves(uci):
    uci.tell("setoption name MultiPV value 3; setoption name UCI_ShowWDL value true")
    *infos, last = uci.go("go searchmoves a0a1 h2e2 b0c2 i0i1 nodes 600")
    form = r"info depth \d+ seldepth \d+ multipv (\d) score cp -?\d+ wdl (\d+) (\d+) (\d+) nodes .* pv (\w{4}).*"
    rows = [re.fullmatch(form, line).groups() for line in infos[-3:]]
    assert [row[0] for row in rows] == ["1", "2", "3"] and all(sum(map(int, row[1:4])) == 1000 for row in rows)
    assert {row[4] for row in rows} < {"a0a1", "h2e2", "b0c2", "i0i1"} and last.split()[1] == rows[0][4]


def test_the_fairy_and_cyclone_dialects(uci):
    uci.tell("setoption name UCI_Variant value xiangqi")
    assert uci.go("position startpos moves h3h10; go searchmoves i10h10 nodes 9")[-1].startswith("bestmove i10h10")
    assert uci.go(f"newgame; fen {START.replace(' w', ' r')} moves h2e2; go depth 2")[-1].split()[1] in legal(
        moves="h2e2"
    )


def test_perft_and_d(uci):
    uci.send("go perft 3")
    *rows, _, total = uci.until("Nodes searched")
    assert total == "Nodes searched: 79666" and sum(int(row.split(": ")[1]) for row in rows) == 79666
    assert {row[:4] for row in rows} == legal()
    uci.send("go perft 9\nstop")
    assert "stopped" in uci.until("info string")[-1]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fen foobar", "bad FEN"),
        ("position fen foobar", "bad FEN"),
        ("position", "expected"),
        ("position fen 1Cba1rb2/4kn3/1R7/p2R4p/4p4/2p6/P1r5P/4B4/9/2BAKA3 w moves b7e7 b0c2", "illegal move b0c2"),
        ("position startpos moves h2e2 h10g8", "ranks 0 to 9"),
        ("banmoves zz", "not a move"),
        ("setoption name Hash value lots", "bad hash"),
        ("setoption name UCI_Variant value chess", "xiangqi"),
        ("setoption name EvalFile value absent.nnue", "no such file"),
        ("castle", "unknown command"),
        ("x" * (2 << 20), "at most"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_input_is_named_and_changes_nothing(uci, command, cause):
    uci.tell("position startpos moves b2e2")
    before = uci.describe()
    (line,) = uci.tell(command)
    assert line.startswith("info string ") and cause in line
    assert uci.describe() == before
    answers = {"(none)"} if command.startswith(("position", "fen")) else legal(moves="b2e2")
    assert uci.go("go nodes 20")[-1].split()[1] in answers


def test_options_that_we_lack_are_passed_over_in_ucci(ucci):
    assert (
        ucci.tell("setoption usebook false; setoption randomness none; setoption style risky; setoption what 1") == []
    )


def test_evalfile_loads_a_net(tmp_path):
    net = write_px0_net(tmp_path / "my net.onnx")
    lines = run(f"uci\nsetoption name EvalFile value {net}\nisready\ngo nodes 40\n").splitlines()
    assert "info string" not in "".join(lines) and lines[-1].split()[1] in legal()


def test_batch_mode_reads_nothing_while_it_thinks():
    lines = run("ucci\nsetoption batch on\ngo nodes 30000\nquit\n").splitlines()
    assert " nodes 30000 " in lines[-3] and lines[-1] == "bye"


@pytest.mark.parametrize(("ending", "last"), [("quit\n", "bye"), ("", "bestmove")])
def test_it_leaves_in_the_middle_of_an_endless_search(ending, last):
    assert run(f"ucci\ngo infinite\n{ending}").splitlines()[-1].startswith(last)


def test_python_chess_completes_the_handshake():
    engine = pytest.importorskip("chess.engine", reason="python-chess is not installed; .ci/run installs it")
    with engine.SimpleEngine.popen_uci(XIANSHOU, timeout=300) as client:
        assert client.id["name"].startswith("Xianshou")
        assert (client.options["Threads"].type, client.options["UCI_Variant"].var) == ("spin", ["xiangqi"])
        client.configure({"Hash": 32, "Threads": 1})
        client.ping()


@pytest.mark.skipif(sys.platform == "win32", reason="cchess starts one program without arguments: a shell script here")
@pytest.mark.parametrize("protocol", ["UcciEngine", "UciEngine"])
def test_cchess_drives_a_game(tmp_path, protocol):
    cchess = pytest.importorskip("cchess", reason="cchess is not installed; .ci/run installs it")
    (program := tmp_path / "xianshou").write_text(f"#!/bin/sh\nexec '{XIANSHOU[0]}' '{XIANSHOU[1]}'\n")
    program.chmod(0o755)
    client, board = getattr(cchess, protocol)(), cchess.ChessBoard(START)
    assert client.load(str(program)) and client.wait_for_ready(60)
    rng, seen = random.Random(1), set()
    try:
        for ply in range(300):
            # cchess sends no history, so the engine cannot see a repetition. A random move by Black ends one.
            if ply % 2 and board.to_fen() in seen:
                assert board.move_iccs(move_name(rng.choice(game_of(board.to_fen()).legal_moves())))
                board.next_turn()
                continue
            seen.add(board.to_fen())
            client.go_from(board.to_fen(), {"depth": 1 if ply % 2 else 13})
            while (action := client.get_action() or {}).get("action") not in ("bestmove", "dead"):
                time.sleep(0.001)
            if action["action"] == "dead":
                break
            assert "score" in action or "mate" in action
            assert board.move_iccs(action["move"])
            board.next_turn()
    finally:
        client.running = False
        client.quit()
        client.process.wait()
    assert action["action"] == "dead" and board.no_moves()


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        ("position startpos moves h2e2 h9g7 a0a5", "a0a5"),
        ("position fen 9/9 w", "FEN"),
        ("fen nonsense", "FEN"),
        ("position", "startpos"),
        ("position startpos moves " + "h2e2 " * 300_000, "at most"),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.parametrize(("protocol", "nothing"), [("uci", "bestmove (none)"), ("ucci", "nobestmove")])
def test_no_move_is_given_for_a_position_that_was_refused(uci, protocol, nothing, refused, cause):
    uci.tell(f"{protocol}; position startpos moves h2e2; {refused}")
    for order in ("go nodes 20", "go infinite; stop"):
        reason, answer = uci.go(order)
        assert answer == nothing and "was refused" in reason and cause in reason
    assert uci.go("position startpos moves h2e2; go nodes 20")[-1].split()[1] in legal(moves="h2e2")


@pytest.mark.parametrize("strength", [10, 4])
def test_multipv_scores_fall_with_the_rank(uci, strength):
    rng, game = random.Random(0), game_of(START, "")
    uci.tell(f"setoption multipv 5; setoption strength {strength}")
    for _ in range(40):
        *lines, answer = uci.go(f"position startpos moves {' '.join(map(move_name, game.moves))}; go nodes 300")
        shown = [re.search(r"score (cp|mate) (-?\d+).* pv (\w+)", line).groups() for line in lines[-5:]]
        scores = [int(size) if kind == "cp" else 10**6 / int(size) for kind, size, _ in shown]
        assert scores == sorted(scores, reverse=True)
        assert strength < 10 or shown[0][2] == answer.split()[1]
        game.push(rng.choice([move for move in game.legal_moves() if len(game.after([move]).legal_moves()) >= 5]))
    uci.tell("setoption strength 10")
