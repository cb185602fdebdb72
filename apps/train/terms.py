"""The terms of a training run: what decides each source's shards, and what decides the fit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from apps import first_release
from apps.games import game_class
from apps.provenance import NOT_AT_FIXED_VISITS, Inputs, Provenance
from apps.train.recipe import DECAY, Recipe
from apps.train.records import Record
from apps.train.teachers import search_settings
from engine.games.go.rules import parse_rules, rules_name
from nets.files import built_in

ADVICE = "use another --out, and --data to take these shards along"
FIRST_CENTIPAWNS = 300.0  # the default, before a teacher's scale was measured
_OWN_RULES = {"komi": re.compile(rb"KM\s*\[\s*[-+.\d]"), "rules": re.compile(rb"RU\s*\[\s*[^\s\]]")}
_FIRST_SHAPES = {"go": {"blocks": 6, "channels": 32, "rows": 64}, "xiangqi": {"channels": 128, "rows": 1024}}


def _add_teacher(inputs: Inputs, recipe: Recipe) -> None:
    inputs.add_file("teacher", recipe.teacher)
    inputs.add_command("teacher_command", recipe.teacher_command, None)
    if recipe.teacher_command:
        inputs.add_command("setup", recipe.setup, None, is_program=False)
        inputs.add({name: getattr(recipe, name) for name in ("protocol", "depth", "teacher_lines", "centipawns")})


def labelling_inputs(recipe: Recipe, source: str, records: Sequence[Record]) -> Inputs:
    """What decides all the shards of a source. What decides only one is in its `Task`."""
    inputs, settings, kind = Inputs(recipe.game), recipe.settings, game_class(recipe.game)
    if "komi" in kind.own_settings:  # a record that names no komi or rules gets those of the settings
        unused = [name for name, own in _OWN_RULES.items() if all(own.search(record.data) for record in records)]
        inputs.add({"komi": settings.komi, "rules": rules_name(parse_rules(settings.rules))}, ignored=unused)
    if source == "records":
        return inputs
    inputs.add({"seed": recipe.seed, "records": "given" if recipe.records else None})
    if kind.has_sizes:
        inputs.add({"sizes": recipe.sizes})
    if source == "teacher":
        _add_teacher(inputs, recipe)
        inputs.add_later_term("weak_games", recipe.weak_games, before=0)
        inputs.add_later_term("problems", recipe.problems, before=0)
    else:
        inputs.add({"td_lambda": recipe.td_lambda})
        if source == "trees":
            inputs.add_later_term("stride", recipe.stride, before=0)
        unheeded = (*NOT_AT_FIXED_VISITS, "seed", "komi", "rules", "advantage", "move_limit", "repetition_rule")
        inputs.add_settings(search_settings(recipe, source), ignored=unheeded)
    return inputs


def fitting_inputs(recipe: Recipe, blocks: int | None, channels: int, rows: int) -> Inputs:
    """What decides a checkpoint, besides the data."""
    inputs = Inputs(recipe.game)
    inputs.add_file("start", recipe.start)
    inputs.add({"blocks": blocks, "channels": channels}, ignored=("blocks", "channels") if recipe.start else ())
    inputs.add({"widened to": recipe.channels if recipe.start else None})
    inputs.add({"rows": rows} | {name: getattr(recipe, name) for name in ("steps", "rate", "resample", "seed")})
    inputs.add_later_term("decay", recipe.decay, before=DECAY)
    return inputs


def _identify_net(stored: Provenance, name: str, given: str | None, game: str) -> None:
    """Take a net of the stored name for the same one, since format 1 kept only the last part of its path."""
    if stored.terms.get(name) == built_in(game).name:
        stored.digests[name] = first_release.BUILT_IN[game]
    elif given and stored.terms.get(name) == Path(given).name:
        stored.terms[name] = given


def migrated_labelling(terms: Mapping[str, Any], source: str, recipe: Recipe) -> Provenance:
    """A source's provenance, from the terms in a run.json of format 1."""
    game = terms["game"]
    defaults = first_release.defaults_of(game)
    fields = {"out": "", "settings": first_release.settings_of(terms["settings"] | {"seed": terms["seed"]}, defaults)}
    stored = first_release.provenance_of(
        labelling_inputs(msgspec.convert({"centipawns": FIRST_CENTIPAWNS, **terms, **fields}, Recipe), source, ()),
        game,
        defaults,
    )
    for name in ("komi", "rules"):  # they were not kept
        stored.terms.pop(name, None)
    _identify_net(stored, "teacher", recipe.teacher, game)
    _identify_net(stored, "settings net", recipe.settings.net, game)
    return stored


def migrated_fitting(terms: Mapping[str, Any], recipe: Recipe) -> Provenance:
    """A fit's provenance, from the terms in a checkpoint of format 1."""
    usual = _FIRST_SHAPES[recipe.game]
    stored = Provenance({name: usual.get(name) if value is None else value for name, value in terms.items()})
    _identify_net(stored, "start", recipe.start, recipe.game)
    return stored
