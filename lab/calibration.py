"""How well Xiangqi's win rates foretell results, in a match's folder or in records that the net did not train on.

python -m lab.calibration match-folder
python -m lab.calibration games.pgn --visits 400
"""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from loguru import logger
from numpy.typing import NDArray

from apps.flags import add_flag, add_flags, given_flags, sample_size
from apps.games.xiangqi import Xiangqi
from apps.logs import start_logs
from apps.match.folder import HEADING, RESULTS
from apps.match.referee import FAULTS, Result
from apps.match.stats import Z, wilson_interval
from apps.match.terms import read_terms
from apps.progress import progress
from apps.train.records import find_records
from configs import load_settings
from engine.errors import InputError
from engine.records import read_text
from engine.settings import Settings
from lab.exits import exit_on_error
from nets.evaluator import fixed_visits_engine

BINS = 10
MOST_SURE = 0.999  # a win rate past this is left out of the fit of the scale, since a proof has no logit
Floats = NDArray[np.float64]


class Played(NamedTuple):
    """A finished game."""

    moves: list[str] | Xiangqi  # from the usual position, or a record at its end
    score: float  # Red's
    group: int  # games of one group are not independent, as those of a pair share an opening
    winrates: dict[int, float]  # by ply: those that Xianshou gave for its own moves in a match


class Sample(NamedTuple):
    """A win rate and the score that followed it, both for the player to move."""

    predicted: float
    real: float
    group: int


