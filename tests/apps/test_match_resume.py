"""A stored match goes on only with the inputs that it was made from, and with any that change no game."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from apps import first_release
from apps.games import game_class
from apps.match.folder import Folder
from apps.match.plan import read_plan
from apps.match.run import run_match
from apps.provenance import resolved
from engine.errors import XianshouError
from engine.search.search import Limits
from engine.settings import Settings
from nets.files import built_in, sha256_of
from tests.conftest import FIRST_XIANGQI_NET

DATA = Path(__file__).parents[1] / "data"
QUICK = {"fast": True, "visits": 4, "max_moves": 8, "games": 2, "threads": 1, "seed": 1, "opening_moves": 0}
OTHER = {"fast": False, "visits": None, "seconds": 60, "size": 5}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(*engine, game="xiangqi", **flags):
    return read_plan(game, {game: Settings()}, QUICK | flags, [[], engine])


def play(*engine, **flags):
    """The number of games that the match has afterwards."""
    return len(run_match(plan(*engine, **flags)).results)


def folders():
    return [path.name for path in Path().glob("*/")]


def alter(path):
    """Another file, which works as the first did: to ONNX this is an empty description."""
    Path(path).write_bytes(Path(path).read_bytes() + b"\x32\x00")


def edit_heading(change):
    heading = json.loads((path := Path("out/match.json")).read_text())
    change(heading)
    path.write_text(json.dumps(heading))


@pytest.mark.parametrize("out", [{}, {"out": "out"}])
def test_a_net_may_move_but_not_change(out):
    shutil.copy(built_in("xiangqi"), "x.onnx")
    alter("x.onnx")
    play("net=x.onnx", **out)
    shutil.copy("x.onnx", "y.onnx")
    alter("x.onnx")
    for games in (2, 4):
        with pytest.raises(XianshouError, match=r"differs in: engines 2 settings net \(.*x\.onnx is not the file"):
            play("net=x.onnx", games=games, **out)
    assert play("net=y.onnx", games=4, **out) == 4 and len(folders()) == 1


def test_another_built_in_net_is_refused(monkeypatch):
    play()
    alter(newer := shutil.copy(built_in("xiangqi"), "newer.onnx"))
    monkeypatch.setattr("apps.provenance.built_in", lambda _: Path(newer))
    with pytest.raises(XianshouError, match="the built-in one is not the file that it began with"):
        play(games=4)


def test_a_match_goes_on_with_the_built_in_net_of_the_first_release(monkeypatch):
    first = FIRST_XIANGQI_NET
    assert sha256_of(first) == first_release.BUILT_IN["xiangqi"]
    with monkeypatch.context() as patch:
        patch.setattr("apps.provenance.built_in", lambda _: first)
        play(out="out")
    for games in (2, 4):
        assert play(out="out", games=games) == games
        assert {engine.settings.net for engine in Folder(plan(out="out"), []).plan.engines} == {str(first)}


def test_a_net_that_changes_during_a_match_stops_it(monkeypatch):
    shutil.copy(built_in("xiangqi"), "x.onnx")
    add = Folder.add
    monkeypatch.setattr(Folder, "add", lambda *given: (add(*given), alter("x.onnx")))
    with pytest.raises(XianshouError, match=r"x\.onnx has changed during the run"):
        play("net=x.onnx", out="out")
    assert len(Path("out/results.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize("out", [{}, {"out": "out"}])
def test_openings_are_known_by_their_moves(out):
    Path("a.txt").write_text("h2e2\nb2e2\n")
    play(openings="a.txt", **out)
    Path("a.txt").write_text("h2e2\nc3c4\n")
    with pytest.raises(XianshouError, match=r"differs in: openings \(.*a\.txt"):
        play(openings="a.txt", games=4, **out)
    Path("b.txt").write_bytes("\ufeff# mine\r\nH2E2\r\n\r\nb2e2".encode())
    assert play(openings="b.txt", games=4, opening_moves=3, **out) == 4 and len(folders()) == 1


def test_what_changes_no_game_keeps_the_folder():
    play()
    idle = {"threads": 2, "log_level": "error", "cache_mb": 9, "tree_mb": 99, "lag": 1, "grace": 3, "timeout": 9}
    idle |= {"komi": 3, "size": 7, "kind": "gauntlet", "backup": "tuned", "resign_below": 0}
    assert play("name=other", games=4, **idle) == 4 and len(folders()) == 1
    assert play(exploration=2) == 2 and len(folders()) == 2


def test_threads_count_outside_the_fast_mode():
    with Folder(plan(out="out", **OTHER), []).held():
        pass
    refused = pytest.raises(XianshouError, match=r"engines 2 settings threads \(was 1, now 2\)")
    with refused, Folder(plan("threads=2", out="out", **OTHER), []).held():
        pass


def test_a_match_keeps_a_default_that_has_since_changed():
    play(out="out")

    def begun_at_2(heading):
        heading["defaults"]["exploration"] = 2.0
        heading["terms"] |= {name: 2.0 for name in heading["terms"] if name.endswith("exploration")}

    edit_heading(begun_at_2)
    for games in (4, 6):
        assert play(out="out", games=games) == games
        assert [engine.settings.exploration for engine in Folder(plan(out="out"), []).plan.engines] == [2, 2]
    with pytest.raises(XianshouError, match=r"exploration \(was 2.0, now 3.0\)"):
        play(out="out", exploration=3)


def test_a_setting_that_was_given_is_not_taken_for_an_old_default():
    play(out="out", exploration=2)
    with pytest.raises(XianshouError, match=r"exploration \(was 2.0, now 1.0\)"):
        play(out="out")


def test_a_later_setting_stops_no_match_at_its_default():
    play(out="out")

    def without_volatility(heading):
        del heading["defaults"]["volatility"]
        heading["terms"] = {name: value for name, value in heading["terms"].items() if "volatility" not in name}

    edit_heading(without_volatility)
    with pytest.raises(XianshouError, match="volatility"):
        play(out="out", volatility=0.1)
    assert play(out="out", games=4) == 4


def test_a_match_from_before_the_choice_of_rules_keeps_the_computer_rule():
    play(out="out")

    def without_the_rule(heading):
        del heading["defaults"]["repetition_rule"]
        heading["terms"] = {name: value for name, value in heading["terms"].items() if "repetition" not in name}

    edit_heading(without_the_rule)
    with pytest.raises(XianshouError, match=r"repetition_rule \(was computer, now chinese\)"):
        play(out="out", repetition_rule="chinese")
    for games in (4, 6):
        assert play(out="out", games=games) == games
        kept = Folder(plan(out="out"), []).plan
        assert {holder.settings.repetition_rule for holder in (kept, *kept.engines)} == {"computer"}


def test_another_programs_files_count_but_not_its_log():
    Path("weights").write_text("1")
    shutil.copy(Path(__file__).parents[1] / "faulty_engine.py", "engine.py")
    words = f'command="{sys.executable}" engine.py resign --model=weights pids'  # it appends to `pids`
    Path("pids").touch()

    def resumed(games):
        both = read_plan("go", {"go": Settings()}, QUICK | OTHER | {"games": games}, [[words]] * 2)
        return len(run_match(both).results)

    assert [resumed(2), resumed(4)] == [2, 4] and len(folders()) == 1
    Path("weights").write_text("2")
    with pytest.raises(XianshouError, match="--model=weights is not the file that it began with"):
        resumed(6)


def test_a_stored_match_of_format_2_is_found_and_goes_on():
    shutil.copytree(DATA / "match-2", stored := Path("match-9c35769a"))
    heading = json.loads((stored / "match.json").read_text())
    heading["terms"]["openings"] = str(Path("two.txt").resolve())
    (stored / "match.json").write_text(json.dumps(heading))
    before = (stored / "results.jsonl").read_text()
    flags = {"game": "go", "size": 5, "visits": 20, "net": "none", "max_moves": 6, "openings": "two.txt", "games": 4}
    Path("two.txt").write_text("C3 C2\nB2 C3\n")
    with pytest.raises(XianshouError, match="differs in: openings"):
        play("backup=mean", **flags)
    Path("two.txt").write_text("C3 C4\nB2 C3\n")
    assert play("backup=mean", threads=2, **flags) == 4 and folders() == [stored.name]
    assert (stored / "results.jsonl").read_text().startswith(before)
    heading = json.loads((stored / "match.json").read_text())
    assert heading["format"] == 4 and "openings" in heading["digests"]


def test_a_stored_match_of_format_3_goes_on_without_adjudicated_draws():
    def as_format_3(heading):
        heading["format"] = 3
        del heading["terms"]["draw_margin"], heading["terms"]["draw_turns"]

    play(out="out")
    edit_heading(as_format_3)
    results = [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]
    assert [len(result.pop("winrates")) for result in results] == [8, 8]
    Path("out/results.jsonl").write_text("".join(f"{json.dumps(result)}\n" for result in results))
    with pytest.raises(XianshouError, match="differs in: draw_margin"):
        play(out="out", draw_margin=0.1)
    assert play(out="out", games=4) == 4


@pytest.mark.parametrize("game", ["go", "xiangqi"])
def test_the_first_releases_defaults_are_still_settings(game):
    defaults = first_release.defaults_of(game)
    assert defaults.items() <= resolved(first_release.settings_of({}, defaults), game).items()


def test_a_folder_of_other_files_is_left_as_it_was():
    Path("out").mkdir()
    Path("out/openings.txt").write_text("mine")
    with pytest.raises(XianshouError, match="holds other files"):
        play(out="out")
    assert [path.name for path in Path("out").iterdir()] == ["openings.txt"]


@pytest.mark.parametrize(("net", "rule"), [(None, "tuned_go"), ("none", "tempered")])
def test_the_stored_backup_rule_is_the_one_that_the_search_uses(net, rule):
    settings, kind = Settings(net=net, threads=1, tree_mb=1), game_class("go")
    engine = kind.open_engine(settings)
    engine.think(kind.new(settings, "5").position(), Limits(2))
    assert resolved(settings, "go")["backup"] == engine.tree.parameters.backup == rule
