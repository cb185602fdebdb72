"""Spreading the labelling over this machine's cores, or over Ray. Only this process writes shards."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from engine.errors import XianshouError
from lab.cluster import RETRIES, connected, result_of
from lab.train.label import Labeller, Task
from lab.train.recipe import Recipe
from protocols.logs import start_logs

Done = Iterator[tuple[Task, bytes]]


@cache
def _labeller(recipe: Recipe) -> Labeller:
    start_logs(recipe.settings.changed({"log_file": "default", "log_level": "warning"}))
    return Labeller(recipe)


def label(recipe: Recipe, task: Task) -> bytes:
    return _labeller(recipe).label(task)


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it however it ends."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_processes(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Done:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        calls = {pool.submit(label, recipe, task): task for task in tasks}
        for call in as_completed(calls):
            yield calls.pop(call), call.result()
    except BrokenProcessPool:
        raise XianshouError("a worker has died, perhaps for want of memory; the same command goes on") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.terminate()


def _on_ray(recipe: Recipe, tasks: Sequence[Task], address: str) -> Done:
    with connected(address, recipe.settings.threads) as ray:
        remote = ray.remote(label).options(num_cpus=1, max_retries=RETRIES)
        calls = {remote.remote(recipe, task): task for task in tasks}
        while calls:
            (call,), _ = ray.wait(list(calls))
            yield calls.pop(call), result_of(ray, call)


def label_all(recipe: Recipe, tasks: Sequence[Task]) -> Done:
    """Shards, as they are finished."""
    if recipe.cluster:
        yield from _on_ray(recipe, tasks, recipe.cluster)
    elif (workers := min(recipe.settings.thread_count, len(tasks))) > 1:
        yield from _in_processes(recipe, tasks, workers)
    else:
        labeller = Labeller(recipe)
        yield from ((task, labeller.label(task)) for task in tasks)
