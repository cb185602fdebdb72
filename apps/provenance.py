"""What a stored run was made from, and whether a command would go on with that same run.

A term is a named value, such as `size` or `engines 1 settings net`. A term that names a file is compared by the file's
contents, so that the file may move but not change.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from loguru import logger

from apps.games import game_class
from engine.errors import InputError
from engine.games.go.rules import parse_rules, rules_name
from engine.search.tree import megabytes_for
from engine.settings import Settings
from nets.files import built_in, sha256_of

# Settings that change no move, and are not stored.
NOT_STORED = (
    *("log_level", "log_file", "name", "version", "chat", "encoding", "input_format"),
    *("perspective", "queries", "analysis_wide_root", "ignore_history"),
)
# Settings of Xiangqi's own engine. The fast mode's searches use neither.
BOOK_AND_TABLES = ("book", "randomness", "tables")
# Settings of Go's own engine, which the fast mode does not use either.
GO_ENGINE = ("playouts", "human_net", "human_profile", "imitation")
# Settings that mean something only to a game that has them among its `own_settings`.
GAME_SETTINGS = {
    *BOOK_AND_TABLES,
    *GO_ENGINE,
    *("rules", "komi", "advantage", "score_weight", "bias", "move_limit", "repetition_rule"),
}
# Settings that a stored run may be older than, with the values that behave as it did.
BEFORE_THEY_EXISTED: dict[str, Any] = {"repetition_rule": "computer", "book": False, "tables": False}
# Settings that change no move unless time limits the search.
ONLY_TIMED = ("lag", "pacing", "cache_mb")
# Settings that a search of fixed visits does not heed.
NOT_AT_FIXED_VISITS = (
    *(*ONLY_TIMED, *BOOK_AND_TABLES, *GO_ENGINE),
    *("threads", "seconds", "ponder", "strength", "resign_below", "resign_turns"),
)


class Provenance(msgspec.Struct):
    """The terms of a run, as they are stored with it."""

    terms: dict[str, Any]
    digests: dict[str, str | None] = {}  # by term. None marks a file that another program writes, such as its log
    defaults: dict[str, Any] = {}  # of the settings, when the run began


class Difference(NamedTuple):
    """A term on which a command differs from a stored run."""

    text: str
    replaced: bool  # the file has the same name, and other contents


class _File(NamedTuple):
    path: Path
    is_input: bool  # False for another program's argument, which may be a file that it writes
    flag: str = ""  # what stands before the path in that argument

    def digest(self) -> str | None:
        try:
            status = self.path.stat()
            return self.flag + _sha256(self.path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError:
            return None


@cache
def _sha256(path: Path, *version: int) -> str:
    """A file's digest. It is read again only when the system reports that it has changed."""
    return sha256_of(path)


def _file_in(word: str, folder: Path) -> _File | None:
    """The file that an argument names, alone or at the end of `--flag=` or of a line such as `setoption`."""
    for start in (0, *(gap.end() for gap in re.finditer("[= ]", word))):
        if os.path.isfile(folder / word[start:]):  # noqa: PTH113 - pathlib's raises if the name is too long
            return _File(folder / word[start:], False, word[:start])
    return None


def _program(word: str, folder: Path) -> _File | None:
    found = shutil.which(word if Path(word).name == word else folder / word)
    return _File(Path(found), True) if found else None


def resolved(settings: Settings, game: str) -> dict[str, Any]:
    """The settings that can change a move, with the backup rule and Go's rules each under its one name."""
    values = {name: value for name, value in msgspec.structs.asdict(settings).items() if name not in NOT_STORED}
    values["backup"] = game_class(game).rule_name(settings)
    values["rules"] = rules_name(parse_rules(settings.rules))
    if not settings.has_net:
        values["net"] = "none"
    return values


def net_as_begun(net: str | None, game: str, stored: Provenance, term: str) -> str | None:
    """A net's path. In place of the built-in net it is an earlier release's, if the stored run began with that."""
    current = built_in(game)
    if net in (None, str(current)) and (digest := stored.digests.get(term)):
        earlier = (_File(path, True) for path in current.parent.glob(f"{current.stem}-*.onnx"))
        return next((str(file.path) for file in earlier if file.digest() == digest), net)
    return net


def as_begun(settings: Settings, game: str, stored: Provenance, prefix: str = "settings") -> Settings:
    """The settings, with the old value of each default that has changed since the stored run began."""
    usual = Settings()
    changes: dict[str, Any] = {"net": net_as_begun(settings.net, game, stored, f"{prefix} net")}
    for name, default in resolved(usual, game).items():
        if name in GAME_SETTINGS and name not in game_class(game).own_settings:
            continue
        unstored = BEFORE_THEY_EXISTED.get(name, default)
        old = stored.defaults.get(name, unstored)
        was_left = stored.terms.get(f"{prefix} {name}", unstored) == old
        if old != default and was_left and getattr(settings, name) == getattr(usual, name):
            changes[name] = old
    return settings.changed(changes)


