"""Train a bundle, refit its detectors, repeat the paper's experiment, or measure a recogniser."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from earwitness.errors import EarwitnessError

_INTERRUPTED = 130
_ATTACKING = ("corpus", "data", "run", "stage", "shard", "attacks", "attack_steps")
_TRAINING = ("preset", "start", "width", "steps", "batch_s", "synthetic")
# What each command takes. It refuses the rest, as ignoring one would give results for another model.
_OPTIONS = {
    "train": (*_ATTACKING, *_TRAINING, "bundle", "listener", "rehearsal"),
    "detectors": ("data", "run", "stage", "bundle", "listener"),
    "paper": (*_ATTACKING, "model"),
    "error-rates": ("corpus", "model"),
}
_DATA_PARTS = ("benign/index.csv", "attacks/index*.csv", "noise/*", "rooms/*")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _positive(text: str) -> int:
    if not _count(text):
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _existing(text: str) -> Path:
    if not _path(text).exists():
        raise argparse.ArgumentTypeError(f"{text}: no such file or folder")
    return _path(text).absolute()


def _folders(text: str) -> tuple[Path, ...]:
    folders = tuple(_existing(part) for part in text.split(os.pathsep) if part)
    for folder in folders:
        if not any(any(folder.glob(part)) for part in _DATA_PARTS):
            raise argparse.ArgumentTypeError(f"{folder} holds none of {', '.join(_DATA_PARTS)}")
    return folders


def _start(text: str) -> Path | str:
    return text if text == "scratch" else _existing(text)


def _shard(text: str) -> tuple[int, int]:
    which, _, count = text.partition("/")
    if not (which.isdecimal() and count.isdecimal() and 1 <= int(which) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard such as 1/4")
    return int(which) - 1, int(count)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, with the option named as make's variable."""
        named = re.sub(r"^argument --([\w-]+)", lambda match: _variable(match[1]), message)
        self.exit(2, f"error: {named}\n")


def _variable(option: str) -> str:
    return option.upper().replace("-", "_")


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser("python -m earwitness_training.pipeline", description=__doc__)
    add = parser.add_argument
    add("command", choices=_OPTIONS)
    add("--corpus", type=_existing, help="a folder of speech, or one table")
    add("--data", type=_folders, default=(), help="ready-made data folders, separated by colons")
    add("--run", type=_path, help="the folder to work in (runs/COMMAND, or runs/rehearsal)")
    add("--bundle", type=_path, help="the bundle to write (RUN/bundle)")
    add("--stage", help="run only this stage")
    add("--shard", type=_shard, help="make only this part of the attacks, such as 1/4")
    add("--preset", choices=["edge", "paper", "mozilla"], help="the network to train (edge)")
    add("--start", type=_start, help="a checkpoint, or `scratch` (the shipped checkpoint, for edge)")
    add("--width", type=_positive, help="of the layers of a network trained from scratch")
    add("--model", type=_existing, help="for paper and error-rates: a checkpoint or a Mozilla .tflite file")
    add("--listener", type=_existing, help="a hardened listener's .npz file (the shipped one)")
    add("--rehearsal", choices=["yes", "no"], help="by default, train rehearses when there is no GPU")
    add("--steps", type=_positive, help="of training")
    add("--batch-s", type=_positive, help="seconds of audio in a training batch, for each GPU")
    add("--synthetic", type=_count, help="clips to synthesise")
    add("--attacks", type=_positive, help="for each family")
    add("--attack-steps", type=_positive)
    args = parser.parse_args(argv)
    for option, value in vars(args).items():
        if value not in (None, ()) and option not in ("command", *_OPTIONS[args.command]):
            takes = ", ".join(map(_variable, _OPTIONS[args.command]))
            parser.error(f"{args.command} doesn't take {_variable(option)}; it takes {takes}")
    args.preset = args.preset or "edge"
    refusals = {
        "detectors needs DATA=folder": args.command == "detectors" and not args.data,
        "paper needs CORPUS=folder or DATA=folder": args.command == "paper"
        and not (args.corpus or args.data),
        "error-rates needs CORPUS=folder": args.command == "error-rates" and not args.corpus,
        "SYNTHETIC=0 needs CORPUS=folder": args.synthetic == 0 and not args.corpus,
        "SHARD needs STAGE=attacks": args.shard and args.stage != "attacks",
        "WIDTH needs START=scratch, as a checkpoint has its own": args.width
        and args.start != "scratch"
        and (args.start or args.preset == "edge"),
    }
    for message, applies in refusals.items():
        if applies:
            parser.error(message)
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status."""
    args = _arguments(argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    try:
        from earwitness_training.pipeline import commands

        commands.run(args)
    except EarwitnessError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from here.", file=sys.stderr)
        return _INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
