"""GTP commands for rules and settings. Settings answer to KataGo's names as well as their own."""

import json
from collections.abc import Mapping

import msgspec

from configs.katago import ALWAYS_OFF, SAME_MEANING
from engine.errors import InputError
from engine.games.go.rules import parse_rules, rules_name
from engine.settings import FIXED_AT_LAUNCH, Settings, field_name
from protocols.gtp.request import Request, boolean
from protocols.gtp.session import Handler, Session

PARAMS = (*SAME_MEANING, "allowResignation", *ALWAYS_OFF, *Settings.__struct_fields__)
_BY_LOWER_CASE = {name.lower(): field for name, field in SAME_MEANING.items()}


def set_rules(session: Session, request: Request) -> None:
    session.set_rules(parse_rules(request.text))


def set_rule(session: Session, request: Request) -> None:
    rule, value = request.take("RULE", "VALUE")
    session.set_rules(session.game.rules.changed({rule: value}))


def kgs_rules(session: Session, request: Request) -> None:
    name = request.take("RULES")[0].lower()
    session.set_rules(parse_rules("chinese-kgs" if name == "chinese" else name))


def _field(name: str) -> str:
    return _BY_LOWER_CASE.get(name.lower()) or field_name(name)


def _value(session: Session, name: str) -> object:
    if name.lower() in map(str.lower, ALWAYS_OFF):
        return False
    if name.lower() == "allowresignation":
        return session.settings.resign_below > 0
    live = {
        "human_profile": session.settings.human_profile or "",
        "ignore_history": session.settings.ignore_history,
        "threads": session.settings.thread_count,
        "komi": session.game.komi,
        "rules": rules_name(session.game.rules),
    }
    value = live.get(_field(name), getattr(session.settings, _field(name)))
    return "default" if value is None else value


def get_param(session: Session, request: Request) -> str:
    value = _value(session, *request.take("NAME"))
    return value if isinstance(value, str) else json.dumps(value)


def get_params(session: Session, _: Request) -> str:
    return json.dumps({name: _value(session, name) for name in PARAMS})


def _as_settings(session: Session, given: Mapping[str, object]) -> dict[str, object]:
    changes: dict[str, object] = {}
    for name, value in given.items():
        if name.lower() in map(str.lower, ALWAYS_OFF):
            if boolean(str(value)):
                raise InputError(f"{name} is not supported, and can only be false")
        elif name.lower() == "allowresignation":
            threshold = session.settings.resign_below or session.resign_below
            changes["resign_below"] = threshold if boolean(str(value)) else 0
        else:
            changes[_field(name)] = value
    return changes


def _change(session: Session, given: Mapping[str, object]) -> None:
    changes, before = _as_settings(session, given), session.settings
    settings = session.settings.changed(changes)
    for name in FIXED_AT_LAUNCH:
        if getattr(settings, name) != getattr(session.settings, name):
            raise InputError(f"{name} can only be set at launch")
    game = session.game
    if "rules" in changes:
        session.player.prepare(game := game.under(parse_rules(settings.rules)))  # a net may refuse them
    session.engine.configure(settings)
    session.game, session.resign_below = game, before.resign_below or session.resign_below
    if settings.ignore_history != before.ignore_history:
        session.engine.forget()
    if "komi" in changes:
        session.game.komi = settings.komi


def set_param(session: Session, request: Request) -> None:
    if len(request.words) < 2:
        raise InputError("syntax error: expected kata-set-param NAME VALUE")
    name, value = request.text.split(maxsplit=1)
    _change(session, {name: value})


def set_params(session: Session, request: Request) -> None:
    try:
        _change(session, msgspec.json.decode(request.text, type=dict[str, bool | int | float | str]))
    except msgspec.DecodeError as error:
        raise InputError(f"syntax error: expected a JSON object of settings: {error}") from None


COMMANDS: dict[str, Handler] = {
    "kata-get-rules": lambda session, _: session.game.rules.to_json(),
    "kata-set-rules": set_rules,
    "kata-set-rule": set_rule,
    "kgs-rules": kgs_rules,
    "kata-get-param": get_param,
    "kata-get-params": get_params,
    "kata-set-param": set_param,
    "kata-set-params": set_params,
    "kata-list-params": lambda *_: " ".join(PARAMS),
}
