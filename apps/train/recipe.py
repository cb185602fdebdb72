"""What a training run is, from a TOML file and flags. docs/developers/training.md describes each key."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from apps.cluster import ClusterAddress
from apps.games import game_class
from apps.match.plan import Elo
from apps.tables import absolute, build, command_words, game_in, keyed
from configs import GAMES, read_toml
from engine.errors import InputError
from engine.settings import Flag, OneLine, Settings
from nets.files import built_in, find_net

FORMAT = 1  # of recipe files
STAGES = ("label", "fit", "gate")
LEAST_TREE_VISITS = 40  # of a node that `trees` makes a row of
DECAY = 0.05  # of all weights, and of a Xiangqi net's board table unless a recipe says otherwise
Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=2, le=19)]
WindowSize = Annotated[int, Meta(ge=1, le=2**20)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """A training run's data, net, fit and gate."""

    game: Literal["go", "xiangqi"]  # those that have a net to train
    settings: Settings  # of the search in self-play and at the gate; its net is the one to beat
    out: Annotated[str, Flag("FOLDER", "for shards, the checkpoint and the net; a run that is there is resumed")]
    until: Annotated[Literal["label", "fit", "gate"], Flag("STAGE", "the last one to run")] = "gate"
    cluster: ClusterAddress = None

    records: Annotated[tuple[str, ...], Flag("PATH", "files or folders of games", nargs="+")] = ()
    imitate: Annotated[Count | None, Flag("N", "learn the moves and results of only so many records")] = None
    sizes: Annotated[tuple[Size | Literal["any"], ...], Flag("N,N,any", "of the boards in new games")] = (9, 19, "any")
    teacher: Annotated[str | None, Flag("NET", "label positions with this net")] = None
    teacher_command: Annotated[tuple[OneLine, ...], Flag("COMMAND", "or with this Xiangqi engine")] = ()
    protocol: Annotated[Literal["uci", "ucci"], Flag("NAME", "of that engine")] = "uci"
    setup: tuple[OneLine, ...] = ()
    depth: Annotated[int, Meta(ge=1, le=30), Flag("N", "of its searches")] = 5
    teacher_lines: Annotated[int, Meta(ge=1, le=12)] = 1
    centipawns: Annotated[float, Meta(ge=1, le=1e5)] | None = None  # None has the teacher's scale measured
    positions: Annotated[Count, Flag("N", "for the teacher to label")] = 100_000
    weak_games: Annotated[Share, Flag("SHARE", "of a teacher's new games, in which both sides often slip")] = 0.0
    problems: Annotated[int, Meta(ge=0, le=100), Flag("N", "of life and death after each teacher's game; for Go")] = 0
    self_play: Annotated[Count, Flag("N", "positions from games of --net against itself, at --visits")] = 0
    trees: Annotated[Count, Flag("N", "positions from inside its searches, ten times as fast; for Xiangqi")] = 0
    td_lambda: Annotated[Share, Flag("SHARE", "how far their values look ahead, from 0 to 1")] = 0.8
    stride: Annotated[int, Meta(ge=0, le=100), Flag("N", "plies that trees skips between searches")] = 0
    data: Annotated[tuple[str, ...], Flag("FOLDER", "other runs, whose shards are used too", nargs="+")] = ()

    start: Annotated[str | None, Flag("NET", "begin with the weights of a net that this command made")] = None
    blocks: Annotated[int, Meta(ge=1, le=60), Flag("N", "the depth of a new net")] | None = None
    channels: (
        Annotated[int, Meta(ge=8, le=1024), Flag("N", "its width; a Xiangqi start net is widened to it")] | None
    ) = None
    steps: Annotated[int, Meta(ge=1, le=10**8), Flag("N", "of fitting")] = 5000
    rows: Annotated[int, Meta(ge=1, le=65_536), Flag("N", "positions in a step")] | None = None
    rate: Annotated[float, Meta(gt=0, le=100), Flag("FACTOR", "on the learning rate")] = 1.0
    decay: Annotated[float, Meta(ge=0, le=20), Flag("FACTOR", "a Xiangqi board table's weight decay")] = DECAY
    resample: Annotated[Share, Flag("SHARE", "of the positions, drawn by the policy's distance from its target")] = 0.0
    window_mb: Annotated[WindowSize, Flag("MB", "of positions that are in memory at a time")] = 512
    credit: Annotated[str, Meta(max_length=2000), Flag("TEXT", "for the data and the teacher, kept in the net")] = ""

    games: Annotated[int, Meta(ge=2, le=1_000_000, multiple_of=2), Flag("N", "the most against --net at the gate")] = (
        200
    )
    sprt: Annotated[tuple[Elo, Elo], Flag("ELO0,ELO1", "the gains that the gate's test tells apart")] = (0, 30)
    size: Annotated[Size, Flag("N", "of the Go board there")] = 9

    @property
    def seed(self) -> int:
        return self.settings.seed or 0

    @property
    def has_teacher(self) -> bool:
        return bool(self.teacher or self.teacher_command)

    def reaches(self, stage: str) -> bool:
        return STAGES.index(stage) <= STAGES.index(self.until)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _located(table: dict[str, object], folder: Path) -> dict[str, object]:
    """The table with its paths made absolute, from `folder`."""
    for key, value in table.items():
        if key in ("records", "data"):
            table[key] = [absolute(path, folder) for path in _listed(value)]
        elif key == "out":
            table[key] = absolute(value, folder)
        elif key in ("teacher", "start") and isinstance(value, str) and value.lower() != "default":
            table[key] = str(find_net(str(absolute(value, folder)) if (folder / value).is_file() else value).resolve())
    return table


