"""Plain functions as subcommands, so that each option is declared once, where it is used."""

import argparse
import importlib
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from earwitness.cli.main import Program
from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.data.folders import Data

_READERS = {int: options.at_least(1), Path: options.path, Data: options.data}


class Command:
    """Each `Annotated[type, "help"]` parameter is an argument, or an option if it is keyword-only.

    A third item in `Annotated` replaces the type's usual reader. The function may return an exit status.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__doc__ = function, inspect.getdoc(function)
        parameters = inspect.signature(function).parameters.values()
        self.parameters = [each for each in parameters if get_origin(each.annotation) is Annotated]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        for each in self.parameters:
            kind, about, *reader = get_args(each.annotation)
            how: dict[str, Any] = {"nargs": "+"} if get_origin(kind) is list else {}
            if get_origin(kind) is Literal:
                how = {"choices": get_args(kind)}
            elif kind is bool:
                how = {"action": "store_true"}
            else:
                kind = (get_args(kind) or [kind])[0]  # of `list[kind]` or `kind | None`
                how["type"] = reader[0] if reader else _READERS.get(kind, kind)
            if each.kind is not each.KEYWORD_ONLY:
                how |= {} if each.default is each.empty else {"nargs": "?", "default": each.default}
                parser.add_argument(each.name, metavar=each.name.upper(), help=about, **how)
                continue
            about += " (default: %(default)s)" if type(each.default) in (int, float, str) else ""
            how |= {"required": True} if each.default is each.empty else {"default": each.default}
            parser.add_argument(f"--{each.name.replace('_', '-')}", help=about, **how)

    def keywords(self, args: argparse.Namespace) -> dict[str, Any]:
        """The function's share of a command line."""
        return {each.name: getattr(args, each.name) for each in self.parameters}

    def run(self, args: argparse.Namespace) -> int:
        return int(self.function(**self.keywords(args)) or 0)


def program(
    name: str, about: str, table: Mapping[str, tuple[str, str]], adapt: Callable[[str, Any], Any]
) -> Program:
    """`table` has each subcommand's "module:name" in this package and its summary."""

    def load(command: str) -> Any:
        module, member = table[command][0].split(":")
        try:
            return adapt(command, getattr(importlib.import_module(f"earwitness_training.{module}"), member))
        except ModuleNotFoundError as error:
            advice = "run `make lab`, or install earwitness[train,compare]"
            raise EarwitnessError(f"{command} needs the package {error.name}; {advice}") from error

    return Program(name, about, {command: summary for command, (_, summary) in table.items()}, load)
