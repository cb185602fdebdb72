import json
import random
import re
import subprocess
import time

import pytest

from protocols.console import MAX_LINE
from tests.conftest import XIANSHOU, Gtp

BAD = {
    "play x D4": "bad colour",
    "play b": "expected play COLOUR VERTEX",
    "play b I5": "bad vertex",
    "play b E5": "illegal move",
    "play b T19": "illegal move",
    "boardsize 20": "unacceptable size",
    "boardsize 9 1": "unacceptable size",
    "boardsize nine": "not a whole number",
    "komi 6.3": "unacceptable komi",
    "komi nan": "unacceptable komi",
    "genmove": "expected genmove COLOUR",
    "set_position b A1 w A1": "two stones on A1",
    "set_position b A1 w A2 w B1": "no liberties",
    "set_position b pass": "not a stone",
    "place_free_handicap 2": "board not empty",
    "loadsgf /no/such/file.sgf": "cannot load file",
    "printsgf /no/such/folder/game.sgf": "cannot write",
    "time_settings 10 -1 0": "not a number of 0 or more",
    "kgs-time_settings hourglass 5": "kind of clock",
    "time_left b inf 0": "not a number",
    "final_status_list zombie": "status is one of",
    "kata-set-rules martian": "unknown rules",
    'kata-set-rules {"ko": "sometimes"}': "bad rules",
    "kata-set-rule colour blue": "bad rules",
    "kata-set-param visitz 5": "did you mean visits",
    "kata-set-param maxVisits 0": "bad visits",
    "kata-set-param net other.onnx": "only be set at launch",
    'kata-set-params {"visits": 5, "backup": "best"}': "bad backup",
    "kata-set-params " + "[" * 5000: "JSON object",
    "kata-analyze b 10 ownership": "lacks a value",
    "kata-analyze b 10 colours true": "unknown analysis option",
    "lz-analyze 10 allow w Z9 1": "off the board",
    "kata-raw-nn 8": "symmetry",
    "kata-raw-nn b": "SYMMETRY",
    "kata-raw-human-nn 0": "-human-model",
    "kata-search": "expected kata-search COLOUR",
    "kata-benchmark 0": "1 or more",
    "kata-set-param antiMirror true": "can only be false",
    "kata-set-param allowResignation maybe": "true or false",
    "kata-set-param humanSLProfile rank_21k": "20k to 9d",
    'kata-set-params {"humanSLProfile": "rank_5k", "humanSLChosenMoveProp": 1, "rules": "aga"}': "-human-model",
    "name " + "x" * MAX_LINE: "at most",
}


def test_a_bad_command_names_its_cause_and_changes_nothing(tiny):
    tiny.run("b E5")
    before = tiny.state()
    for command, cause in BAD.items():
        reply = tiny.reply(command)
        assert reply.startswith("? ") and cause in reply and "\n" not in reply, command[:50]
        assert tiny.state() == before


