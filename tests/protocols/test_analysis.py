"""The JSON protocol, and KataGo's launch options."""

import json
import random
import subprocess

import numpy as np
import pytest

from configs.katago import read_launch
from engine.errors import DeviceError, InputError
from engine.games.go.rules import parse_rules
from engine.settings import Settings
from nets.go.loader import open_go
from protocols.analysis import schedule
from protocols.analysis.outbox import Outbox
from protocols.analysis.query import read_query
from protocols.analysis.server import _in_background
from protocols.child import EngineProcess
from tests.conftest import XIANSHOU, Gtp, run

GAME = [["B", "E5"], ["W", "C3"], ["B", "G4"], ["W", "pass"], ["B", "(2,2)"]]
ENDLESS = {"maxVisits": 10**9, "reportDuringSearchEvery": 0.01}
CONFIG = 'maxVisits = 33  # few\n\nrules = "japanese"\nkoRule = POSITIONAL\nnnRandomize = true\n'


def query(name="q", **fields):
    return {"id": name, "moves": GAME, "rules": "chinese", "boardXSize": 9, "boardYSize": 9, "maxVisits": 30} | fields


class Analyst(EngineProcess):
    def tell(self, *queries):
        self.send("\n".join(each if isinstance(each, str) else json.dumps(each) for each in queries))

    def until(self, is_last):
        with self.within(300):
            replies = [json.loads(self.read_line())]
            while not is_last(replies[-1]):
                replies.append(json.loads(self.read_line()))
        return replies

    def finals(self, count):
        return [
            self.until(lambda reply: "error" in reply or reply.get("isDuringSearch") is False)[-1] for _ in range(count)
        ]

    def ask(self, **fields):
        self.tell(query(**fields))
        return self.finals(1)[0]


@pytest.fixture(scope="module")
def analyst():
    with Analyst([*XIANSHOU, "analysis", "--threads", "2", "-analysis-threads", "3"]) as child:
        yield child


def test_replies_agree_with_katagos_in_shape_and_point_of_view(katago_program, b6, tmp_path):
    """The position is all but settled, so that the ownership does not hang on which moves each search tries."""
    (config := tmp_path / "a.cfg").write_text(
        "numAnalysisThreads = 1\nnumSearchThreads = 1\nnnMaxBatchSize = 1\nnnRandomize = false\n"
        "nnCacheSizePowerOfTwo = 12\nrootNumSymmetriesToSample = 8\nwideRootNoise = 0\n"
    )
    wishes = dict.fromkeys(("includePolicy", "includeOwnership", "includeMovesOwnership", "includePVVisits"), True)
    wishes |= dict.fromkeys(("includeOwnershipStdev", "includeMovesOwnershipStdev"), True)
    walls = {"B": "E1 E2 F3 F6 G7 G8 G9 F5 C6 D3", "W": "F1 F2 G3 G4 G5 H7 H8 H9 H6 J3"}
    wishes["initialStones"] = [[colour, vertex] for colour, wall in walls.items() for vertex in wall.split()]
    wishes |= {"moves": [["B", "F4"], ["W", "pass"], ["B", "(6,7)"]], "maxVisits": 100}
    asked = [
        query(side, **wishes, boardXSize=11, komi=7, overrideSettings={"reportAnalysisWinratesAs": side})
        for side in ("BLACK", "WHITE", "SIDETOMOVE")
    ]
    answers = []
    for program in ([katago_program], XIANSHOU):
        with Analyst([*program, "analysis", "-model", b6, "-config", config], folder=tmp_path) as engine:
            engine.tell(*asked)
            answers.append(engine.finals(3))
    for theirs, ours in zip(*answers, strict=True):
        assert (ours.keys(), ours["id"], ours["turnNumber"]) == (theirs.keys(), theirs["id"], 3)
        assert theirs["moveInfos"][0].keys() - ours["moveInfos"][0].keys() == {"playSelectionValue"}
        assert ours["rootInfo"]["currentPlayer"] == theirs["rootInfo"]["currentPlayer"] == "W"
        for name in ("winrate", "rawWinrate"):
            assert ours["rootInfo"][name] == pytest.approx(theirs["rootInfo"][name], abs=0.1)  # symmetries differ
        assert ours["rootInfo"]["scoreLead"] == pytest.approx(theirs["rootInfo"]["scoreLead"], abs=4)
        assert np.array_equal(np.array(ours["policy"]) < 0, np.array(theirs["policy"]) < 0)
        for name in ("policy", "ownership"):
            assert np.corrcoef(ours[name], theirs[name])[0, 1] > 0.99
        assert np.corrcoef(ours["ownershipStdev"], theirs["ownershipStdev"])[0, 1] > 0.7
        assert np.mean(ours["ownershipStdev"]) == pytest.approx(np.mean(theirs["ownershipStdev"]), rel=0.5)


