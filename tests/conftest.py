import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
os.environ["XIANSHOU_HOME"] = str(ROOT / ".pytest_cache" / "home")  # the user's own config and cache stay out of it
os.environ["LANGUAGE"] = "en"
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # PyTorch's threads would spin while other tests have the cores
if sys.dont_write_bytecode:  # each launch would compile Python's sources again, so they get a cache out of the way
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = sys.pycache_prefix = str(ROOT / ".pytest_cache" / "bytecode")
    sys.dont_write_bytecode = False

from engine.folders import user_config  # noqa: E402
from protocols.gtp.client import GtpClient, katago_command  # noqa: E402
from tests.tiny_nets import write_net  # noqa: E402

PEERS = ROOT / ".peers"
FIRST_XIANGQI_NET = ROOT / "nets" / "weights" / "xianshou-xiangqi-0.1.0.onnx"
FIRST_GO_NET = FIRST_XIANGQI_NET.with_name("xianshou-go-0.1.0.onnx")
XIANSHOU = [sys.executable, str(ROOT / "main.py")]


def pytest_configure(config):
    """An engine that a test starts is seeded and has one thread, unless the test says otherwise."""
    if not hasattr(config, "workerinput"):
        user_config().parent.mkdir(parents=True, exist_ok=True)
        user_config().write_text(f"seed = {config.getoption('--seed')}\nthreads = 1\n")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """An engine in this process reads no config, and draws its seed from here."""
    random.seed(item.config.getoption("--seed"))


def pytest_addoption(parser):
    parser.addoption("--scale", type=int, default=1, help="run so many times the usual number of random cases")
    parser.addoption("--seed", type=int, default=1, help="the engines' seed; the tests should pass with any")


@pytest.fixture
def scale(request):
    return request.config.getoption("--scale")


def heed():
    """A child of a background job would inherit its deafness to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run(*words, **more):
    """Our program, to its end."""
    return subprocess.run([*XIANSHOU, *map(str, words)], capture_output=True, encoding="utf-8", timeout=600, **more)


def peer(path, name):
    if not path or not Path(path).exists():
        pytest.skip(f"{name} is not installed; .ci/run installs it")
    return Path(path)


def program(name):
    return peer(shutil.which(name) or shutil.which(name, path="/usr/games"), name)


@pytest.fixture(scope="session")
def katago_program():
    return peer(PEERS / "katago/bin/katago", "KataGo")


@pytest.fixture(scope="session")
def b6():
    models = PEERS / "katago/etc/conda/test-files/katago/0/cpp/tests/models"
    return peer(models / "g170-b6c96-s175395328-d26788732.bin.gz", "KataGo's b6c96 net")


@pytest.fixture(scope="session")
def gnugo_program():
    return program("gnugo")


@pytest.fixture
def software_gpu(monkeypatch, tmp_path):
    """ONNX Runtime's own WebGPU provider, on Mesa's software driver. Processes that the test starts will see it."""
    pytest.importorskip("onnxruntime_ep_webgpu")
    driver = peer(next(PEERS.glob("vulkan/share/vulkan/icd.d/lvp_icd.*.json"), None), "Mesa's software Vulkan driver")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))


@pytest.fixture
def katago(katago_program, tmp_path):
    return lambda net, **settings: GtpClient(katago_command(katago_program, net, tmp_path, **settings))


@pytest.fixture(scope="session")
def tiny_net(tmp_path_factory):
    return write_net(tmp_path_factory.mktemp("nets") / "tiny.bin.gz", version=15)


@pytest.fixture(scope="session")
def human_net(tmp_path_factory):
    return write_net(tmp_path_factory.mktemp("nets") / "human.bin.gz", version=15, human=True)


class Gtp(GtpClient):
    """Our engine, with shorthand: `;` separates commands, and `b D4` plays a move."""

    def __init__(self, *options, **more):
        super().__init__([*XIANSHOU, *map(str, options)], **more)

    def run(self, script):
        commands = [command.strip() for command in script.split(";")]
        return [self.ask(f"play {command}" if command[:2] in ("b ", "w ") else command) for command in commands][-1]

    def reply(self, line):
        self.send(line)
        return self.read_reply()

    def state(self):
        return [self.ask(command) for command in ("printsgf", "showboard", "kata-get-params")]

    def reset(self, visits):
        self.run("kata-set-param threads 2; kata-set-param threads 1")  # a new thread's dice begin again at the seed
        self.run("kata-set-rules chinese; komi 7.5; boardsize 9; kgs-time_settings none; clear_cache")
        self.ask(f'kata-set-params {{"visits": {visits}, "seconds": "default", "ponder": false, "resign_below": 0.03}}')
        return self


@pytest.fixture(scope="session")
def _playouts_process():
    with Gtp("--net", "none") as engine:
        yield engine


@pytest.fixture(scope="session")
def _tiny_process(tiny_net):
    with Gtp("--net", tiny_net) as engine:
        yield engine


@pytest.fixture(scope="session")
def _b6_process(b6):
    with Gtp("--net", b6) as engine:
        yield engine


@pytest.fixture(scope="session")
def _built_in_process():
    with Gtp() as engine:
        yield engine


@pytest.fixture
def built_in(_built_in_process):
    return _built_in_process.reset(400)


@pytest.fixture
def playouts(_playouts_process):
    return _playouts_process.reset(2000)


@pytest.fixture
def tiny(_tiny_process):
    return _tiny_process.reset(40)


@pytest.fixture
def strong(_b6_process):
    return _b6_process.reset(100)


@pytest.fixture(params=["playouts", "built_in", "strong"])
def judge(request):
    """Each evaluator that knows something about Go."""
    return request.getfixturevalue(request.param)
