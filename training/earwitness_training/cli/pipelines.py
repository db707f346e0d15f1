"""`earwitness-lab train`, `detectors` and `paper`. Make's variables are these options, in capitals."""

import argparse
from typing import Any

from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.data.folders import Data


def _shard(text: str) -> tuple[int, int]:
    which, _, count = text.partition("/")
    if not (which.isdecimal() and count.isdecimal() and 1 <= int(which) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard such as 1/4")
    return int(which) - 1, int(count)


def _start(text: str) -> object:
    return text if text == "scratch" else options.existing(text)


_POSITIVE = options.at_least(1)
_OPTIONS: dict[str, tuple[Any, str]] = {
    "corpus": (options.existing, "a folder of speech, or one table"),
    "data": (options.data, "ready-made data folders, with colons between"),
    "transcribed": (options.data, "data folders to refit the second opinion's detectors to"),
    "run": (options.path, "the folder to work in (default: runs/COMMAND, or runs/rehearsal)"),
    "bundle": (options.path, "the bundle to write (default: RUN/bundle)"),
    "stage": (str, "run only this stage"),
    "shard": (_shard, "make only this part of the attacks, such as 1/4"),
    "preset": (["edge", "paper", "mozilla"], "the network to train (default: edge)"),
    "start": (_start, "a checkpoint, or `scratch` (default: the shipped checkpoint, for edge)"),
    "width": (_POSITIVE, "of the layers of a network trained from scratch"),
    "model": (options.existing, "a checkpoint or a Mozilla .tflite file"),
    "listener": (options.existing, "a hardened listener's .npz file (default: the shipped one)"),
    "rehearsal": (["yes", "no"], "by default, yes when there is no GPU"),
    "steps": (_POSITIVE, "of training"),
    "batch_s": (_POSITIVE, "seconds of audio in a training batch, for each GPU"),
    "synthetic": (options.at_least(0), "clips to synthesise"),
    "attacks": (_POSITIVE, "for each family"),
    "attack_steps": (_POSITIVE, "for each attack"),
}


class Pipeline:
    """One of the three. It refuses the others' options, as ignoring one would measure another model."""

    def __init__(self, name: str, about: str, takes: list[str]) -> None:
        self._name, self.__doc__, self._takes = (
            name,
            f"{about} The same command resumes a stopped run.",
            takes,
        )

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        for name in self._takes:
            kind, about = _OPTIONS[name]
            how: dict[str, Any] = {"choices" if isinstance(kind, list) else "type": kind}
            parser.add_argument(f"--{name.replace('_', '-')}", help=about, **how)
        parser.set_defaults(
            **dict.fromkeys(_OPTIONS) | {"command": self._name, "data": Data(), "preset": "edge"}
        )

    def run(self, args: argparse.Namespace) -> int:
        from_checkpoint = args.start != "scratch" and (args.start or args.preset == "edge")
        for message, applies in {
            "detectors needs --data": self._name == "detectors" and not args.data.folders,
            "paper needs --corpus or --data": self._name == "paper"
            and not (args.corpus or args.data.folders),
            "--synthetic=0 needs --corpus": args.synthetic == 0 and not args.corpus,
            "--shard needs --stage=attacks": args.shard and args.stage != "attacks",
            "--width needs --start=scratch, as a checkpoint has its own": args.width and from_checkpoint,
        }.items():
            if applies:
                raise EarwitnessError(message)
        from earwitness_training.pipeline import commands

        commands.run(args)
        return 0


TRAIN = Pipeline(
    "train", "From speech to a bundle and a report.", [name for name in _OPTIONS if name != "model"]
)
DETECTORS = Pipeline(
    "detectors", "Refit a bundle's detectors.", ["data", "transcribed", "run", "stage", "bundle", "listener"]
)
PAPER = Pipeline(
    "paper",
    "Repeat the paper's experiment.",
    ["corpus", "data", "run", "stage", "shard", "attacks", "attack_steps", "model"],
)
