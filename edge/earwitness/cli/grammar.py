"""Write a grammar from a Home Assistant's exposed entities, areas, floors and sentence triggers.

The token is read from EARWITNESS_HOME_ASSISTANT_TOKEN: a long-lived one, of an administrator.
"""

import argparse
import os
import sys
from pathlib import Path

from earwitness.cli.main import printable
from earwitness.errors import EarwitnessError
from earwitness.saving import save

TOKEN_VARIABLE = "EARWITNESS_HOME_ASSISTANT_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--home-assistant", required=True, metavar="URL", help="such as http://homeassistant.local:8123"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="by default, standard output")
    for name, meaning in (
        ("--risky", "never obey a voice alone for this entity, such as a switch that opens a gate"),
        ("--harmless", "obey a voice alone for this entity, scene or automation, whatever its kind"),
    ):
        parser.add_argument(
            name, action="append", default=[], metavar="ENTITY", help=f"{meaning}; repeatable"
        )


def _require_replaceable(path: Path, header: bytes) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) not in (header, b""):
                raise EarwitnessError(
                    f"{path}: not written by this command, so it stays; choose another output"
                )


def _report(heading: str, lines: list[str]) -> None:
    if lines:
        print(f"{len(lines)} {heading}:", *map(printable, lines), sep="\n  ", file=sys.stderr)


def run(args: argparse.Namespace) -> int:
    try:
        from earwitness.home_assistant.grammar_file import HEADER, write_grammar
        from earwitness.home_assistant.home import read_home
        from earwitness.home_assistant.websocket import asking
    except ModuleNotFoundError as error:
        raise EarwitnessError("`grammar` needs its extra: pip install '.[home-assistant]'") from error
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise EarwitnessError(
            f"set {TOKEN_VARIABLE} to a long-lived access token; make one in your profile, under Security"
        )
    if args.output:
        _require_replaceable(args.output, HEADER)
    with asking(args.home_assistant, token) as ask:
        home = read_home(ask)
    grammar = write_grammar(home, args.risky, args.harmless)
    if args.output:
        save(args.output, grammar.content)
    else:
        sys.stdout.buffer.write(grammar.content)
    exposed = sum(bool(entity.names) for entity in home.entities)
    print(
        f"Read {exposed} exposed entities, {len(home.areas)} areas, {len(home.floors)} floors "
        f"and {len(home.triggers)} trigger sentences.",
        file=sys.stderr,
    )
    _report("left out", grammar.left_out)
    _report("risky, so a voice alone won't open or run them; use the challenge blueprint", grammar.held_back)
    return 0