def _match_games(folder: Path) -> Iterator[Played]:
    """A match's games, but for forfeits, whose results do not follow from their positions."""
    terms = read_terms(folder / HEADING, "").terms
    if terms["game"] != "xiangqi":
        raise InputError(f"{folder} holds a match of {terms['game']}, not of xiangqi")
    text = read_text(folder / RESULTS)
    for number, line in enumerate(lines := text.splitlines(), 1):
        try:
            result = msgspec.json.decode(line, type=Result) if line.strip() else None
        except msgspec.DecodeError as error:
            if number == len(lines) and not text.endswith("\n"):  # the match is writing it
                return
            raise InputError(f"{folder / RESULTS}, line {number}: {error}") from None
        if result and result.reason not in FAULTS:
            ours = [not terms.get(f"engines {engine + 1} command length") for engine in result.engines]
            given = enumerate(result.winrates, len(moves := result.moves.split()) - len(result.winrates))
            winrates = {ply: winrate for ply, winrate in given if winrate is not None and ours[ply % 2]}
            yield Played(moves, result.score, result.number // 2, winrates)


def _recorded_games(path: Path, settings: Settings) -> Iterator[Played]:
    records, skipped = find_records([str(path)], "xiangqi", settings.encoding)
    for complaint in skipped:
        logger.warning("skipped {}", complaint)
    for number, (place, data) in enumerate(records):
        try:
            game, ending = Xiangqi.read(settings, data)
        except InputError as error:
            logger.warning("skipped {}: {}", place, error)
            continue
        if ending:
            yield Played(game, ending.score, number, {})


def _positions(played: Played, settings: Settings, every: int) -> Iterator[Xiangqi]:
    """Every so many positions of a game, from its end back. The game is changed in place."""
    if isinstance(played.moves, Xiangqi):
        game = played.moves.copy()
    else:
        game = Xiangqi.new(settings)
        for move in played.moves:
            game.play(move)
    while game.moves:
        game.pop()
        if (len(game.moves) + played.group) % every == 0:
            yield game


def gather(games: Sequence[Played], settings: Settings, every: int) -> dict[str, list[Sample]]:
    """The samples of each kind of prediction, by its title."""
    samples = {
        "The search, as the match recorded it": [
            Sample(winrate, abs(ply % 2 - played.score), played.group)
            for played in games
            for ply, winrate in played.winrates.items()
        ]
    }
    evaluator = Xiangqi.open_engine(settings.changed({"threads": 1, "tree_mb": 1})).evaluator
    visits = {f"The search at {settings.visits} visits": settings.visits, "The net alone": 1}
    engines = {
        title: fixed_visits_engine(settings.changed({"visits": n}), evaluator) for title, n in visits.items() if n
    }
    with progress("games", 0, len(games)) as advance:
        for played in games:
            for game in _positions(played, settings, every):
                for title, engine in engines.items():
                    report = engine.solve(game.position()).report(1)
                    winrate = report.root.winrate if engine.settings.visits == 1 else report.candidates[0].winrate
                    samples.setdefault(title, []).append(Sample(winrate, abs(game.player - played.score), played.group))
            advance("")
    return {title: found for title, found in samples.items() if found}


def _sums_by_group(values: Floats, groups: Floats) -> Floats:
    return np.bincount(np.unique(groups, return_inverse=True)[1], values).astype(float)


def score_interval(real: Floats, groups: Floats) -> tuple[float, float]:
    """The 95% interval of the mean score, from how whole groups differ.

    One group of the usual weight that was won or lost by a toss is added, so that the variance is never 0.
    """
    sizes, total = _sums_by_group(np.ones(len(real)), groups), len(real)
    usual = float(sizes @ sizes) / total
    smoothed = (real.sum() + usual / 2) / (total + usual)
    misses = _sums_by_group(real - smoothed, groups)
    variance = (misses @ misses + usual**2 * (smoothed**2 + (1 - smoothed) ** 2) / 2) / (total * (total + usual))
    return wilson_interval(float(real.mean()), float(smoothed * (1 - smoothed) / variance))


def logit_scale(predicted: Floats, real: Floats, groups: Floats) -> tuple[float, float] | None:
    """The factor on the logits that foretells the scores best, with its standard error over groups, if there is one."""
    unsure = np.abs(predicted - 0.5) < MOST_SURE - 0.5
    logits, real, groups, scale = np.log(predicted[unsure] / (1 - predicted[unsure])), real[unsure], groups[unsure], 0.0
    for _ in range(50):
        fitted = (1 + np.tanh(scale * logits / 2)) / 2
        if (information := float(logits**2 @ (fitted * (1 - fitted)))) < 1e-9:
            break
        slopes = _sums_by_group(logits * (real - fitted), groups)
        scale += (step := float(slopes.sum()) / information)
        if abs(step) < 1e-6 and len(slopes) > 1:
            return scale, math.sqrt(slopes @ slopes * len(slopes) / (len(slopes) - 1)) / information
    return None


def table(samples: Sequence[Sample]) -> Iterator[str]:
    predicted, real, groups = np.array(samples).T
    bins = np.minimum((predicted * BINS).astype(int), BINS - 1)
    yield "win rate  positions  groups  predicted   real  95% interval    gap"
    for number in np.unique(bins):
        inside = bins == number
        (low, high), said, got = (
            score_interval(real[inside], groups[inside]),
            predicted[inside].mean(),
            real[inside].mean(),
        )
        counts = f"{inside.sum():9}  {len(np.unique(groups[inside])):6}"
        scores = (
            f"{100 * said:9.1f}  {100 * got:5.1f}  {100 * low:4.1f} to {100 * high:5.1f} {100 * (got - said):+6.1f}"
        )
        yield f"{100 * number // BINS:3}-{100 * (number + 1) // BINS:<3}%  {counts}  {scores}"
    if found := logit_scale(predicted, real, groups):
        yield f"The logits fit best when multiplied by {found[0]:.2f} ± {Z * found[1]:.2f}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m lab.calibration", description="compare win rates with results")
    parser.add_argument("source", type=Path, metavar="FOLDER|FILE", help="a match's folder, or records")
    add_flag(parser, Settings, "visits", help="also search each position anew, for so many visits")
    add_flags(parser, Settings, ["net", "encoding"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    parser.add_argument("--games", type=sample_size, metavar="N", help="only the first so many")
    parser.add_argument("--every", type=int, default=5, metavar="N", help="plies between judged positions; 5")
    return parser


def run(arguments: argparse.Namespace) -> None:
    source, settings = arguments.source, load_settings((), arguments.set, given_flags(arguments, Settings))["xiangqi"]
    start_logs(settings)
    if arguments.every < 1:
        raise InputError(f"--every must be 1 or more, not {arguments.every}")
    found = _match_games(source) if (source / HEADING).is_file() else _recorded_games(source, settings)
    if not (games := list(islice(found, arguments.games))):
        raise InputError(f"{source} holds no game with a result")
    print(f"{len(games)} games; a group is a match's pair of games, or one record")
    for title, samples in gather(games, settings, arguments.every).items():
        print("", title, *table(samples), sep="\n")


def main(words: Sequence[str]) -> None:
    with exit_on_error("calibration"):
        run(_parser().parse_args(words))


if __name__ == "__main__":
    main(sys.argv[1:])
