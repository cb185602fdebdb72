"""Making one shard: positions from records, a teacher's games, self-play or search trees, each with its target."""

import hashlib
import random
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice, takewhile
from typing import NamedTuple

import numpy as np

from apps.games.game import RecordedGame
from apps.train import archive
from apps.train.labelled_games import LABELLINGS, Row
from apps.train.recipe import Recipe
from apps.train.records import Record
from apps.train.score_scale import ScoreScale
from apps.train.target import Target, Value, final_value, lambda_returns, of_ending
from apps.train.teachers import Teacher, open_teacher
from apps.train.tree_nodes import Searched
from apps.train.tree_teacher import TreeTeacher, rows_of
from engine.errors import InputError

SHARD_POSITIONS = {"teacher": 10_000, "self-play": 1000, "trees": 20_000}
SHARD_RECORDS = {"records": 500, "teacher": 125, "self-play": 32, "trees": 100}
HELD_OUT = 50  # one game in so many is only used to measure the loss
DETOURS = {"teacher": (5, 10, 0.2), "trees": (3, 30, 0.15)}  # from a record, their plies, and their blunders
BLUNDER_RATES = (0.0, 0.01, 0.04)
EVENING_RATE = 0.04
OPENING_PLIES = 20
SLIP_RATES, SLIP_MOVES, SLIP_TEMPERATURE = (0.1, 0.6), 12, 3.0  # how often a weak player slips, and among which moves
PROBLEM_PLIES, PROBLEM_SLIPS = 7, 0.25


def digest_of(record: Record) -> str:
    """A digest of a game's text, wherever its file is and however its lines are ended."""
    return hashlib.sha256(b" ".join(record.data.split())).hexdigest()[:16]


class Task(NamedTuple):
    """The order for one shard."""

    source: str
    number: int
    positions: int
    records: list[Record]
    scale: ScoreScale | None = None  # of the scores of a `teacher_command`

    @property
    def file_name(self) -> str:
        return f"{self.source}-{self.number:05}.npz"

    def digest(self) -> str:
        """A digest of what decides the shard, besides its name and the terms of its source."""
        return hashlib.sha256(" ".join([str(self.positions), *map(digest_of, self.records)]).encode()).hexdigest()


def tasks_of(recipe: Recipe, records: list[Record]) -> Iterator[Task]:
    """A recipe's tasks. Games that begin from records take them in turn, and go round again if they need more.

    Those of `trees` are drawn at random, so that each round of training has its own.
    """
    imitated, step = records[: recipe.imitate], SHARD_RECORDS["records"]
    for number, first in enumerate(range(0, len(imitated), step)):
        yield Task("records", number, 0, imitated[first : first + step])
    taught = recipe.positions if recipe.has_teacher else 0
    for source, positions in (("teacher", taught), ("self-play", recipe.self_play), ("trees", recipe.trees)):
        size, step = SHARD_POSITIONS[source], min(SHARD_RECORDS[source], len(records))
        for number, done in enumerate(range(0, positions, size)):
            lot = [records[(number * step + index) % len(records)] for index in range(step)]
            if source == "trees":
                lot = random.Random(f"{recipe.seed} {number}").sample(records, step)
            yield Task(source, number, min(size, positions - done), lot)


@dataclass
class _Walk:
    """A stretch of play to be labelled. A search meets the positions after bad moves, so the net must too."""

    game: RecordedGame
    held: bool
    plies: int
    blunders: float = 0.0  # the chance of a random move
    temperature: float = 1.0
    evens: bool = False  # komi is reset now and then, so that the value has something to tell
    slips: float = 0.0  # the chance of a plausible move in place of a good one
    is_uneven: bool = False  # its first target only serves to reset the komi
    targets: list[Target] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # that wait for its end


def _board_name(game: RecordedGame) -> str:
    return "{}x{}".format(*game.size)