def test_past_moves_can_be_hidden_and_by_default_the_root_is_wide(analyst):
    def policy(moves, afresh=True, **settings):
        if afresh:
            analyst.tell({"id": "c", "action": "clear_cache"})
        return np.array(analyst.ask(moves=moves, maxVisits=1, includePolicy=True, overrideSettings=settings)["policy"])

    hidden, shown = policy(GAME[:3]), policy(GAME[:3], afresh=False, ignorePreRootHistory=False)
    assert np.abs(hidden - shown).max() > 0.01  # the cache keeps both
    assert np.array_equal(hidden, policy(GAME[2::-1], ignorePreRootHistory=True))
    assert np.abs(shown - policy(GAME[2::-1], ignorePreRootHistory=False)).max() > 0.01

    def wide_root(**settings):
        return read_query(query(overrideSettings=settings), Settings()).settings.for_analysis().wide_root

    assert (wide_root(), wide_root(wideRootNoise=0), wide_root(wideRootNoise=0.2)) == (0.04, 0, 0.2)
    assert analyst.ask(overrideSettings={"maxPlayouts": 7})["rootInfo"]["visits"] == 7


def test_katagos_keys_for_play_and_for_analysis_stay_apart_in_gtp():
    keys = "analysisWideRootNoise=0.1,wideRootNoise=0,ignorePreRootHistory=true,antiMirror=false,genmoveAntiMirror=true"
    changes, ignored = read_launch([], [keys, "maxVisits=9,maxPlayouts=5"], is_gtp=True)
    assert changes == {"analysis_wide_root": 0.1, "wide_root": 0, "visits": 9, "playouts": 5}
    assert ignored == ["ignorePreRootHistory", "genmoveAntiMirror"]


def test_each_turn_gets_one_reply_with_its_visits(analyst):
    analyst.tell(*(query(str(side), boardXSize=side, analyzeTurns=[0, 2, 5, 2], maxVisits=70) for side in (9, 13)))
    replies = analyst.finals(6)
    assert {(reply["id"], reply["turnNumber"]) for reply in replies} == {(n, t) for n in ("9", "13") for t in (0, 2, 5)}
    for reply in replies:
        assert reply["rootInfo"]["visits"] == 70 == 1 + sum(info["visits"] for info in reply["moveInfos"])
        assert [info["order"] for info in reply["moveInfos"]] == list(range(len(reply["moveInfos"])))


def test_restrictions_and_overrides(analyst):
    best = analyst.ask()["moveInfos"][0]["move"]
    avoided = analyst.ask(avoidMoves=[{"player": "W", "moves": [best], "untilDepth": 1}])
    assert avoided["moveInfos"] and best not in [info["move"] for info in avoided["moveInfos"]]
    allowed = analyst.ask(allowMoves=[{"player": "w", "moves": ["A1", "J9"], "untilDepth": 3}], analysisPVLen=2)
    assert allowed["moveInfos"]
    assert {move for info in allowed["moveInfos"] for move in info["pv"][::2]} <= {"A1", "J9"}
    assert 0 < analyst.ask(maxVisits=10**9, overrideSettings={"maxTime": 0.05})["rootInfo"]["visits"] < 10**6
    analyst.tell(query(includeColours=True, overrideSettings={"antiMirror": True, "net": "x", "maxTime": 9}))
    *warnings, _ = analyst.until(lambda reply: "rootInfo" in reply)
    assert [warning["field"] for warning in warnings] == ["includeColours", "overrideSettings"]
    assert warnings[1]["warning"].endswith("antiMirror, net")


def test_an_endless_query_starves_none_and_ends_when_told(analyst):
    analyst.tell(query("ponder", **ENDLESS, priority=9), query("game", analyzeTurns=[0, 1, 2, 3, 4, 5]))
    assert {reply["id"] for reply in analyst.finals(6)} == {"game"}
    analyst.until(lambda reply: reply["id"] == "ponder" and reply["isDuringSearch"])
    analyst.tell({"id": "t", "action": "terminate", "terminateId": "ponder"})
    assert analyst.finals(1)[0]["rootInfo"]["visits"] > 30


