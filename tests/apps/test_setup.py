"""`xianshou setup`, with a server on this machine standing in for KataGo's sites."""

import io
import re
import shlex
import subprocess
import tomllib

import pytest

from apps.command_line import _parser
from apps.setup import run as steps
from apps.setup.clients import instructions
from apps.setup.config import write_net
from apps.setup.machine import Speed
from apps.setup.strength import RATINGS, expected_speeds, strongest
from configs import load_settings
from engine.errors import NetError
from engine.folders import cache_folder, user_config
from main import COMMANDS
from nets.catalogue import CATALOGUE
from nets.files import find_net, sha256_of
from tests.conftest import run
from tests.net_site import PIECE, no_server, serving

MINE = '# 我的设置\nthreads = 1  # it is a laptop\n\n[Go]\n# the club\nrules = "japanese"\n\n[xiangqi]\nbook = false\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "cache").symlink_to(cache_folder())
    monkeypatch.setenv("XIANSHOU_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path


@pytest.fixture
def site(tiny_net, monkeypatch):
    """A site on which every rated net is the tiny one."""
    for name in RATINGS:
        monkeypatch.setitem(CATALOGUE, name, CATALOGUE[name]._replace(sha256=sha256_of(tiny_net)))
    with serving({f"{CATALOGUE[name].name}.bin.gz": tiny_net.read_bytes() for name in RATINGS}) as server:
        yield server


@pytest.fixture
def speeds():
    return {None: 4000, "b6c96": 800, "b10c128": 400, "b10c384": 25}


@pytest.fixture
def setup(speeds, monkeypatch, capsys):
    """The command in this process, with given speeds in place of compiling and measuring. It returns its output."""

    def measure(settings):
        return Speed(str(settings.net and find_net(settings.net)), speeds.get(settings.net, 1))

    def command(address, *words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        arguments = _parser(COMMANDS).parse_args(["setup", "--from", address, *words])
        arguments.run(arguments)
        return capsys.readouterr().out

    monkeypatch.setattr(steps, "compile_games", lambda _: None)
    monkeypatch.setattr(steps, "measure", measure)
    for module in ("run", "command"):
        monkeypatch.setattr(f"apps.setup.{module}.start_logs", lambda _: None)
    return command


def go_net():
    return load_settings()["go"].net


@pytest.mark.parametrize(
    ("built_in_speed", "best"), [(20_000, "b10c384"), (1950, "b10c384"), (500, "b10c128"), (40, "b6c96"), (10, None)]
)
def test_a_slower_machine_gets_a_smaller_net(built_in_speed, best):
    assert strongest(expected_speeds(built_in_speed)) == best


def test_speed_can_outweigh_a_rating():
    assert strongest({"b6c96": 10_000, "b10c128": 20}) == "b6c96"


def test_it_asks_first_and_only_once(setup, site):
    said = setup(f"{site.address}/whole", typed="what\n\n")
    assert re.search(r"b10c384 is 38\.2 MB, under .*licence.*\nDownload it\?", said)
    assert go_net() == "b10c384" and load_settings()["xiangqi"].net is None
    config = user_config().read_bytes()
    assert "Download" not in setup(f"{site.address}/whole")
    assert len(site.requests) == 1 and user_config().read_bytes() == config


@pytest.mark.parametrize("typed", ["No\ny\ny\n", ""])
def test_without_consent_nothing_is_downloaded(setup, site, typed):
    assert "Go works, with the small built-in net" in setup(f"{site.address}/whole", typed=typed)
    assert not site.requests and not user_config().exists()


def test_a_net_that_is_slower_than_expected_gives_way(setup, site, speeds):
    speeds["b10c384"] = 4
    assert "Download it" not in setup(f"{site.address}/whole", "--yes")
    assert go_net() == "b10c128" and len(site.requests) == 2


def test_a_cut_download_is_resumed_by_the_next_setup(setup, site):
    assert "stopped after 999" in setup(f"{site.address}/cut", "--yes") and go_net() is None
    site.requests.clear()
    setup(f"{site.address}/whole", "--yes")
    assert go_net() == "b10c384" and site.requests == [(f"{CATALOGUE['b10c384'].name}.bin.gz", PIECE)]


def test_a_corrupt_download_is_never_used(setup, site, home):
    said = setup(f"{site.address}/damaged", "--yes")
    assert said.count("its checksum is") == 3 and "Go works" in said
    assert go_net() is None and not list((home / "nets").rglob("*.gz"))


def test_setup_revises_its_own_choice(setup, site, home):
    user_config().write_text(MINE, encoding="utf-8")
    data = site.files.pop(name := f"{CATALOGUE['b10c384'].name}.bin.gz")
    assert "404" in setup(f"{site.address}/whole", "--yes") and go_net() == "b10c128"
    site.files[name] = data
    setup(f"{site.address}/whole", "--yes")
    assert go_net() == "b10c384" and "b10c128" not in user_config().read_text(encoding="utf-8")
    for path in (home / "nets").glob("*.gz"):
        path.unlink()
    assert "Go works" in setup(f"{site.address}/gone", "--yes") and go_net() is None


def test_the_users_own_choice_stays_until_another_is_named(setup, site, tiny_net, monkeypatch):
    setup(f"{site.address}/whole", "--yes")
    user_config().write_text(mine := user_config().read_text().replace('net = "b10c384"', 'net = "b6c96"'))
    assert "is kept" in setup(f"{site.address}/whole", "--yes")
    assert user_config().read_text() == mine and find_net("b6c96")
    with pytest.raises(NetError, match="no such file"):
        setup(f"{site.address}/whole", "--net", "absent.bin.gz")
    assert user_config().read_text() == mine
    monkeypatch.chdir(tiny_net.parent)
    setup(f"{site.address}/whole", "--net", tiny_net.name)
    assert go_net() == str(tiny_net) and 'was "b6c96"' in user_config().read_text()
    assert "is kept" in setup(f"{site.address}/whole", "--yes") and go_net() == str(tiny_net)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        MINE,
        MINE.replace("\n", "\r\n"),
        "threads = 2\ngo.komi = 6.5  # dotted\nlag = 1\n",
        "go.komi = 6.5\nlag = 1\ngo.chat = true\n[xiangqi]\nlag = 2",
        "go = { komi = 6.5 }  # inline\n",
        '[go]\n  "NET" = "old"   # my net\nkomi = 6.5\n',
        '[go]\nkomi = 6.5\n[GO]\nnet = "old"\n',
        'net = "none"\n[xiangqi]\nnet = "px0.onnx" # [go]\n',
    ],
)
def test_a_config_loses_nothing(home, text):
    user_config().write_bytes(text.encode())
    before = load_settings()
    assert write_net("new", is_automatic=True) is None
    assert load_settings() == before | {"go": before["go"].changed({"net": "new"})}
    written = user_config().read_bytes().decode()
    assert all(comment in written for comment in re.findall("#.*", text))
    assert ('"old"' in written) == ('"old"' in text)
    assert written.count("\r\n") == (written.count("\n") if "\r\n" in text else 0)
    if "go =" not in text and "old" not in text:
        assert [line for line in written.splitlines() if line and line in text.splitlines()] == [
            line for line in text.splitlines() if line
        ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_config_in_another_encoding_is_copied_first(encoding):
    user_config().write_bytes(stored := MINE.encode(encoding))
    assert write_net("new", is_automatic=False).read_bytes() == stored
    assert tomllib.loads(user_config().read_text(encoding="utf-8"))["Go"] == {"rules": "japanese", "net": "new"}


@pytest.mark.parametrize("program", ["/my games/xianshou", "/it's/$HOME/先手/xianshou"])
def test_a_path_stays_one_word(program):
    fields = dict(re.findall(r"  (\w+) +[^:]*: +(.*)", instructions([program])))
    assert fields["KaTrain"] == fields["Sabaki"] == program
    assert shlex.split(fields["GoGui"]) == [program, "gtp"]
    adapter = shlex.split(fields["XBoard"])[-1]  # the shell, XBoard and the adapter each split a command
    assert shlex.split(shlex.split(adapter)[-1]) == [program]


def pasted_move(said):
    """The log of the line for GoGui, when it is asked for a move."""
    command = [*shlex.split(re.search(r"GoGui .*?: +(.*)", said)[1]), "--visits", "2"]
    done = subprocess.run(command, input="genmove b\n", capture_output=True, text=True, cwd="/")
    assert done.stdout.startswith("= ")
    return done.stderr


def test_with_no_server_the_engine_still_works():
    with no_server() as address:
        done = run("--threads", 1, "setup", "--yes", "--from", address)
    assert done.returncode == 0 and "refused" in done.stdout and "Go works" in done.stdout
    assert "built-in net" in pasted_move(done.stdout) and not user_config().exists()
    assert run("play", "go", "--size", 5, input="").stderr.count("xianshou setup") == 1


def test_a_real_net_is_fetched_measured_and_used(b6):
    user_config().write_text(MINE, encoding="utf-8")
    with serving({b6.name: b6.read_bytes()}) as site:
        done = run("setup", "--from", f"{site.address}/cut-once", input="y\n" * 3)
    assert done.returncode == 0 and re.search(rf"{b6.name} on the CPU makes [\d,]+ visits", done.stdout)
    assert b6.name in pasted_move(done.stdout)
    assert "xianshou setup" not in run("play", "go", "--size", 5, input="").stderr