def _recipe(table: dict[str, object], settings: Mapping[str, Settings], folder: Path) -> Recipe:
    game = game_in(table, FORMAT)
    table.setdefault("out", str(Path(f"train-{game}").resolve()))
    if isinstance(command := table.get("teacher_command"), str):
        table["teacher_command"] = command_words(command)
    if isinstance(setup := table.get("setup"), str):
        table["setup"] = [line.strip() for line in setup.split(";") if line.strip()]
    elif "setup" in table:
        table["setup"] = _listed(setup)
    if isinstance(sizes := table.get("sizes"), str | int | list):
        words = str(sizes).replace(",", " ").split() if isinstance(sizes, str | int) else map(str, sizes)
        table["sizes"] = [int(word) if word.isdecimal() and len(word) < 9 else word.lower() for word in words]
    if isinstance(bounds := table.get("sprt"), str):
        table["sprt"] = bounds.replace(",", " ").split()
    if isinstance(until := table.get("until"), str):
        table["until"] = until.lower()
    table |= {key: str(built_in(game)) for key in ("teacher", "start") if str(table.get(key)).lower() == "default"}
    recipe = build(Recipe, table, settings[game], folder)
    if recipe.teacher and recipe.teacher_command:
        raise InputError("give it a teacher or a teacher_command, not both")
    if recipe.teacher_command and recipe.protocol not in game_class(game).protocols:
        raise InputError("a teacher_command is a UCI or UCCI engine, for Xiangqi; Go's teacher is a net")
    if recipe.trees and game != "xiangqi":
        raise InputError("trees is for Xiangqi; Go has self_play")
    if recipe.problems and game != "go":
        raise InputError("problems is for Go")
    if recipe.trees and (recipe.settings.visits or LEAST_TREE_VISITS) < LEAST_TREE_VISITS:
        raise InputError(f"trees needs {LEAST_TREE_VISITS} visits or more")
    if recipe.start and (recipe.blocks or (recipe.channels and game != "xiangqi")):
        raise InputError("the blocks and channels are those of the start net")
    if recipe.sprt[0] >= recipe.sprt[1]:
        raise InputError("sprt takes two Elo differences with the lower first")
    if not recipe.sizes:
        raise InputError("sizes is empty")
    if not (recipe.records or recipe.has_teacher or recipe.self_play or recipe.trees or recipe.data):
        raise InputError("there is nothing to learn from: give it records, a teacher, self_play, trees or data")
    return recipe


def read_recipe(
    source: str, settings: Mapping[str, Settings], flags: Mapping[str, object], pinned: Collection[str] = ()
) -> Recipe:
    """The recipe for a game, or in a file. `flags` and the `pinned` settings override a file's."""
    flags = _located(keyed(flags), Path())
    if source.lower() in GAMES:
        return _recipe({"game": source.lower()} | flags, settings, Path())
    try:
        table = {key: value for key, value in keyed(read_toml(Path(source))).items() if key not in {*pinned, *flags}}
        return _recipe(_located(table, Path(source).parent) | flags, settings, Path(source).parent)
    except InputError as error:
        raise InputError(f"recipe {source}: {error}") from None