class _Shard:
    def __init__(self, recipe: Recipe, task: Task) -> None:
        self.recipe, self.task, self.labelling = recipe, task, LABELLINGS[recipe.game]
        self.rng = random.Random(f"{recipe.seed} {task.source} {task.number}")
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self._skipped: set[str] = set()

    def __len__(self) -> int:
        return sum(map(len, self._rows.values()))

    def row(self, game: RecordedGame, target: Target, held: bool) -> Row:
        return self.labelling.row(game, target) | {"held": np.array(held)}

    def add(self, game: RecordedGame, target: Target, held: bool) -> None:
        self.extend(game, [self.row(game, target, held)])

    def extend(self, game: RecordedGame, rows: list[Row]) -> None:
        self._rows[_board_name(game)] += rows

    def games(self) -> Iterator[tuple[RecordedGame, Value, bool]]:
        """Each readable record, with its result and whether it is held out."""
        for place, data in self.task.records:
            try:
                game, ending = self.labelling.kind.read(self.recipe.settings, data)
            except InputError as error:
                self._skipped.add(f"{place}: {error}")
                continue
            yield game, of_ending(ending), zlib.crc32(np.array(game.state.moves, np.int16).tobytes()) % HELD_OUT == 0

    def packed(self) -> bytes:
        arrays = {
            f"{board}/{column}": np.stack([row[column] for row in rows])
            for board, rows in self._rows.items()
            for column in rows[0]
        }
        header = {"game": self.recipe.game, "source": self.task.source, "skipped": sorted(self._skipped)}
        return archive.pack("shard", header | {"task": self.task.digest()}, arrays)


def _imitate(shard: _Shard) -> None:
    for game, result, held in shard.games():
        for move in game.moves[::-1]:
            if shard.labelling.take_back(game):
                shard.add(game, Target([move], np.ones(1), result), held)


def _at_ply(game: RecordedGame, ply: int) -> RecordedGame:
    earlier = game.copy()
    while len(earlier.moves) > ply:
        earlier.pop()
    return earlier


