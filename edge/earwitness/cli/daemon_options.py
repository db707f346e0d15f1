"""The options that `listen`, `doctor` and `calibrate` share: a configuration, and what overrides it."""

import argparse
from dataclasses import replace
from pathlib import Path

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


def config_from(args: argparse.Namespace) -> Config:
    """The configuration file's settings, with the microphone's options in place of theirs."""
    config = load_config(args.config)
    given = {name: value for name in ("device", *_NUMBERS) if (value := getattr(args, name)) is not None}
    for name in given.keys() & _NUMBERS:
        require_within(f"--{name}", given[name], *LIMITS[f"microphone.{name}"])
    return replace(config, microphone=replace(config.microphone, **given))