def tell_old_defaults(given: Iterable[Settings], kept: Iterable[Settings]) -> None:
    """Log what `as_begun` has changed."""
    changes = {
        f"{name}={value}"
        for new, old in zip(given, kept, strict=True)
        for name, value in msgspec.structs.asdict(old).items()
        if value != getattr(new, name)
    }
    if changes:
        logger.info("it keeps the defaults that it began with: {}", ", ".join(sorted(changes)))


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)


class Inputs:
    """The terms that a command asks for now, with the digests of their files."""

    def __init__(self, game: str) -> None:
        self._game = game
        self.terms: dict[str, Any] = {}
        self.digests: dict[str, str] = {}
        self._files: dict[str, _File] = {}
        self._defaults: dict[str, Any] = {}  # by term, for a run from before that setting existed
        self._ignored: set[str] = set()

    def add(self, values: Mapping[str, object], prefix: str = "", ignored: Collection[str] = ()) -> None:
        """Add plain values. The `ignored` ones are stored, but change no result of this run and are not compared."""
        for key, value in values.items():
            name = f"{prefix} {key}".strip()
            self.terms[name] = msgspec.json.decode(msgspec.json.encode(value))
            if key in ignored:
                self._ignored.add(name)

    def add_later_term(self, name: str, value: object, before: object) -> None:
        """Add a term that older runs did not store, and which was then `before`."""
        self.add({name: value})
        self._defaults[name] = before

    def _add_file(self, name: str, file: _File | None) -> None:
        if file and name not in self._ignored and (digest := file.digest()):
            self._files[name], self.digests[name] = file, digest

    def add_file(self, name: str, path: str | None) -> None:
        self.terms[name] = path
        self._add_file(name, _File(Path(path), True) if path else None)

    def add_settings(self, settings: Settings, prefix: str = "settings", ignored: Collection[str] = ()) -> None:
        """Add settings whose net, if they name one, is a path."""
        values = resolved(settings, self._game)
        if "threads" in ignored and settings.visits and settings.tree_mb >= megabytes_for(settings.visits):
            values["tree_mb"] = "enough"  # such a search takes no more than its visits need
        self.add(values, prefix, (*ignored, *GAME_SETTINGS.difference(game_class(self._game).own_settings)))
        unstored = resolved(Settings(), self._game) | BEFORE_THEY_EXISTED
        self._defaults |= {f"{prefix} {name}": value for name, value in unstored.items()}
        if settings.has_net:
            self._add_file(f"{prefix} net", _File(Path(settings.net or built_in(self._game)), True))

    def add_command(self, name: str, words: Sequence[str], folder: str | None, is_program: bool = True) -> None:
        """Add another program's command or setup lines, with the files that they name from `folder`."""
        self.add({"length": len(words)} | {str(number): word for number, word in enumerate(words, 1)}, name)
        for number, word in enumerate(words, 1):
            find = _program if is_program and number == 1 else _file_in
            self._add_file(f"{name} {number}", find(word, Path(folder or "")))

    def deciding(self) -> dict[str, Any]:
        """The terms that can change a result, with a digest in place of each file's name."""
        return {name: self.digests.get(name, value) for name, value in self.terms.items() if name not in self._ignored}

    def differences(self, stored: Provenance) -> list[Difference]:
        """How these terms differ from a stored run's. One that it lacks counts only as a setting off its default."""
        found = []
        for name in self.deciding():
            new = self.terms[name]
            old = stored.terms.get(name, self._defaults.get(name, new))
            if stored.digests.get(name) and name in self.digests:
                if stored.digests[name] != self.digests[name]:
                    file = new or "the built-in one"
                    found.append(Difference(f"{name} ({file} is not the file that it began with)", old == new))
            elif old != new:
                found.append(Difference(f"{name} (was {_shown(old)}, now {_shown(new)})", False))
        return found

    def check(self, stored: Provenance, what: str, advice: str) -> None:
        """Raise an error that names each difference."""
        if differences := self.differences(stored):
            raise InputError(f"{what} differs in: {', '.join(found.text for found in differences)}; {advice}")
        unknown = {str(file.path) for name, file in self._files.items() if file.is_input and name not in stored.digests}
        if unknown:
            logger.warning("{} has no digest of {}, and takes it to be unchanged", what, ", ".join(sorted(unknown)))

    def provenance(self, stored: Provenance | None = None) -> Provenance:
        """What to store for a new run, or for one that has passed `check`. Arguments' files wait for `confirmed`."""
        defaults = resolved(Settings(), self._game) | (BEFORE_THEY_EXISTED | stored.defaults if stored else {})
        waiting = {name for name, file in self._files.items() if not file.is_input}
        digests = {name: digest for name, digest in self.digests.items() if name not in waiting}
        return Provenance(self.terms, (stored.digests if stored else {}) | digests, defaults)

    def confirmed(self, stored: Provenance) -> Provenance:
        """What to store with a piece of finished work. It raises an error if a file has changed meanwhile.

        An argument's file that changes during the first such piece is one that its program writes, and is let be.
        """
        digests = dict(stored.digests)
        for name, file in self._files.items():
            changed = file.digest() not in (None, self.digests[name])
            if name not in digests:
                digests[name] = None if changed else self.digests[name]
            elif changed and digests[name]:
                raise InputError(f"{file.path} has changed during the run; put it back to go on, or begin a new run")
        return Provenance(stored.terms, digests, stored.defaults)
