"""A grammar file as plain data, read so that YAML's guesses never change what is said."""

import difflib
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml

from earwitness.grammar.templates import GrammarError
from earwitness.text.invisible import locate_invisible, name_invisible

MAX_FILE_BYTES = 1_000_000
_MAX_NODES = MAX_FILE_BYTES  # only aliases can make more than the file has bytes
_MAX_DEPTH = 50
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_RETYPE = "delete it, or type an ordinary space in its place"
_KINDS = {dict: "a mapping of names to values", list: "a list", str: "text"}

_Shape = TypeVar("_Shape", dict[str, Any], list[Any], str)


class _Unquoted(str):
    """A scalar without quotes. It is text wherever it is spoken, so `off`, `no` and `007` stay as written."""


def _require_visible(text: str, what: str) -> None:
    if name := name_invisible(text):
        raise GrammarError(f"{what} has {name}; {_RETYPE}")


def typed(value: Any) -> Any:
    """A value for a slot or a setting: unquoted numbers, `true`, `false` and `null` get their types."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, _Unquoted):
        return value
    if value.lower() in _CONSTANTS:
        return _CONSTANTS[value.lower()]
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[1] else int(value)
    visible = "".join(character for character in value if not name_invisible(character)).strip()
    if visible != value and (visible.lower() in _CONSTANTS or _NUMBER.fullmatch(visible)):
        _require_visible(value, f"the value {visible!r}")
    return str(value)


def expect(kind: type[_Shape], value: Any, what: str) -> _Shape:
    """The value, if it has that shape. A missing or blank one is empty."""
    if value is None or value == "":
        return kind()
    if not isinstance(value, kind):
        if isinstance(value, str):
            _require_visible(value, what)
        hint = "; put it in quotes" if kind is str else ""
        raise GrammarError(f"{what} must be {_KINDS[kind]}, not {value!r:.80}{hint}")
    return str(value) if isinstance(value, str) else value


def fields(value: Any, what: str, known: str) -> dict[str, Any]:
    """A mapping with only the space-separated `known` keys, as a mistyped one would be silently ignored."""
    mapping: dict[str, Any] = expect(dict, value, what)
    if unknown := [key for key in mapping if key not in known.split()]:
        raise GrammarError(
            f"{what} has the unknown key {unknown[0]!r}; it may have {', '.join(known.split())}"
        )
    return mapping


def marked_risky(owner: dict[str, Any]) -> bool:
    """Whether a block or a value has `metadata: {confirm: true}`. Slips are refused."""
    metadata = typed(owner.get("metadata"))
    if "confirm" in str(metadata).lower() and not isinstance(metadata, dict):
        raise GrammarError(f"`metadata` must be written {{confirm: true}}, not {metadata!r:.80}")
    if not isinstance(metadata, dict):
        return False
    for key, value in metadata.items():
        if (
            key != "confirm"
            and value in (True, None)
            and difflib.get_close_matches(key.lower(), ["confirm"], 1, 0.7)
        ):
            raise GrammarError(f"`metadata` has the key {key!r}; did you mean `confirm: true`?")
    if not isinstance(confirm := metadata.get("confirm", False), bool):
        raise GrammarError(f"`confirm` must be true or false, without quotes, not {confirm!r:.80}")
    return confirm


class _Reader:
    """Builds data from the parser's events, since PyYAML's own loaders let a repeated key hide the first."""

    def __init__(self, text: str) -> None:
        self._events = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0

    def document(self) -> Any:
        found = [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        found = [document for document in found if document != ""]
        if len(found) > 1:
            raise GrammarError("there are several YAML documents; remove the `---` between them")
        return found[0] if found else None

    def _node(self, event: Any, depth: int) -> Any:
        line, before = f"line {event.start_mark.line + 1}", self._nodes
        self._nodes += 1
        if depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            raise GrammarError(f"{line}: the YAML is nested or aliased too deeply")
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise GrammarError(f"{line}: there is no anchor named {event.anchor!r}")
            value, size = self._anchors[event.anchor]
            self._nodes += size
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise GrammarError(f"{line}: the tag {event.tag} is not supported")
        if isinstance(event, yaml.ScalarEvent):
            if control := _CONTROL.search(event.value):
                _require_visible(control[0], line)
            value = event.value if event.style or event.tag else _Unquoted(event.value)
        else:
            value = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                is_key = isinstance(event, yaml.MappingStartEvent) and len(value) % 2 == 0
                if is_key and isinstance(inner, yaml.ScalarEvent):
                    _require_visible(inner.value, f"line {inner.start_mark.line + 1}")
                value.append(self._node(inner, depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                value = self._mapping(value, line)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _mapping(self, items: list[Any], line: str) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if (name := expect(str, key, f"{line}: a key")) in mapping:
                raise GrammarError(
                    f"{name!r} appears twice in the mapping that starts on {line}; merge the two"
                )
            mapping[name] = value
        bases = mapping.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            mapping = expect(dict, base, f"{line}: what `<<` merges") | mapping
        return mapping


def read_document(path: Path) -> Any:
    """The file's content as dicts, lists and strings."""
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise GrammarError(f"can't read it: {error.strerror}") from error


def parse_document(content: bytes) -> Any:
    """A file's bytes as dicts, lists and strings."""
    if len(content) > MAX_FILE_BYTES:
        raise GrammarError(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        text = content.decode("utf-8-sig")
        return _Reader(text).document()
    except UnicodeDecodeError as error:
        raise GrammarError("it is not plain UTF-8 text; save it as UTF-8") from error
    except yaml.reader.ReaderError as error:
        cause = locate_invisible(text) or "it has a control character"
        raise GrammarError(f"{cause}; delete it, and save the file as plain UTF-8 text") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if hidden := locate_invisible(text):
            raise GrammarError(f"line {line} is not valid YAML, and {hidden}; {_RETYPE}") from error
        raise GrammarError(
            f"line {line} is not valid YAML ({error.problem}); indent with spaces, "
            "and put quotes around a template that starts with [ or { or has a colon"
        ) from error
