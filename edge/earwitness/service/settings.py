"""Reading a TOML file into frozen dataclasses, and naming whatever in it doesn't fit them."""

import dataclasses
import difflib
import os
import re
import sys
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from earwitness.errors import EarwitnessError
from earwitness.text.invisible import name_invisible

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")
Limits = Mapping[str, tuple[float, float]]  # "section.key" -> its least and greatest value

_KINDS = {str: "text in quotes", Path: "a path in quotes", int: "a whole number", float: "a number"}
_KINDS |= {bool: "true or false"}


class ConfigError(EarwitnessError):
    """A configuration that can't be used."""


def require_within(key: str, value: float, least: float, greatest: float) -> None:
    """Refuse a number outside its limits, or NaN."""
    if not least <= value <= greatest:
        raise ConfigError(f"{key} must be from {least:g} to {greatest:g}, not {value}")


def _all_keys(kind: Any, prefix: str = "") -> Iterable[str]:
    for name, hint in get_type_hints(kind).items():
        yield prefix + name
        if dataclasses.is_dataclass(inner := _without_none(hint)):
            yield from _all_keys(inner, f"{prefix}{name}.")


def _without_none(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) in (Union, types.UnionType) else hint


class _Reader:
    def __init__(self, root: Any, folder: Path, limits: Limits) -> None:
        self._root, self._folder, self._limits = root, folder, limits

    def table(self, kind: Any, table: dict[str, Any], prefix: str = "") -> Any:
        hints = get_type_hints(kind)
        for name in table:
            if hidden := name_invisible(name):
                raise ConfigError(f"the key {prefix + name!r} has {hidden}; type it again")
            if name not in hints:
                raise ConfigError(f"unknown key {prefix}{name}; {self._advice(prefix, name, hints)}")
        for field in dataclasses.fields(kind):
            if field.name not in table and field.default is field.default_factory is dataclasses.MISSING:
                raise ConfigError(f"{prefix}{field.name} is missing")
        return kind(**{name: self._value(prefix + name, hints[name], given) for name, given in table.items()})

    def _advice(self, prefix: str, name: str, siblings: Iterable[str]) -> str:
        elsewhere = [key for key in _all_keys(self._root) if key.rpartition(".")[2] == name]
        near = [prefix + key for key in difflib.get_close_matches(name.lower(), list(siblings), 1)]
        guesses = elsewhere or near
        return f"did you mean {' or '.join(guesses)}?" if guesses else f"known are {', '.join(siblings)}"

    def _hidden(self, hint: Any, given: str, verbatim: bool) -> str | None:
        """A program's arguments, and the name of a file that exists, may hold anything but a NUL."""
        if "\0" in given:
            return name_invisible("\0")
        exists = (hint is Path or "/" in given) and os.path.exists(self._folder / os.path.expanduser(given))  # noqa: PTH110, PTH111
        return None if verbatim or exists else name_invisible(given)

    def _value(self, key: str, hint: Any, given: Any, verbatim: bool = False) -> Any:
        hint = _without_none(hint)
        if dataclasses.is_dataclass(hint):
            if not isinstance(given, dict):
                raise ConfigError(f"{key} must be a section, written [{key}]")
            return self.table(hint, given, f"{key}.")
        if isinstance(given, str) and (hidden := self._hidden(hint, given, verbatim)):
            raise ConfigError(f"{key} has {hidden}; type it again")
        if get_origin(hint) is Literal:
            if not any(given == choice and type(given) is type(choice) for choice in get_args(hint)):
                raise ConfigError(f"{key} must be {' or '.join(map(repr, get_args(hint)))}, not {given!r}")
            return given
        if get_origin(hint) is tuple:
            if not isinstance(given, list) or not given:
                raise ConfigError(f'{key} must be a list such as ["first", "second"], not {given!r}')
            return tuple(self._value(f"each item of {key}", str, item, n > 0) for n, item in enumerate(given))
        if type(given) not in {Path: (str,), float: (int, float)}.get(hint, (hint,)):
            raise ConfigError(f"{key} must be {_KINDS[hint]}, not {given!r}")
        if isinstance(given, str) and not given.strip():
            raise ConfigError(f"{key} must not be {given!r}; give a value, or leave the key out")
        if key in self._limits:
            require_within(key, given, *self._limits[key])
        try:
            return self._folder / Path(given).expanduser() if hint is Path else hint(given)
        except RuntimeError as error:
            raise ConfigError(f"{key}: no home folder is known for {given!r}") from error


def _culprit(text: str, error: Exception) -> str:
    """Name a character that looks right but isn't, at or after the place of a syntax error."""
    if not (place := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :].partition("#")[0]
    if hidden := name_invisible(rest):
        return f"; that line has {hidden}, so type it again"
    return "; that line has curly quotes, so type straight ones" if re.search("[\u2018-\u201e]", rest) else ""


def read_settings(kind: type[T], path: Path, limits: Limits) -> T:
    """Read a file whose sections are `kind`'s fields. Paths in it count from its own folder."""
    try:
        table = tomllib.loads(text := path.read_text("utf-8-sig"))
        settings: T = _Reader(kind, path.absolute().parent, limits).table(kind, table)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}{_culprit(text, error)}") from error
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error
    return settings
