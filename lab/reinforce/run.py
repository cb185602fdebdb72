"""A run: one move of self-play in every game, then some steps of fitting, over and over for a given time."""

import math
import time
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from loguru import logger
from msgspec import Meta

from apps.train.export import read_weights, to_onnx
from apps.train.optimiser import rate_at
from apps.train.xiangqi_task import XiangqiTask
from engine.errors import InputError, XianshouError
from engine.jit import Array
from engine.records import write_atomically
from engine.settings import Flag
from lab.reinforce.launch import Launcher
from lab.reinforce.learner import Learner
from lab.reinforce.selfplay import SelfPlay

SAVE_SECONDS = 30.0
TICKS = 10**6  # in a run, for the schedules
RIPE_PLIES = 12  # a row is drawn once its return has seen so many
WINDOW_SHARE, LEAST_WINDOW = 0.45, 100  # of the plies so far; the second is in plies
FIRST_LAMBDA, LAST_LAMBDA = 0.95, 0.85  # a better net needs to look less far ahead
FITTING_SHARE = 0.02  # of the time, at the end, with no play
Positive = Annotated[int, Meta(ge=1, le=10**6)]


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """What a run is."""

    records: Annotated[tuple[str, ...], Flag("PATH", "files or folders of games, which play starts from", nargs="+")]
    out: Annotated[str, Flag("FILE", "for the net, which is written twice a minute")]
    start: Annotated[str, Flag("NET", "the net to improve")] = "default"
    channels: Annotated[Positive | None, Flag("N", "widen it to so many channels first")] = None
    minutes: Annotated[float, Meta(gt=0, le=10**5), Flag("M", "that the run lasts")] = 20.0
    games: Annotated[Positive, Flag("N", "played at once")] = 44_352
    lanes: Annotated[int, Meta(ge=1, le=16), Flag("N", "games for each warp of the card")] = 12
    visits: Annotated[int, Meta(ge=2, le=10_000), Flag("N", "added for each move")] = 96
    window: Annotated[int, Meta(ge=2 * RIPE_PLIES, le=10**6), Flag("N", "the most plies kept of each game")] = 900
    rows: Annotated[Positive, Flag("N", "positions in a step")] = 32_768
    steps: Annotated[Positive, Flag("N", "after each move")] = 6
    rate: Annotated[float, Meta(gt=0, le=100), Flag("FACTOR", "on the learning rate")] = 0.3
    decay: Annotated[float, Meta(ge=0, le=100), Flag("FACTOR", "the weight decay of the board's table")] = 0.5
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1), Flag("N", "of the games and the new weights")] = 0


def reinforce(plan: Plan, start: Path, records: Array, launch: Launcher) -> SelfPlay:
    """Write ever better nets to `plan.out`. `records` is as `Play` describes it."""
    if Path(plan.out).exists():
        raise InputError(f"{plan.out} exists; to go on from it, give it as --start, with another --out")
    task, (weights, credit) = XiangqiTask(), read_weights(XiangqiTask(), "xiangqi", start)
    rng = np.random.default_rng(plan.seed)
    weights = task.widened(weights, plan.channels, rng) if plan.channels else task.in_bytes(weights)
    learner = Learner(weights, plan.decay, launch)
    games = SelfPlay(launch, records, plan.games, plan.visits, plan.window, plan.seed)
    started = saved = time.monotonic()
    steps, done = 0, 0.0

    while done < 1:
        if done < 1 - FITTING_SHARE:
            games.play(learner.layers, FIRST_LAMBDA + done * (LAST_LAMBDA - FIRST_LAMBDA))
        length = min(max(int(WINDOW_SHARE * games.plies), LEAST_WINDOW), plan.window)
        if ripe := range(max(games.plies - length, 0), games.plies - RIPE_PLIES):
            for batch in games.batches(plan.steps, plan.rows, ripe):
                learner.learn(batch, plan.rate * rate_at(int(done * TICKS), TICKS))
            steps += plan.steps

        done = (time.monotonic() - started) / (60 * plan.minutes)
        if done >= 1 or time.monotonic() - saved > SAVE_SECONDS:
            losses, saved = learner.take_losses(), time.monotonic()
            if not math.isfinite(sum(losses.values())):
                raise XianshouError("the loss is not a number; try a lower --rate")
            write_atomically(Path(plan.out), to_onnx(task, learner.weights(), credit))
            shown = ", ".join(f"{name} {loss:.4f}" for name, loss in losses.items())
            logger.info("{:,} positions, {:,} drawn: {}", games.plies * plan.games, steps * plan.rows, shown)
    return games
