"""The command line. It parses, and then imports only what the subcommand needs."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from configs import load_settings, preset_names
from engine import __version__
from engine.errors import XianshouError
from engine.settings import Settings, choices_of

FLAGS = {
    "net": ("FILE|NAME", "an ONNX file or one of KataGo's nets; none means random playouts"),
    "visits": ("N", "the most visits for a move"),
    "threads": ("N", "cores to keep busy"),
    "backup": ("RULE", ", ".join(choices_of("backup"))),
    "device": ("NAME", ", ".join(choices_of("device"))),
    "precision": ("NAME", ", ".join(choices_of("precision"))),
    "seed": ("N", "with one thread, makes a search repeat exactly"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"xianshou: {message}\n")


def _add_engine_options(parser: argparse.ArgumentParser, suffix: str) -> None:
    """They may stand before or after a subcommand; `suffix` keeps the two places' lists apart."""
    options = parser.add_argument_group("engine options")
    for name, (kind, text) in FLAGS.items():
        options.add_argument(f"--{name}", metavar=kind, help=text, default=argparse.SUPPRESS)
    for name, kind, text in (
        ("config", "FILE|PRESET", f"a TOML file, or one of {', '.join(preset_names())}"),
        ("set", "KEY=VALUE", "any setting"),
    ):
        options.add_argument(f"--{name}", dest=name + suffix, action="append", default=[], metavar=kind, help=text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="xianshou", description="A Go engine. With no command it speaks GTP.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"xianshou {__version__}")
    parser.set_defaults(run=_gtp, config_after=[], set_after=[])
    _add_engine_options(parser, "")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, text: str, run: object) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        subparser.set_defaults(run=run)
        _add_engine_options(subparser, "_after")
        return subparser

    command("gtp", "play and analyse Go over GTP", _gtp)
    bench = command("bench", "measure visits a second, and where the time goes", _bench)
    bench.add_argument("--katago", metavar="PATH", help="KataGo's program, to measure it on the same net and positions")
    bench.add_argument("--free", action="store_true", help="use a net that costs nothing, to time the search alone")
    return parser


def _gtp(settings: dict[str, Settings], _: argparse.Namespace) -> None:
    from protocols.console import Console
    from protocols.gtp.server import Server

    Server(settings["go"], Console.standard()).run()


def _bench(settings: dict[str, Settings], arguments: argparse.Namespace) -> None:
    from lab.bench import bench
    from protocols.logs import start_logs

    start_logs(settings["go"])
    bench(settings["go"], arguments.katago, arguments.free)


def main(words: Sequence[str] | None = None) -> None:
    from protocols.console import leave

    arguments = _parser().parse_args(words)
    flags = {name: getattr(arguments, name) for name in FLAGS if name in arguments}
    try:
        settings = load_settings(arguments.config + arguments.config_after, arguments.set + arguments.set_after, flags)
        arguments.run(settings, arguments)
    except XianshouError as error:
        sys.stdout.flush()
        leave(1, str(error))
    except KeyboardInterrupt:
        leave(130)


if __name__ == "__main__":
    main()
