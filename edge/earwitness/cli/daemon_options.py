"""Options that the services and their tools share, and how a service starts."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from earwitness.cli.main import printable
from earwitness.cli.options import add_guard_options, guard_keywords
from earwitness.errors import BundleError
from earwitness.guard import Guard, names_a_file
from earwitness.service.config import LIMITS, Config, load_config
from earwitness.service.settings import require_within

_NUMBERS = ("rate", "channels", "channel")


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file; other options override it")


def add_microphone_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("microphone")
    group.add_argument("--device", metavar="NAME", help="its name or a part of it; `doctor` lists them")
    group.add_argument("--rate", type=int, metavar="HZ", help="by default the device's own")
    group.add_argument("--channels", type=int, metavar="N", help="by default the device's own")
    group.add_argument("--channel", type=int, metavar="N", help="the one to listen to, counted from 0")


def add_service_options(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--verbose", action="store_true", help="log every transcript, not only blocked ones")
    parser.add_argument("--allow-rehearsal", action="store_true", help="run a bundle that guards nothing")
    add_guard_options(parser)


def config_from(args: argparse.Namespace) -> Config:
    """The configuration file's settings, with the microphone's options in place of theirs."""
    config = load_config(args.config)
    given = {name: value for name in ("device", *_NUMBERS) if (value := vars(args).get(name)) is not None}
    for name in given.keys() & _NUMBERS:
        require_within(f"--{name}", given[name], *LIMITS[f"microphone.{name}"])
    return replace(config, microphone=replace(config.microphone, **given))


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"earwitness: {printable(record.message)}"


@contextmanager
def in_service(args: argparse.Namespace, *, dictation: bool = False) -> Iterator[tuple[Config, Guard]]:
    """The configuration and the guard of `listen` or `serve`, with the log on standard error meanwhile.

    With `dictation`, Whisper transcribes unless a grammar, a Mozilla model or another transcriber is chosen.
    """
    config = config_from(args)
    chosen = config.guard.keywords() | guard_keywords(args)
    if dictation and "commands" not in chosen and not ("model" in chosen and names_a_file(chosen["model"])):
        chosen.setdefault("transcriber", "whisper")
    guard = Guard(**chosen)
    if guard.bundle.manifest.rehearsal and not args.allow_rehearsal:
        raise BundleError(
            f"{guard.bundle.folder}: a rehearsal bundle, trained too briefly to guard anything; "
            "use another, or add --allow-rehearsal to try it"
        )
    logger, handler = logging.getLogger("earwitness"), logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logger.setLevel(logging.DEBUG if args.verbose else logging.INFO)
    logger.addHandler(handler)
    try:
        yield config, guard
    finally:
        logger.removeHandler(handler)
