"""The command line of the fit: `python -m lab.backup_fit xiangqi --visits 16384 --games 100`."""

import argparse
import itertools
import sys
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta
from rich.console import Console
from rich.table import Table

from apps.logs import start_logs
from apps.match.plan import Plan, assignments
from apps.progress import progress
from configs import GAMES
from engine.backup_rules import BACKUP_RULES, BackupRule
from engine.errors import InputError
from engine.search.tree import megabytes_for
from engine.settings import Settings
from engine.values import read_value
from lab.backup_fit.fit import Forecasts
from lab.backup_fit.logs import AHEAD, FEWEST, Log, horizons, log_games
from lab.exits import exit_on_error

USUAL_VISITS = {"go": 2048, "xiangqi": 16_384}
Visits = Annotated[int, Meta(ge=AHEAD * FEWEST, le=1_000_000)]
Games = Annotated[int, Meta(ge=4, le=10_000)]
FEWER = 0.75  # of the visits, for a rule to match the mean with
COMPARED = ("mean", "fast", "sinh", "rbtasqsh", "damped", "tempered", "refunded", "tuned", "tuned_go")
FITS = {  # the rule that each starts from, and the numbers that it may change
    "a fixed schedule": ("mean", ("base_rate", "base_growth")),
    "a mean with a refund": ("mean", ("refund",)),
    "the whole family": ("refunded", ("base_rate", "signal_weight", "amplification", "damping", "refund")),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m lab.backup_fit", description="fit backup rules to logged searches")
    parser.add_argument("game", choices=GAMES, type=str.lower)
    parser.add_argument("--visits", metavar="N", help=f"of each search; by default {USUAL_VISITS}")
    parser.add_argument("--games", default="100", metavar="N", help="that the positions are drawn from")
    parser.add_argument("--size", type=int, default=9, choices=range(5, 20), metavar="N", help="of the Go board")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    return parser


def _log_searches(plan: Plan, games: int) -> list[Log]:
    evaluator, logs = plan.game_class.open_engine(plan.settings).evaluator, []
    with progress("games", 0, games) as advance:
        for found in itertools.islice(log_games(plan, evaluator), games):
            logs += found
            advance("")
    return logs


def _table(logs: Sequence[Log], counts: Sequence[int]) -> Table:
    """Rules are fitted to half of the games and scored on the others. Each half has both kinds of steering."""
    halves = [[log for log in logs if log.game // 2 % 2 == half] for half in (0, 1)]
    if not all(halves):
        raise InputError("too few searches went on without a proof; give more --games")
    fitting, scoring = (Forecasts(half, counts) for half in halves)
    rules: dict[str, tuple[BackupRule, Sequence[str]]] = {name: (BACKUP_RULES[name], ()) for name in COMPARED}
    rules |= {name: (fitting.fit(BACKUP_RULES[start], free), free) for name, (start, free) in FITS.items()}
    table = Table("", *(f"N={count}" for count in counts), "all, ± 95%", f"at {FEWER} N", "swing", "fitted", box=None)
    for name, (rule, free) in rules.items():
        score, numbers = scoring.score(rule), " ".join(f"{field}={getattr(rule, field):g}" for field in free)
        errors = (f"{error:.2f}" for error in score.errors)
        totals = (f"{total.error:.3f} ± {total.margin:.3f}" for total in (score, scoring.score(rule, FEWER)))
        table.add_row(name, *errors, *totals, f"{score.swing:.1f}", numbers)
    return table


def run(arguments: argparse.Namespace) -> None:
    visits = read_value("visits", arguments.visits or USUAL_VISITS[arguments.game], Visits)
    fixed = {"visits": visits, "threads": 1, "tree_mb": megabytes_for(visits)}
    settings = Settings(seed=0).changed(assignments(arguments.set)).changed(fixed)
    plan = Plan(game=arguments.game, engines=(), settings=settings, size=arguments.size)
    logs = _log_searches(plan, read_value("games", arguments.games, Games))
    title = f"{len(logs)} searches. The error at N visits against the value at {AHEAD} N, over that of mean:"
    Console(highlight=False, markup=False, width=120).print(title, _table(logs, horizons(visits)), sep="\n")


def main(words: Sequence[str]) -> None:
    arguments = _parser().parse_args(words)
    start_logs(Settings())
    with exit_on_error("backup_fit"):
        run(arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
