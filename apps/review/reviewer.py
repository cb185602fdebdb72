"""Reviewing records with one engine for each game, and writing each review's two files."""

import itertools
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from loguru import logger

from apps.language import language
from apps.provenance import Inputs
from apps.review.catalogue import _
from apps.review.judge import Verdict
from apps.review.page import write_page
from apps.review.record import Record
from apps.review.text import Describer, printable
from engine import __version__
from engine.engine import Engine
from engine.errors import InputError
from engine.records import write_atomically
from engine.settings import Settings
from nets.files import find_net

USUAL_SECONDS, USUAL_DEEP = 0.25, 4  # for a position, and the multiple of that for a suspected mistake
MACHINE_SETTINGS = ("threads", "device", "precision", "batch", "cache_mb", "tree_mb", "seed")


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written in, before the search, so that no review is lost."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        words = _("cannot write in {folder}: {cause}; name another folder with --out")
        raise InputError(words.format(folder=folder, cause=error.strerror)) from None


def _fresh_paths(folder: Path, stem: str, *suffixes: str) -> list[Path]:
    """Paths that no file has, since the user may have written in an earlier review."""
    marks = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
    stem = stem.encode(errors="replace")[:200].decode(errors="ignore")
    tries = ([folder / f"{stem}.review{mark}{suffix}" for suffix in suffixes] for mark in marks)
    return next(paths for paths in tries if not any(map(os.path.lexists, paths)))


def _limited(settings: Settings) -> Settings:
    is_limited = settings.visits is not None or settings.seconds is not None
    return settings if is_limited else settings.changed({"seconds": USUAL_SECONDS})


class Reviewer:
    """The settings of a run, and its engines. An engine starts when its game is first met."""

    def __init__(self, by_game: Mapping[str, Settings], deep: int) -> None:
        self.settings, self.deep = {game: _limited(settings) for game, settings in by_game.items()}, deep
        self._engines: dict[str, Engine[Any]] = {}

    def terms(self, game: str) -> bytes:
        """All that decides a review besides its record. The net counts by its contents."""
        settings, inputs = self.settings[game], Inputs(game)
        if settings.names_net:
            settings = settings.changed({"net": str(find_net(str(settings.net)))})
        inputs.add_settings(settings, ignored=MACHINE_SETTINGS)
        return msgspec.json.encode([inputs.deciding(), self.deep, language()], order="sorted")

    def engine(self, game: str, record: Record) -> Engine[Any]:
        settings = self.settings[game]
        if game not in self._engines:
            self._engines[game] = record.game.open_engine(settings)
            if record.has_weak_net and not settings.names_net:
                logger.info(_("for sounder verdicts, get a stronger net with `xianshou setup`"))
        return self._engines[game]

    def _effort(self, settings: Settings, times: int) -> str:
        limits = []
        if settings.visits is not None:
            limits.append(_("{count} visits").format(count=f"{times * settings.visits:,}"))
        if settings.seconds is not None:
            limits.append(_("{count} s").format(count=f"{times * settings.seconds:g}"))
        return _(" or ").join(limits)

    def _made_with(self, game: str, record: Record, verdicts: list[Verdict]) -> dict[str, str]:
        settings = self.settings[game]
        net = _("built-in") if settings.has_net else _("none")
        facts = {_("Net"): printable(Path(str(settings.net)).name) if settings.names_net else net}
        for label, is_deep in ((_("Each position"), False), (_("Each suspected mistake"), True)):
            visits = sorted(verdict.before.visits for verdict in verdicts if verdict.before.is_deep == is_deep)
            if visits or not is_deep:  # the quick pass is made even if every position is then searched again
                facts[label] = self._effort(settings, self.deep if is_deep else 1)
            if visits and settings.seconds is not None:
                facts[label] += _(" (median {count} visits)").format(count=f"{visits[len(visits) // 2]:,}")
        return facts | record.terms() | {_("Engine"): f"Xianshou {__version__}"}

    def write(
        self, game: str, record: Record, verdicts: list[Verdict], title: str, stem: Path, index: str = ""
    ) -> list[Path]:
        """Write the annotated record and the page, under names that begin with `stem`. The page links to any index."""
        words = Describer(record)
        page = write_page(game, record, verdicts, title, self._made_with(game, record, verdicts), index)
        annotated = record.annotated(list(map(words.note, verdicts)))
        paths = _fresh_paths(stem.parent, stem.name, record.game.suffix, ".html")
        write_atomically(paths[0], annotated)
        write_atomically(paths[1], page)
        return paths
