"""`earwitness-lab study`: run one study, and keep its tables with what is needed to repeat them."""

import argparse
import inspect
import os
import platform
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from earwitness.benchmark import board
from earwitness.bundle import SHIPPED, Bundle
from earwitness.cli.parallel import usable_cores
from earwitness.saving import save
from earwitness_training import options
from earwitness_training.cli.functions import Command, program
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Table

STUDIES = {
    "detector": ("evaluation.detector:run", "attacks caught and genuine speech rejected"),
    "veto": ("evaluation.veto:run", "how often genuine speakers are asked to confirm, or refused"),
    "baselines": ("evaluation.baselines.study:run", "published detectors beside ours"),
    "white-box": ("evaluation.attacker:run", "how often an attacker who knows the gate gets through"),
    "recipe": ("evaluation.recipe:run", "two runs of the recipe, side by side"),
    "paper": ("evaluation.paper_protocol:run", "the paper's detectors on ready-made clips and attacks"),
    "error-rates": ("evaluation.accuracy:run", "the recogniser's word and character errors"),
    "coffee": ("evaluation.commands.coffee:run", "real coffee orders under their grammar"),
    "commands": ("evaluation.commands.near_misses:run", "short commands, near misses and other talk"),
    "grammar-speed": ("evaluation.commands.speed:run", "what small and large grammars cost"),
    "claims": ("evaluation.claims.support:run", "true and wrong claims of other recognisers"),
    "transcriber": (
        "evaluation.claims.transcriber:run",
        "word errors with our own Whisper transcribing",
    ),
    "proxy": ("evaluation.claims.proxy:run", "the Wyoming proxy in front of a real service"),
    "home-assistant": ("evaluation.home_assistant.study:run", "`serve` in a real Home Assistant"),
    "listen": (
        "evaluation.listen.hearing:run",
        "orders heard in a stream, and what retries gain an attacker",
    ),
    "living-room": ("evaluation.listen.living_room:run", "orders over backgrounds, chimes and pauses"),
    "television": ("evaluation.listen.television:run", "hours of talk and music, with a wake phrase"),
    "challenge": ("evaluation.listen.challenge:run", "real speakers' answers to the spoken challenge"),
    "microphone": ("evaluation.listen.microphone:run", "idle CPU and memory on a microphone"),
    "soak": ("evaluation.listen.soak:run", "the daemon over hours of talk and noise"),
    "speed": ("evaluation.speed.compare:run", "the guard's speed beside Mozilla DeepSpeech and PocketSphinx"),
    "interfaces": ("evaluation.speed.interfaces:run", "each interface on short and long input"),
    "mozilla-speed": ("evaluation.mozilla.speed:run", "time and memory of a Mozilla model"),
    "mozilla-clients": ("evaluation.mozilla.check:run", "agreement with Mozilla's and Coqui's own clients"),
}


def _words(value: object) -> list[str]:
    """An option's value as typed, but with only the last part of a path, which is all that others need."""
    if isinstance(value, Data):
        return [os.pathsep.join(folder.resolve().name for folder in value.folders)]
    if isinstance(value, list):
        return [word for each in value for word in _words(each)]
    if isinstance(value, Path) or Path(str(value)).is_absolute():
        return [Path(str(value)).name]
    return [] if value is True else [str(value)]


class Study(Command):
    """A function `run(data, bundle, *, options)` that yields tables. Its docstring gives the method."""

    def __init__(self, name: str, function: Callable[..., Iterable[Table]]) -> None:
        super().__init__(function)
        self.name = name

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add, page = parser.add_argument, Path("docs", "results", f"{self.name}.md")
        add("--data", type=options.data, default=Data(), help="data folders, with colons between")
        add("--bundle", type=options.existing, default=SHIPPED, help="a bundle (default: the shipped one)")
        add("--output", type=options.path, default=page, help="the page to write (default: %(default)s)")
        super().add_arguments(parser)

    def _command_line(self, args: argparse.Namespace) -> str:
        defaults = {"data": Data(), "bundle": SHIPPED} | {each.name: each.default for each in self.parameters}
        words = ["earwitness-lab", "study", self.name]
        for name, default in defaults.items():
            if (value := getattr(args, name)) != default:
                words += [f"--{name.replace('_', '-')}", *_words(value)]
        return shlex.join(words)

    def run(self, args: argparse.Namespace) -> int:
        title = STUDIES[self.name][1]
        page = [f"# {title[0].upper()}{title[1:]}", inspect.getdoc(self.function)]
        page.append(
            f"Written by `{self._command_line(args)}`, on {board.name()} "
            f"({platform.machine()}, cores: {usable_cores()}) with Python {platform.python_version()}."
        )
        for table in self.function(args.data, Bundle(args.bundle), **self.keywords(args)):
            print(table, end="\n\n", flush=True)
            page.append(str(table))
        args.output.parent.mkdir(parents=True, exist_ok=True)
        save(args.output, "\n\n".join(filter(None, page)).encode() + b"\n")
        print(f"Written to {args.output}")
        return 0


STUDY = program("earwitness-lab study", "Measure a bundle, and write the tables to a page.", STUDIES, Study)
