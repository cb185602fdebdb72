"""The one settings model, behind config files, flags and protocol commands. docs/settings.md describes each field."""

import difflib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from engine import __version__
from engine.backup_rules import BACKUP_RULES
from engine.errors import InputError
from engine.games.go.profiles import read_profile
from engine.games.go.rules import parse_rules
from engine.records import is_encoding
from engine.search.constants import read_constants, spell_constants
from engine.values import read_value

DEFAULT_SECONDS = 5.0  # for a move, when no clock, `seconds` or `visits` limits it
MOST_DEFAULT_THREADS = 8
MAX_KOMI = 400
STRONGEST = 10
OneLine = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]+\Z", max_length=200)]
if TYPE_CHECKING:
    BackupName = str
else:
    BackupName = Literal["auto", *BACKUP_RULES]


class Flag(NamedTuple):
    """An annotation that gives a struct's field a flag on the command line. Its parts are argparse's."""

    metavar: str
    help: str  # without the choices and the default, which are taken from the field
    nargs: str | None = None
    const: str | None = None


DeviceName = Literal["auto", "cpu", "cuda", "tensorrt", "migraphx", "directml", "coreml", "webgpu"]
Precision = Literal["auto", "fp32", "fp16", "int16", "int8"]
RepetitionRule = Literal["asian", "chinese", "computer"]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that a user can set in the engine, with its type, its range and its default."""

    net: Annotated[
        str | None,
        Flag("FILE|NAME", "an ONNX file or one of KataGo's nets, in place of the built-in one; none means playouts"),
    ] = None
    device: Annotated[DeviceName, Flag("NAME", "that runs the net")] = "auto"
    precision: Annotated[Precision, Flag("NAME", "of the net's arithmetic")] = "auto"
    threads: Annotated[int, Meta(ge=1, le=256), Flag("N", "cores to keep busy")] | None = None
    batch: Annotated[int, Meta(ge=1, le=1024)] | None = None
    cache_mb: Annotated[int, Meta(ge=1, le=262_144)] = 128
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1), Flag("N", "with one thread, makes a search repeat")] | None = None

    backup: Annotated[BackupName, Flag("RULE", "how values pass up the tree")] = "auto"
    exploration: Annotated[float, Meta(gt=0, le=100)] = 1.0
    volatility: Annotated[float, Meta(ge=0, le=1)] = 0.85
    bias: Annotated[float, Meta(ge=0, le=1)] = 0.45
    confidence: Annotated[float, Meta(ge=0, le=100)] = 5.0
    score_weight: Annotated[float, Meta(ge=0, le=10)] = 0.4
    wide_root: Annotated[float, Meta(ge=0, le=5)] = 0.0
    constants: str | None = None  # in place of some of the game's `SearchParameters`, or of its backup rule's
    tree_mb: Annotated[int, Meta(ge=1, le=262_144)] = 1024

    strength: Annotated[int, Meta(ge=1, le=STRONGEST), Flag("N", "of its play, from 1 for a beginner")] = STRONGEST
    visits: Annotated[int, Meta(ge=1, le=2**62), Flag("N", "the most visits for a move")] | None = None
    playouts: Annotated[int, Meta(ge=1, le=2**62)] | None = None
    seconds: Annotated[float, Meta(ge=0, le=1e30), Flag("S", "for each move")] | None = None
    lag: Annotated[float, Meta(ge=0, le=60)] = 0.2
    pacing: bool = True
    ponder: bool = False
    resign_below: Annotated[float, Meta(ge=0, le=0.5)] = 0.03
    resign_turns: Annotated[int, Meta(ge=1, le=1000)] = 3

    rules: Annotated[str, Flag("NAME", "of Go")] = "chinese"
    komi: Annotated[float, Meta(ge=-MAX_KOMI, le=MAX_KOMI), Flag("POINTS", "added to White's score in Go")] = 7.5
    advantage: Annotated[float, Meta(ge=-3, le=3)] = 0.0
    human_net: str | None = None
    human_profile: str | None = None
    imitation: Annotated[float, Meta(ge=0, le=1)] = 0.0
    analysis_wide_root: Annotated[float, Meta(ge=0, le=5)] = 0.04
    ignore_history: bool = True
    chat: bool = False
    perspective: Literal["sidetomove", "black", "white"] = "sidetomove"
    queries: Annotated[int, Meta(ge=1, le=16_384)] | None = None

    lines: Annotated[int, Meta(ge=1, le=128)] = 1
    move_limit: Annotated[int, Meta(ge=2, le=10_000)] = 120
    repetition_rule: RepetitionRule = "asian"
    book: bool = True
    randomness: Literal["none", "small", "medium", "large"] = "medium"
    tables: bool = True
    mate_solver: bool = True
    input_format: int = 1  # of a Px0 net. No other value is accepted

    name: OneLine = "Xianshou"
    version: OneLine = __version__
    encoding: Annotated[
        OneLine | None,
        Flag("NAME", "of records, in place of the one that is detected: gbk, big5, euc-kr, shift_jis, ..."),
    ] = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_file: str | None = None

    @property
    def has_net(self) -> bool:
        """Whether a net evaluates positions, be it a named one or the built-in one."""
        return self.net is None or self.net.lower() != "none"

    @property
    def names_net(self) -> bool:
        return self.net is not None and self.has_net

    @property
    def thread_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.threads or min(cores, MOST_DEFAULT_THREADS)

    def for_analysis(self) -> "Settings":
        """The settings with which a Go position is searched for analysis, and not for a move."""
        return msgspec.structs.replace(self, wide_root=max(self.wide_root, self.analysis_wide_root))

    def changed(self, changes: Mapping[str, object]) -> "Settings":
        """A copy with some fields replaced. Values may be text, and `default` restores a field."""
        settings = self
        for key, value in changes.items():
            name = field_name(key)
            settings = msgspec.structs.replace(settings, **{name: _checked(name, value)})
        return settings


FIXED_AT_LAUNCH = ("net", "human_net", "device", "precision", "batch", "cache_mb", "seed", "log_level", "log_file")
_FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}
_FREE_TEXT = ("net", "human_net", "rules", "name", "version", "log_file")


def field_name(key: str) -> str:
    name = key.strip().lower().replace("-", "_")
    if name not in _FIELDS:
        guess = difflib.get_close_matches(name, _FIELDS, n=1)
        raise InputError(f"unknown setting {key!r}" + (f"; did you mean {guess[0]}?" if guess else ""))
    return name


def _checked(name: str, value: object) -> object:
    field = _FIELDS[name]
    word = value.strip().lower() if isinstance(value, str) else value
    if word == "default":
        return field.default
    if (choices := choices_of(name)) and word not in choices:
        raise InputError(f"bad {name} {value!r}: choose from {', '.join(choices)}")
    checked = read_value(name, value if name in _FREE_TEXT else word, field.type)
    if name == "net" and checked == "":
        raise InputError("bad net '': it must be a file or a name, or `default` for the built-in one")
    if name == "input_format" and checked != 1:
        raise InputError(f"Px0's input format {checked} is not supported, only the classical format 1")
    if name == "constants":
        return spell_constants(read_constants(checked or ""))
    if name == "human_profile" and checked is not None:
        if checked in ("", "_", '""'):  # KataGo's ways to give none
            return None
        read_profile(checked)
    if name == "rules":
        parse_rules(checked)
    if name == "encoding" and checked and not is_encoding(checked):
        raise InputError(f"unknown encoding {value!r}; some are utf-8, gbk, big5, euc-kr, shift_jis and latin-1")
    if name == "komi" and checked * 2 % 1:
        raise InputError(f"bad komi {value!r}: it must be a whole or half point")
    return checked


def choices_of(name: str) -> tuple[str, ...]:
    """The words that a setting accepts, if it is a choice."""
    return choices_in(_FIELDS[name].type)


def choices_in(annotation: object) -> tuple[str, ...]:
    """The words of a `Literal` type, which may be `Annotated`. Any other type has none."""
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    return get_args(annotation) if get_origin(annotation) is Literal else ()