def test_priority_orders_the_queue_and_waiting_turns_can_be_cancelled(analyst):
    analyst.tell(query("full", **ENDLESS, analyzeTurns=[0, 1, 2]))
    for turn in range(3):
        analyst.until(lambda reply, turn=turn: reply.get("turnNumber") == turn)
    analyst.tell(query("late", analyzeTurns=[0, 1, 2, 3], priorities=[-3, -1, -2, -4]), query("urgent", priority=1))
    assert analyst.finals(1)[0]["id"] == "urgent"
    analyst.tell({"id": "t", "action": "terminate", "terminateId": "late", "turnNumbers": [3]})
    assert analyst.finals(1) == [{"id": "late", "turnNumber": 3, "isDuringSearch": False, "noResults": True}]
    analyst.tell({"id": "t", "action": "terminate", "terminateId": "full", "turnNumbers": [0]})
    order = [(reply["id"], reply["turnNumber"]) for reply in analyst.finals(4)]
    assert order == [("full", 0), ("late", 1), ("late", 2), ("late", 0)]
    analyst.tell({"id": "t", "action": "terminate_all"})
    assert {reply["turnNumber"] for reply in analyst.finals(2)} == {1, 2}


def test_actions_are_echoed(analyst):
    for action, added in (("query_version", "version"), ("query_models", "models"), ("clear_cache", "id")):
        analyst.tell(asked := {"id": action, "action": action, "mine": [1]})
        reply = analyst.until(lambda reply, action=action: reply["id"] == action)[-1]
        assert reply.items() >= asked.items() and reply[added]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("moves", [["B", "E5"], ["W", "E5"]], "Illegal move 1"),
        ("moves", [["B", "Z99"]], "Illegal move 0"),
        ("moves", [["R", "E5"]], "colour"),
        ("moves", [["B", "pass"]] * 10_001, "at most"),
        ("rules", "klingon", "unknown rules"),
        ("rules", {"ko": "never"}, "bad rules"),
        ("boardXSize", 25, "<= 19"),
        ("komi", 6.3, "half"),
        ("maxVisits", 0, ">= 1"),
        ("analyzeTurns", [6], "0 to 5"),
        ("priorities", [1, 2], "as long as"),
        ("initialStones", [["B", "pass"]], "not a stone"),
        ("initialPlayer", "X", "colour"),
        ("allowMoves", [{"player": "W", "moves": ["E5"], "untilDepth": 1}], "no legal move"),
        ("avoidMoves", [{"player": "W", "moves": []}], "untilDepth"),
        ("overrideSettings", {"maxTime": "soon"}, "maxTime"),
        ("action", "dance", "choose from"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_query_is_named_and_the_next_goes_on(analyst, field, value, cause):
    analyst.tell(query("bad", **{field: value}), query("good"))
    bad, good = sorted(analyst.finals(2), key=lambda reply: reply["id"])
    assert (bad["id"], bad["field"], good["rootInfo"]["visits"]) == ("bad", field, 30) and cause in bad["error"]


def test_lines_that_are_no_queries(analyst):
    deep = '{"id":"d","action":"query_version","x":' + "[" * 900 + "]" * 900 + "}"
    analyst.tell("", "hello", "[1]", "{}", '{"id": 1}', deep, '{"a":' + "[" * 100_000, " " * 2_000_000)
    causes = ["JSON", "JSON", "id", "id", "nested", "nested", "at most"]
    for reply, cause in zip(analyst.finals(7), causes, strict=True):
        assert cause in reply["error"] and "id" not in reply
    analyst.tell("\ufeff" + json.dumps(query()) + "\r")
    assert analyst.finals(1)[0]["moveInfos"]


def test_every_damaged_query_gets_exactly_one_answer(analyst):
    rng, odd = random.Random(0), [None, True, -1, 2, 1e300, 10**30, "", "B", "é" * 99, [], [[]], [0], {}, {"a": 1}]
    fields = [*query(), "komi", "initialStones", "initialPlayer", "analyzeTurns", "priority", "overrideSettings"][1:]
    fields += ["whiteHandicapBonus", "avoidMoves", "analysisPVLen", "reportDuringSearchEvery", "rootPolicyTemperature"]
    fields.remove("maxVisits")
    analyst.tell(*(query(str(number), maxVisits=2) | {rng.choice(fields): rng.choice(odd)} for number in range(400)))
    replies = analyst.finals(400)
    assert sorted(int(reply["id"]) for reply in replies) == list(range(400))
    assert all("rootInfo" in reply or reply["field"] for reply in replies)


def test_queries_share_batches_and_a_failure_ends_only_its_own(tiny_net, monkeypatch):
    settings, rows, outbox = Settings(net=str(tiny_net), threads=1), [], Outbox(None)
    evaluator = open_go(settings).engine.evaluator
    evaluate = evaluator.runner.run

    def fail_first(outputs, feed, stop=None):
        rows.append(len(feed["InputGlobal"]))
        if len(rows) == 1:
            raise DeviceError("the device has gone")
        return evaluate(outputs, feed, stop)

    monkeypatch.setattr(evaluator.runner, "run", fail_first)
    monkeypatch.setattr(schedule, "MOST_WAITING", 12)
    plan = schedule.Schedule(evaluator, settings, outbox)
    for name in "ab":
        plan.submit(read_query(query(name, analyzeTurns=list(range(6)), komi=len(name) + ord(name)), settings))
    with pytest.raises(InputError, match="12 positions"):
        plan.submit(read_query(query(), settings))
    _in_background(plan.run)
    assert plan.is_idle(300)
    assert [isinstance(reply, dict) for reply in outbox._queue.queue] == [True] * 8 + [False] * 4
    assert rows[0] == 8 and max(rows[1:]) == 4


@pytest.mark.parametrize("net", ["none", "default"])
def test_open_queries_are_finished_when_input_ends(net):
    ended = run("analysis", "--net", net, input=json.dumps(query(analyzeTurns=[0, 1], includePolicy=True)))
    assert ended.returncode == 0 and [len(json.loads(line)["policy"]) for line in ended.stdout.splitlines()] == [82, 82]
    assert run("analysis", "--net", net, "-quit-without-waiting", input=json.dumps(query(**ENDLESS))).returncode == 0


def test_gtp_takes_katagos_launch_options(tiny_net, tmp_path):
    (tmp_path / "base.cfg").write_text(CONFIG)
    (config := tmp_path / "gtp 配置.cfg").write_text(
        "@include base.cfg\nallowResignation = false\nresignThreshold = -0.9"
    )
    launch = ["gtp", "-model", tiny_net, "-config", config, "-override-config", "homeDataDir=a,b,maxTime=2"]
    with Gtp(*launch, log=subprocess.PIPE) as engine:
        found = json.loads(engine.ask("kata-get-params"))
        assert (found["visits"], found["seconds"], found["resign_below"], found["net"]) == (33, 2, 0, str(tiny_net))
        assert parse_rules(found["rules"]) == parse_rules("japanese").changed({"ko": "positional"})
        assert engine.ask("name").startswith("KataGo")
        assert engine.process.stderr.readline().endswith("ignored: nnRandomize, homeDataDir\n")


def test_a_config_as_people_save_it_or_get_it_wrong(tmp_path):
    def read(text):
        (path := tmp_path / "a.cfg").write_bytes(text.encode())
        return read_launch([str(path)], []).changes

    assert read(CONFIG) == read("\ufeff" + CONFIG.replace("\n", "\r\n")) == read(CONFIG.upper())
    assert read_launch([], ["maxVisits=5", "maxVisits="]).changes == {}
    faults = {"\nmaxVisits 3": "line 2", "maxVisits =": "line 1", "maxVisits = many": "maxVisits"}
    for text, cause in (faults | {"@include a.cfg": "at most"}).items():
        with pytest.raises(InputError, match=cause):
            read(text)
    failed = run("analysis", "-model", tmp_path / "missing.bin.gz", input="")
    assert (failed.returncode, failed.stdout) == (1, "") and "error: net" in failed.stderr


@pytest.mark.parametrize("rules", ["chinese", "japanese", "tromp-taylor"])
@pytest.mark.parametrize("moves", [GAME, [*GAME, ["W", "pass"], ["B", "pass"]], [["B", "pass"], ["W", "pass"]] * 3])
def test_every_reply_has_a_move(analyst, rules, moves):
    hurried = analyst.ask(moves=moves, rules=rules, maxVisits=500, overrideSettings={"maxTime": 1e-9})
    assert hurried["moveInfos"][0]["visits"] >= 1
    glance = analyst.ask(moves=moves, rules=rules, maxVisits=1, includePolicy=True, includeMovesOwnership=True)
    (info,) = glance["moveInfos"]
    assert info["prior"] == pytest.approx(max(glance["policy"])) and len(info["ownership"]) == 81
    assert info["winrate"] == glance["rootInfo"]["winrate"]
