"""The options that choose a guard, shared by the commands."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earwitness.guard import Guard

_KEYWORDS = ("model", "detector", "transcriber", "commands", "wake", "threshold", "seed")


def add_guard_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each keyword of `Guard`. All default to None, so a configuration can fill them in."""
    group = parser.add_argument_group("guard")
    group.add_argument(
        "--model", type=Path, metavar="PATH", help="a bundle folder, or a Mozilla DeepSpeech .tflite file"
    )
    group.add_argument("--detector", metavar="NAME", help="default, or one of the paper's: wer, adr, paper")
    group.add_argument("--transcriber", metavar="NAME", help="what writes the words: deep-speech or whisper")
    group.add_argument("--commands", type=Path, metavar="FILE", help="accept only this grammar's commands")
    group.add_argument("--wake", metavar="PHRASE", help="a phrase that must come before every command")
    group.add_argument(
        "--threshold", type=float, metavar="SCORE", help="block above this score, as `calibrate` proposes"
    )
    group.add_argument("--seed", type=_whole_number, metavar="N", help="fix an older bundle's scramble")


def add_channel_option(parser: argparse.ArgumentParser) -> None:
    """Add `--channel`, for a command that reads clips."""
    parser.add_argument(
        "--channel",
        type=_whole_number,
        metavar="N",
        help="judge only this channel, counted from 0 (default: all)",
    )


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 up, not {text!r}")
    return int(text)


def guard_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Guard` that were given on the command line."""
    return {name: value for name in _KEYWORDS if (value := getattr(args, name)) is not None}


def guard_from(args: argparse.Namespace, **defaults: Any) -> "Guard":
    """The guard that the command line asks for, with `defaults` for the options that it leaves out."""
    from earwitness.guard import Guard

    return Guard(**defaults | guard_keywords(args))
