"""Home Assistant's layout of intents, rules and lists, resolved into templates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hassil

from earwitness.grammar import wording
from earwitness.grammar.document import expect, fields, marked_risky, read_document, typed
from earwitness.grammar.lists import number_range, read_list
from earwitness.grammar.templates import (
    GrammarError,
    OneOf,
    Part,
    Slot,
    Template,
    Templates,
    Values,
    naming,
)

MAX_TOTAL_VALUES = 20_000

# `responses`, `response` and `settings` don't change what is heard, and are ignored.
_FILE_KEYS = "language intents lists expansion_rules skip_words responses settings"
_BLOCK_KEYS = (
    "sentences slots lists expansion_rules requires_context excludes_context name_domains inferred_domain "
    "required_keywords response metadata settings"
)


class _Lists:
    """Reads each list of a file once."""

    def __init__(self) -> None:
        self.read: dict[object, Values] = {}

    def keep(self, key: object, values: Values) -> None:
        self.read[key] = values
        if sum(len(values.entries) for values in self.read.values()) > MAX_TOTAL_VALUES:
            raise GrammarError(f"the lists have more than the limit of {MAX_TOTAL_VALUES:,} values in all")


class _Scope:
    """The rules and lists that one block sees, and the context that it asks of their values."""

    def __init__(self, layers: list[dict[str, Any]], lists: _Lists) -> None:
        self._rules: dict[str, Any] = {}
        self._definitions: dict[str, Any] = {}
        for layer in layers:
            self._rules |= expect(dict, layer.get("expansion_rules"), "`expansion_rules`")
            self._definitions |= expect(dict, layer.get("lists"), "`lists`")
        block = layers[-1]
        self.required = typed(expect(dict, block.get("requires_context"), "`requires_context`"))
        self.excluded = typed(expect(dict, block.get("excludes_context"), "`excludes_context`"))
        self._name_domains = expect(list, block.get("name_domains"), "`name_domains`")
        self._local_rules = id(block) if block.get("expansion_rules") else None
        self._lists = lists
        self._resolved: dict[str, Part | None] = {}
        self.context_keys: set[str] = set()

    def template(self, written: str) -> Part:
        return wording.template(written, self._resolve)

    def _resolve(self, reference: wording.Reference) -> Part:
        if isinstance(reference, hassil.RuleReference):
            name, key = f"rule <{reference.rule_name}>", reference.rule_name
        else:
            name, key = f"list {{{reference.list_name}}}", reference.slot_name
        if f"{name} {key}" not in self._resolved:
            self._resolved[f"{name} {key}"] = None
            with naming(name):
                found = (
                    self._rule(key) if isinstance(reference, hassil.RuleReference) else self._slot(reference)
                )
            self._resolved[f"{name} {key}"] = found
        if (part := self._resolved[f"{name} {key}"]) is None:
            raise GrammarError(f"{name} refers to itself, so its sentences would never end")
        return part

    def _rule(self, name: str) -> Part:
        if name not in self._rules:
            raise GrammarError("it is not defined under `expansion_rules`")
        return self.template(expect(str, self._rules[name], "it"))

    def _slot(self, reference: hassil.ListReference) -> Part:
        name = reference.list_name
        span = hassil.expression.INLINE_RANGE_PATTERN.match(name) if ".." in name else None
        if not span and name not in self._definitions:
            raise GrammarError("it is not defined under `lists`; names, areas and floors must be listed too")
        key = name if span else (id(self._definitions[name]), self._local_rules)
        if key not in self._lists.read:
            if span:
                values = number_range({"from": int(span[1]), "to": int(span[2]), "step": int(span[3] or 1)})
            else:
                values = read_list(self._definitions[name], self.template)
            self._lists.keep(key, values)
        return Slot(
            "" if reference.is_capture else reference.slot_name, self._allowed(name, self._lists.read[key])
        )

    def _allowed(self, name: str, values: Values) -> Values:
        """Without the values whose context rules them out here, so that the decoder never hears them."""
        required = self.required
        if name == "name" and self._name_domains:
            required = required | {"domain": self._name_domains}
        self.context_keys.update(key for value in values.entries for key in value.context)
        if not (required or self.excluded):
            return values
        entries = tuple(
            value
            for value in values.entries
            if hassil.check_required_context(required, value.context, allow_missing_keys=True)
            and hassil.check_excluded_context(self.excluded, value.context)
        )
        return values if len(entries) == len(values.entries) else Values(entries)


def _block(intent: str, block: Any, document: dict[str, Any], lists: _Lists) -> Iterator[Template]:
    block = fields(block, "a block", _BLOCK_KEYS)
    scope = _Scope([document, block], lists)
    slots = typed(expect(dict, block.get("slots"), "`slots`"))
    if domain := expect(str, block.get("inferred_domain"), "`inferred_domain`"):
        slots.setdefault("domain", domain)
    if not (sentences := expect(list, block.get("sentences"), "`sentences`")):
        raise GrammarError("a block has no `sentences`")
    with naming("`required_keywords`"):
        listed = expect(list, block.get("required_keywords"), "it")
        keywords = tuple(wording.spoken(expect(str, word, "each")) for word in listed)
    metadata = block["metadata"] if isinstance(block.get("metadata"), dict) else {}
    if type(precedence := typed(metadata.get("precedence", 0))) is not int:
        raise GrammarError(f"`precedence` must be a whole number, not {precedence!r:.80}")
    release = expect(str, metadata.get("release"), "`release`")
    for sentence in sentences:
        written = expect(str, sentence, "a template")
        with naming(f"template {written!r:.120}"):
            said = scope.template(written)
            if missing := [key for key in scope.required if key not in scope.context_keys]:
                raise GrammarError(
                    f"it requires the context {missing[0]!r}, which no value of its lists has; "
                    "give the value under `slots` instead"
                )
        yield Template(
            written,
            said,
            intent,
            slots,
            scope.required,
            keywords,
            confirm=marked_risky(block),
            precedence=precedence,
            release=release,
        )


def read_templates(path: Path, wake: str | None = None) -> Templates:
    """The templates of a grammar file. `wake` is a template that must come before each of them."""
    return templates_of(read_document(path), wake)


def templates_of(content: Any, wake: str | None = None) -> Templates:
    """The templates of what a grammar file holds."""
    document = fields(content, "the file", _FILE_KEYS)
    language = expect(str, document.get("language"), "`language`") or "en"
    if language.lower().replace("_", "-").split("-")[0] != "en":
        raise GrammarError(f"the recogniser knows only English, but `language` is {language!r}")
    lists = _Lists()
    commands: list[Template] = []
    for intent, body in expect(dict, document.get("intents"), "`intents`").items():
        with naming(f"intent {intent}"):
            if not (blocks := expect(list, fields(body, "it", "data").get("data"), "`data`")):
                raise GrammarError("it has no `data`")
            for block in blocks:
                commands += _block(intent, block, document, lists)
    if not commands:
        raise GrammarError("there are no `intents`")
    skip_words = expect(list, document.get("skip_words"), "`skip_words`")
    with naming("`skip_words`"):
        skipped = OneOf(("", *(wording.spoken(expect(str, words, "each")) for words in skip_words)))
    with naming(f"wake phrase {wake!r:.120}"):
        woken = "" if wake is None else _Scope([document], lists).template(wake)
    return Templates(woken, skipped, tuple(commands))
