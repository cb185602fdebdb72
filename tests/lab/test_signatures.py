"""The signatures that `xianshou bench GAME --net none --seed 1` prints. A change to the search must update them."""

import platform

import pytest

from engine.settings import Settings
from lab.bench.go import bench_games
from lab.bench.measure import profile
from lab.bench.xiangqi import bench_positions
from nets.go.loader import open_go
from nets.xiangqi.loader import open_xiangqi

pytestmark = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="another libm may round otherwise"
)
SETTINGS = Settings(net="none", seed=1, threads=1)


def test_go():
    positions = [game.position() for game in bench_games()]
    assert profile(open_go(SETTINGS).engine, positions, 300)["signature"] == "a3ce5b120fb7"


def test_xiangqi():
    assert profile(open_xiangqi(SETTINGS), bench_positions(), 5000)["signature"] == "06f7fa24c4a7"
