"""A training run, in its folder. Each stage takes up what an earlier run of the same command left."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from loguru import logger

from engine.errors import InputError
from engine.records import read_text, write_whole
from lab.train import archive
from lab.train.crew import label_all
from lab.train.gate import gate
from lab.train.label import Task, tasks_of
from lab.train.recipe import Recipe, check_terms
from lab.train.records import find_records
from protocols.progress import progress

FORMAT = 1  # of the folder
SHOWN_SKIPS = 5


class Heading(msgspec.Struct):
    format: int
    terms: dict[str, Any] = {}


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    try:
        (folder / "shards").mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is using {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    with lock:
        yield


def _check_heading(path: Path, recipe: Recipe) -> None:
    try:
        heading = msgspec.json.decode(read_text(path), type=Heading)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if heading.format != FORMAT:
        raise InputError(f"{path} has format {heading.format}, and this release reads format {FORMAT}")
    check_terms(f"the labelling in {path.parent}", heading.terms, recipe.labelling_terms())


def _label(recipe: Recipe, folder: Path, tasks: list[Task]) -> list[Path]:
    """The heading is written with the first shard, so that a run that could not start binds no later one."""
    if (heading := folder / "run.json").exists():
        _check_heading(heading, recipe)
    terms = msgspec.json.encode(Heading(FORMAT, recipe.labelling_terms()))
    missing = [task for task in tasks if not (folder / "shards" / task.file_name).exists()]
    with progress("shards", len(tasks) - len(missing), len(tasks)) as advance:
        for task, data in label_all(recipe, missing):
            if not heading.exists():
                write_whole(heading, msgspec.json.format(terms))
            write_whole(folder / "shards" / task.file_name, data)
            advance(task.source)
    return [folder / "shards" / task.file_name for task in tasks]


def _report_skipped(folder: Path, files: list[str], shards: list[Path]) -> None:
    records = {str(line) for path in shards for line in archive.load(path, "shard", False)[0].get("skipped", ())}
    if skipped := [*files, *sorted(records)]:
        write_whole(folder / "skipped.txt", "".join(f"{line}\n" for line in skipped))
        for line in skipped[:SHOWN_SKIPS]:
            logger.warning("skipped {}", line)
        print(f"Skipped records: {len(records)}, and files: {len(files)}. They are listed in {folder / 'skipped.txt'}")


def _borrowed(recipe: Recipe) -> Iterator[Path]:
    for given in map(Path, recipe.data):
        if not (shards := sorted([*given.glob("shards/*.npz"), *given.glob("*-[0-9]*.npz")])):
            raise InputError(f"data {given}: it is not a folder with shards")
        yield from shards


def train(recipe: Recipe) -> None:
    if recipe.reaches("fit"):
        if not (find_spec("torch") and find_spec("matplotlib")):
            raise InputError("fitting needs the train extra: pip install 'xianshou[train]'")
        from lab.train.pupil import Pupil

        pupil = Pupil(recipe)
    (records, skipped), borrowed = find_records(recipe.records, recipe.game), list(_borrowed(recipe))
    with _held(folder := Path(recipe.out)):
        shards = _label(recipe, folder, list(tasks_of(recipe, records)))
        _report_skipped(folder, skipped, shards)
        if not recipe.reaches("fit"):
            print(f"Shards in {folder / 'shards'}: {len(shards)}")
            return
        write_whole(folder / "net.onnx", net := pupil.taught(list(dict.fromkeys(shards + borrowed))))
        print(f"The net is {folder / 'net.onnx'}, and its losses are in {folder / 'curves.png'}", flush=True)
        if recipe.reaches("gate"):
            if gate(recipe, folder / "net.onnx", folder / f"gate-{hashlib.sha256(net).hexdigest()[:8]}"):
                write_whole(folder / "best.onnx", net)
                print(f"It has passed the gate, and is also {folder / 'best.onnx'}")
            else:
                print("It has not passed the gate")