def _walks_from_records(shard: _Shard) -> Iterator[_Walk]:
    """Walks from the records: for self-play their openings, and otherwise detours and half the games' ends."""
    rng = shard.rng
    for game, _, held in shard.games():
        plies, length = len(game.moves), shard.labelling.usual_length(game)
        if shard.task.source == "self-play":
            yield _Walk(_at_ply(game, rng.randint(0, min(plies, OPENING_PLIES))), held, length)
            continue
        detours, longest, blunders = DETOURS[shard.task.source]
        for _ in range(detours):
            yield _Walk(_at_ply(game, rng.randint(0, plies)), held, longest, blunders)
        if rng.random() < 0.5:
            yield _Walk(game, held, length // 2, BLUNDER_RATES[-1])


def _fresh_walks(shard: _Shard, slots: int) -> Iterator[_Walk]:
    rng = shard.rng
    for game in shard.labelling.new_games(shard.recipe, rng, slots):
        walk = _Walk(game, rng.randrange(HELD_OUT) == 0, shard.labelling.usual_length(game))
        if shard.task.source == "teacher":
            walk.blunders, walk.temperature = rng.choice(BLUNDER_RATES), rng.uniform(0.6, 1.2)
            walk.evens = rng.random() < 0.6
            if shard.recipe.weak_games and rng.random() < shard.recipe.weak_games:
                walk.slips = rng.uniform(*SLIP_RATES)
        elif shard.task.source == "trees":
            walk.blunders = DETOURS["trees"][2]
        yield walk


def _walks(shard: _Shard, slots: int) -> Iterator[_Walk]:
    """Endless walks. They are new games if no record can be used."""
    while True:
        walks = (walk for walk in _walks_from_records(shard) if not walk.game.is_over)
        if first := next(walks, None):
            yield first
            yield from walks
        else:
            yield from _fresh_walks(shard, slots)


def _problems(shard: _Shard, walks: list[_Walk]) -> list[_Walk]:
    """The walks of the problems that are set into these games."""
    found = ((shard.labelling.problem(walk.game, shard.rng), walk.held) for walk in walks * shard.recipe.problems)
    return [_Walk(game, held, PROBLEM_PLIES, slips=PROBLEM_SLIPS, is_uneven=True) for game, held in found if game]


def _choose(shard: _Shard, walk: _Walk, target: Target) -> int:
    rng, temperature = shard.rng, walk.temperature
    if rng.random() < walk.blunders:
        return int(rng.choice(walk.game.legal_moves()))
    if walk.slips and rng.random() < walk.slips:
        likeliest = np.argsort(-target.shares, kind="stable")[:SLIP_MOVES]
        (index,) = rng.choices(likeliest.tolist(), (target.shares[likeliest] ** (1 / SLIP_TEMPERATURE)).tolist())
        return int(target.moves[index])
    if shard.task.source == "self-play":
        temperature = 0.15 + 0.85 * 0.5 ** (len(walk.targets) / OPENING_PLIES)
    odds = np.cumsum(target.shares.astype(float) ** (1 / temperature))
    return int(target.moves[int(np.searchsorted(odds, rng.random() * odds[-1], "right"))])


def _step(shard: _Shard, walk: _Walk, target: Target) -> bool:
    """Note the target and play a move. It returns whether the walk goes on."""
    if walk.is_uneven:
        shard.labelling.even_out(walk.game, target.value, shard.rng)
        walk.is_uneven = False
        return True
    if shard.task.source == "teacher" and shard.labelling.stored_as_moves:
        walk.rows.append(shard.row(walk.game, target, walk.held))
    elif shard.task.source == "teacher":
        shard.add(walk.game, target, walk.held)
    walk.game.push(_choose(shard, walk, target))
    walk.targets.append(target)
    if walk.evens and shard.rng.random() < EVENING_RATE:
        shard.labelling.even_out(walk.game, target.value, shard.rng)
    return len(walk.targets) < walk.plies and not walk.game.is_over


def _add_with_hindsight(shard: _Shard, walk: _Walk) -> None:
    values = lambda_returns([target.value for target in walk.targets], final_value(walk.game), shard.recipe.td_lambda)
    for target, value in zip(reversed(walk.targets), reversed(values), strict=True):
        walk.game.pop()
        shard.add(walk.game, replace(target, value=value), walk.held)


def _play(shard: _Shard, teacher: Teacher, walks: list[_Walk]) -> None:
    for board in sorted({_board_name(walk.game) for walk in walks}):
        going = {slot: walk for slot, walk in enumerate(walks) if _board_name(walk.game) == board}
        while going:
            targets = teacher.judge({slot: walk.game for slot, walk in going.items()})
            going = {
                slot: going[slot] for slot, target in targets.items() if target and _step(shard, going[slot], target)
            }
    for walk in walks:
        if shard.task.source == "self-play":
            _add_with_hindsight(shard, walk)
        elif walk.rows:
            shard.extend(walk.game, walk.rows)


def _follow_trees(shard: _Shard, teacher: TreeTeacher, walk: _Walk) -> None:
    """Search, play the leading line past the nodes that became rows, and search again. Between them it may blunder."""
    game, last_ply = walk.game, len(walk.game.moves) + walk.plies
    while not game.is_over and len(game.moves) < last_ply:
        searches: list[Searched] = []
        while not searches or not (game.is_over or len(game.moves) >= last_ply or shard.rng.random() < walk.blunders):
            searches.append(teacher.search(game))
            for move in searches[-1].line:
                game.push(move)
        rng = np.random.default_rng(shard.rng.getrandbits(64))
        rows = rows_of(searches, final_value(game), shard.recipe.td_lambda, rng)
        shard.extend(game, [row | {"held": np.array(walk.held)} for row in rows])
        if not game.is_over:
            game.push(int(shard.rng.choice(game.legal_moves())))


class Labeller:
    """A worker that makes shards. A shard depends only on the recipe and its task."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._teachers: dict[str, Teacher] = {}

    @cached_property
    def _tree_teacher(self) -> TreeTeacher:
        return TreeTeacher(self._recipe)

    def label(self, task: Task) -> bytes:
        shard = _Shard(self._recipe, task)
        if task.source == "records":
            _imitate(shard)
            return shard.packed()
        if task.source == "trees":
            for walk in takewhile(lambda _: len(shard) < task.positions, _walks(shard, 1)):
                _follow_trees(shard, self._tree_teacher, walk)
            return shard.packed()
        if task.source not in self._teachers:
            self._teachers[task.source] = open_teacher(self._recipe, task.source, task.scale)
        teacher = self._teachers[task.source]
        teacher.begin(shard.rng.getrandbits(32))
        walks = _walks(shard, teacher.slots)
        for lots in count(1):
            _play(shard, teacher, games := list(islice(walks, teacher.slots)))
            problems = _problems(shard, games) if task.source == "teacher" else []
            for first in range(0, len(problems), teacher.slots):
                _play(shard, teacher, problems[first : first + teacher.slots])
            if len(shard) >= task.positions:
                break
            if lots > 10 + len(shard):
                raise InputError("the teacher gives no move with a score; check its protocol and depth")
        return shard.packed()