def test_random_commands_each_get_one_reply_and_no_fault(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # printsgf writes files
    words = [
        "b",
        "W",
        "black",
        "D4",
        "a1",
        "pass",
        "z99",
        "0",
        "1",
        "2",
        "3",
        "-1",
        "0.5",
        "1e99",
        "true",
        "allow",
        "avoid",
        "interval",
        "none",
        "byoyomi",
        "dead",
        "{",
        "{}",
        "五",
        "\x00",
    ]
    rng = random.Random(0)
    with (tmp_path / "log").open("wb") as log, Gtp("--visits", 20, log=log) as engine:
        commands = [command for command in engine.ask("list_commands").split() if command != "quit"]
        for number in range(1500):
            engine.send(f"{number} {rng.choice(commands)} {' '.join(rng.choices(words, k=rng.randrange(4)))}\n")
            assert engine.read_reply().split()[0][1:] == str(number)
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_a_shared_engine_carries_nothing_from_test_to_test(judge):
    def search():
        return judge.reset(200).run("b E5; kata-genmove_analyze w")

    first = search()
    judge.run("genmove b; genmove w")
    assert search() == first


def test_line_ends_case_and_a_byte_order_mark(playouts):
    assert playouts.reply("\ufeffPLAY Black d4\r") == "= "
    assert playouts.ask("printsgf").endswith(";B[df])")


def test_the_commands_of_the_specification_are_listed_and_known(playouts):
    required = "protocol_version name version known_command list_commands quit boardsize clear_board komi play genmove"
    tournament = "fixed_handicap place_free_handicap set_free_handicap"
    others = "loadsgf reg_genmove undo time_settings time_left final_score final_status_list showboard"
    commands = playouts.ask("list_commands").split("\n")
    assert commands[0] == "protocol_version" and len(set(commands)) == len(commands)
    assert set(commands) >= set(f"{required} {tournament} {others}".split())
    assert {playouts.ask(f"known_command {command}") for command in commands} == {"true"}
    assert playouts.ask("known_command analyze") == "false"


def test_komi_and_rules_survive_a_new_board(playouts):
    playouts.run("komi -3; kata-set-rules japanese; rectangular_boardsize 5 3; clear_board")
    assert playouts.ask("printsgf") == "(;FF[4]GM[1]KM[-3]RU[japanese]SZ[5:3])"
    assert playouts.ask("kata-get-rules").startswith('{"friendlyPassOk":false,')


def test_parameters_answer_to_katagos_names(playouts):
    playouts.run("kata-set-param playoutDoublingAdvantage 1.5; kata-set-param analysisWideRootNoise 0.07")
    assert playouts.ask("kata-get-param advantage") == "1.5"
    assert json.loads(playouts.ask("kata-get-params"))["analysisWideRootNoise"] == 0.07
    assert playouts.ask("kata-get-param wide_root") == "0.0"  # play is not widened
    playouts.run("kata-set-param advantage 0; kata-set-param analysis_wide_root default")


@pytest.mark.parametrize(("size", "count"), [(19, 12), (5, 3), (3, 8)])
def test_free_handicap_gives_as_many_points_as_asked(tiny, size, count):
    vertices = tiny.run(f"boardsize {size}; place_free_handicap {count}").split()
    assert len(set(vertices) - {"pass"}) == count


def infos(line):
    assert line.startswith("info move ")
    return [part.split() for part in re.split(r" ?info ", line)[1:]]


def analysis(engine, command, reports=1):
    engine.send(command)
    assert engine.read_line() == "="
    lines = [engine.read_line() for _ in range(reports)]
    engine.send("stop")
    while engine.read_line():
        pass
    assert engine.read_reply() == "= "
    return lines[-1]


def test_kata_analyze_has_the_form_that_clients_read(tiny):
    tiny.run("rectangular_boardsize 7 5; b C3")
    line = analysis(tiny, "kata-analyze 2 ownership true rootInfo true pvVisits true movesOwnership true", reports=5)
    line, _, ownership = line.partition(" ownership ")
    line, _, root = line.partition(" rootInfo ")
    assert len(ownership.split()) == 35 and all(abs(float(value)) <= 1 for value in ownership.split())
    assert root.startswith("visits ")
    for order, words in enumerate(infos(line)):
        pv, visits, owners = (words.index(key) for key in ("pv", "pvVisits", "movesOwnership"))
        values = dict(zip(words[:pv:2], words[1:pv:2], strict=True))
        assert (values["order"], values["move"], values["visits"]) == (str(order), words[pv + 1], words[visits + 1])
        assert values["scoreMean"] == values["scoreLead"]
        assert 0 <= float(values["lcb"]) <= float(values["winrate"]) <= 1
        assert (visits - pv, len(words) - owners - 1) == (owners - visits, 35)


def test_lz_analyze_has_whole_numbers_and_ends_with_the_pv(playouts):
    form = r"move \w+ visits \d+ winrate \d+ prior \d+ lcb \d+ order \d+ pv( ([A-J]\d|pass))+"
    assert all(re.fullmatch(form, " ".join(words)) for words in infos(analysis(playouts, "lz-analyze 5")))


def test_analysis_obeys_restrictions_and_counts(tiny):
    assert {words[1] for words in infos(analysis(tiny, "kata-analyze b 5 allow b A1,B2 1 minmoves 9"))} == {"A1", "B2"}
    assert "E5" not in {words[1] for words in infos(analysis(tiny, "lz-analyze b 5 avoid b E5 1 minmoves 99"))}
    assert len(infos(analysis(tiny, "kata-analyze b 1 minmoves 70"))) >= 70
    assert len(infos(analysis(tiny, "kata-analyze b 5 maxmoves 1"))) == 1
    assert tiny.ask("kata-genmove_analyze b allow b J9 1").endswith("\nplay J9")


def test_values_are_for_the_side_to_move(judge):
    black = "b A2 b B2 b A4 b B4 b C1 b C2 b C3 b C4 b C5"  # three eyes, which not even a random playout can lose
    judge.run(f"boardsize 5; komi 0.5; set_position {black} w D1 w D2 w D3 w D4 w D5")
    for colour, sign in (("b", 1), ("w", -1)):
        line = judge.ask(f"kata-genmove_analyze {colour} ownership true").splitlines()[0]
        words = line.split()
        assert sign * (float(words[words.index("winrate") + 1]) - 0.5) > 0.2
        assert sign * float(words[words.index("ownership") + 11]) > 0.3
        judge.ask("undo")


@pytest.mark.parametrize("move", ["genmove b", "kata-search b; b A1"])
def test_pondering_goes_on_between_commands_and_is_kept(playouts, move):
    playouts.run(f"kata-set-param ponder true; {move}; time_left b 100 0; kata-set-param visits 1000000")
    start = float(playouts.ask("cputime"))
    for _ in range(300):
        time.sleep(0.1)
        if float(playouts.ask("cputime")) > start + 1:
            break
    reply = playouts.run("kata-set-param visits 1; kata-genmove_analyze w rootInfo true")
    assert int(reply.split("rootInfo visits ")[1].split()[0]) > 100


@pytest.mark.parametrize("move", ["genmove b", "kata-search b; b A1"])
def test_it_does_not_ponder_when_its_clock_is_nearly_out(playouts, move):
    playouts.run(f"kata-set-param ponder true; kata-set-param visits 1000000; kata-time_settings absolute 0.2; {move}")
    time.sleep(0.5)
    reply = playouts.run("kata-set-param visits 2; time_left w 1000 0; kata-genmove_analyze w rootInfo true")
    assert int(reply.split("rootInfo visits ")[1].split()[0]) == 2


def test_a_search_plays_no_move_and_can_be_cancelled(tiny):
    before = tiny.state()
    for command in ("kata-search b", "kata-search_cancellable b"):
        assert re.fullmatch(r"[A-J]\d|pass", tiny.ask(command))
    for command in ("kata-search_analyze b", "kata-search_analyze_cancellable b"):
        assert re.fullmatch(r"info move .*\nplay \w+", tiny.ask(command))
    assert tiny.state() == before
    tiny.ask("kata-set-param maxVisits 1000000000")
    assert tiny.reply("kata-search_cancellable b\n") == "= cancelled"
    assert tiny.reply("kata-search_analyze_cancellable b 1\nname").endswith("\nplay cancelled")
    assert tiny.read_reply() == "= Xianshou" and tiny.state()[:2] == before[:2]


def test_playouts_are_counted_for_each_search_and_visits_in_all(tiny):
    def visits(script):
        return int(tiny.run(f"{script}; kata-search_analyze b rootInfo true").split("rootInfo visits ")[1].split()[0])

    try:
        assert [visits("kata-set-param maxPlayouts 15") for _ in range(3)] == [15, 30, 40]
        assert visits("kata-set-param maxVisits default") == 55
    finally:
        tiny.ask("kata-set-param maxPlayouts default")


def test_resigning_can_be_forbidden_and_allowed_again(tiny):
    tiny.run("kata-set-param resign_below 0.1; kata-set-param antiMirror false; kata-set-param allowResignation false")
    assert [tiny.ask(f"kata-get-param {name}") for name in ("allowResignation", "resign_below")] == ["false", "0.0"]
    assert tiny.run('kata-set-params {"allowResignation": true}; kata-get-param resign_below') == "0.1"


def test_models_benchmark_and_a_raw_evaluation_for_either_colour(tiny):
    (model,) = json.loads(tiny.ask("kata-get-models"))
    assert (model["name"], model["version"], model["usesHumanSLProfile"]) == ("tiny.bin.gz", 15, False)
    assert re.match(r"55 visits in \S+ s: \S+ visits/s", tiny.ask("kata-benchmark 55"))
    assert tiny.ask("kata-raw-nn b 0") == tiny.ask("kata-raw-nn 0") != tiny.ask("kata-raw-nn WHITE 0 0.2")


def test_the_stream_has_the_spread_of_ownership_and_the_chance_of_no_result(tiny):
    wishes = "ownership true ownershipStdev true movesOwnershipStdev true noResultValue true maxmoves 1"
    line = tiny.ask(f"kata-search_analyze b {wishes}").splitlines()[0]
    spreads = r"(?: 0\.\d+){81}"
    ending = rf" movesOwnershipStdev{spreads} ownership(?: \S+){{81}} ownershipStdev({spreads})"
    found = re.fullmatch(rf"info .* noResultValue 0\.\d+ .* pv [^.]+{ending}", line)
    assert max(map(float, found[1].split())) > 0.01


def test_analysis_hides_the_past_moves_and_play_does_not(tiny):
    def priors(command, first, last):
        tiny.run(f"clear_board; clear_cache; b {first}; w E5; b {last}")
        tiny.send(f"{command} w 1 minmoves 99")
        while not (line := tiny.read_line()).startswith("info"):
            pass
        tiny.send("")
        while tiny.read_line().strip():
            pass
        return dict(re.findall(r"move (\w+) .*? prior (\S+)", line))

    for command, is_hidden in (("kata-analyze", True), ("kata-search_analyze", False)):
        assert (priors(command, "C3", "G4") == priors(command, "G4", "C3")) == is_hidden
    assert tiny.ask("kata-get-param wide_root") == "0.0"


def test_gogui_can_interrupt_a_move(playouts):
    playouts.ask("kata-set-param visits 1000000000")
    assert re.fullmatch(r"= [A-J]\d", playouts.reply("genmove b\n# interrupt"))


def test_it_resigns_a_lost_game_but_not_at_once(playouts):
    playouts.run("boardsize 7; komi 100; kata-set-param visits 200")
    moves = []
    while "resign" not in moves and len(moves) < 20:
        moves += [playouts.ask("genmove b"), playouts.ask("genmove w")]
    assert moves[-2] == "resign" and 12 < len(moves) < 20


def test_seki_is_reported_and_not_counted_dead(strong):
    black, white = "B5 A4 B4 C4 G5 G4 G3 F3 E3 D3 E2 E1", "D5 F5 D4 E4 F4 A3 B3 C3 C2 D2 C1 D1 A2 B1"
    stones = [f"{colour} {vertex}" for colour, side in (("b", black), ("w", white)) for vertex in side.split()]
    strong.run(f"rectangular_boardsize 9 5; set_position {' '.join(stones)}")
    assert strong.run("b pass; w pass; final_status_list dead") == ""
    assert set(strong.ask("final_status_list seki").split()) == {"B5", "A4", "B4", "C4", "D5", "F5", "D4", "E4", "F4"}


def test_standard_error_is_safe_for_clients_and_input_may_just_end(tiny_net):
    command = [*XIANSHOU, "gtp", "--net", tiny_net, "--config", "ogs", "--visits", "20"]
    done = subprocess.run(command, input="boardsize 9\ngenmove b\nkata-analyze 5", capture_output=True, text=True)
    assert done.returncode == 0
    assert re.fullmatch(r"= \n\n= \w+\n\n=\n(info .*\n)*\n", done.stdout)
    assert not re.search(r"^(=|\?|info|play)| -> |error", done.stderr, re.MULTILINE | re.IGNORECASE)
    assert "KataGo" in done.stderr and "GTP ready" in done.stderr.splitlines()
    assert re.search(r"^MALKOVICH:Visits 20 Winrate \d+\.\d\d% ScoreLead \S+ ScoreStdev \S+ PV \w", done.stderr, re.M)
