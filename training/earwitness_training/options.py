"""Readers for the values of `earwitness-lab`'s options, to name in a parameter's `Annotated`."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from earwitness.errors import EarwitnessError
from earwitness_training.data.folders import Data

_DATA_PARTS = (
    "benign",
    "attacks",
    "noise",
    "rooms",
    "coffee",
    "outside",
    "music",
    "text",
    "talk",
    "wake",
    "chimes",
    "negations",
)


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is not among those known, and list them."""
    if unknown := set(names) - set(known):
        raise EarwitnessError(f"no {kind} named {min(unknown)!r}; there are {', '.join(known)}")


def at_least(lowest: int) -> Callable[[str], int]:
    """A reader of whole numbers."""

    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise ArgumentTypeError(f"must be a whole number from {lowest} up, not {text!r}")
        return int(text)

    return read


def one_of(names: Collection[str]) -> Callable[[str], str]:
    """A reader of names."""

    def read(text: str) -> str:
        if text not in names:
            raise ArgumentTypeError(f"must be one of {', '.join(names)}, not {text!r}")
        return text

    return read


def path(text: str) -> Path:
    """With "~" expanded, which no shell does after "--option=" or in a make variable."""
    return Path(text).expanduser()


def existing(text: str) -> Path:
    """A file or folder that is there."""
    if not path(text).exists():
        raise ArgumentTypeError(f"{text}: no such file or folder")
    return path(text).absolute()


def data(text: str) -> Data:
    """Data folders, with colons between."""
    folders = tuple(existing(part) for part in text.split(os.pathsep) if part)
    for folder in folders:
        if not any((folder / part).is_dir() for part in _DATA_PARTS):
            raise ArgumentTypeError(f"{folder} holds none of {'/, '.join(_DATA_PARTS)}/")
    return Data(folders)
