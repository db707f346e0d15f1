"""From a sentence to its intent and slots, and from a grammar to random sentences."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import hassil

from earwitness.grammar.templates import (
    AnyOrder,
    InTurn,
    OneOf,
    Part,
    Slot,
    Template,
    Templates,
    Value,
)


@dataclass(frozen=True)
class Command:
    """A sentence of the grammar, in the CTC alphabet, and what it asks for."""

    sentence: str
    intent: str
    slots: dict[str, Any]
    confirm: bool = False  # whether it is risky, and so needs the answer to a challenge

    def means_the_same(self, other: "Command") -> bool:
        """Whether the two differ only in wording."""
        return (self.intent, self.slots) == (other.intent, other.slots)


# How far the sentence has been read, and each slot on the way: its name, value, start and end.
_Filled: TypeAlias = tuple[tuple[str, Value, int, int], ...]
Progress: TypeAlias = set[tuple[int, _Filled]]


class Reading(NamedTuple):
    """One way in which a template spells a sentence."""

    rank: tuple[int, int, int]  # the lowest wins
    command: Command
    template: Template
    filled: _Filled


# Optional slots in a row that share their values can be filled in very many ways.
_MOST_READINGS = 2_000


class _Hopeless(Exception):
    """A sentence with too many readings."""


class Matcher:
    """Finds every way in which parts spell stretches of one sentence."""

    def __init__(self, sentence: str) -> None:
        self._text = f" {sentence} "
        self._known: dict[tuple[Part, int], Progress] = {}

    def _literal(self, text: str, at: int) -> Progress:
        if self._text[at - 1] == " ":
            text = text.lstrip()
        return {(at + len(text), ())} if self._text.startswith(text, at) else set()

    def then(self, progress: Progress, part: Part) -> Progress:
        further = {(end, filled + more) for at, filled in progress for end, more in self._match(part, at)}
        if len(further) > _MOST_READINGS:
            raise _Hopeless
        return further

    def _match(self, part: Part, at: int) -> Progress:
        if isinstance(part, str):
            return self._literal(part, at)
        if (part, at) in self._known:
            return self._known[part, at]
        found: Progress = {(at, ())}
        if isinstance(part, InTurn):
            for inner in part.parts:
                if not (found := self.then(found, inner)):
                    break
        elif isinstance(part, OneOf):
            found = {reading for inner in part.parts for reading in self._match(inner, at)}
        elif isinstance(part, AnyOrder):
            said = [found]
            for subset in range(1, 1 << len(part.parts)):
                lasts = [(inner, 1 << n) for n, inner in enumerate(part.parts) if subset >> n & 1]
                said.append(set().union(*[self.then(said[subset ^ bit], inner) for inner, bit in lasts]))
            found = said[-1]
        else:
            found = self._slot(part, at)
        self._known[part, at] = found
        return found

    def _slot(self, slot: Slot, at: int) -> Progress:
        index, rest = slot.values.by_text, self._text[at:].lstrip()
        candidates = {value for length in slot.values.lengths for value in index.get(rest[:length], ())}
        return {
            (end, (*inner, (slot.name, value, at, end)))
            for value in candidates
            for end, inner in self._match(value.said, at)
        }

    def spells(self, part: Part, at: int = 1) -> bool:
        """Whether a part spells all the rest of the sentence."""
        return any(end >= len(self._text) - 1 for end, _ in self._match(part, at))

    def readings(self, templates: Templates) -> Iterator[Reading]:
        """Each meaning of the whole sentence. As in Home Assistant, fixed words outrank list values."""
        begun = self.then({(1, ())}, templates.before)
        for template in templates.commands:
            for end, filled in self.then(self.then(begun, template.said), templates.after):
                if end >= len(self._text) - 1 and (command := self._command(template, filled)):
                    said = [(self._text[start:stop].strip(), value) for _, value, start, stop in filled]
                    short = sum(text.endswith(value.short) for text, value in said)
                    in_slots = sum(len(text) for text, _ in said)
                    yield Reading((short, -template.precedence, in_slots), command, template, filled)

    def _holds(self, words: Part) -> bool:
        starts = (at + 1 for at, character in enumerate(self._text) if character == " ")
        ends = (end for start in starts for end, _ in self._match(words, start))
        return any(" " in self._text[end - 1 : end + 1] for end in ends)

    def _command(self, template: Template, filled: _Filled) -> Command | None:
        if template.keywords and not any(map(self._holds, template.keywords)):
            return None
        context = {key: item for _, value, _, _ in filled for key, item in value.context.items()}
        if not hassil.check_required_context(template.requires_context, context):
            return None
        slots = {
            name: context[key]
            for key, wanted in template.requires_context.items()
            if isinstance(wanted, dict)
            and (name := key if wanted.get("slot") is True else wanted.get("slot"))
        } | template.slots
        for name, value, start, end in filled:
            if name:
                slots[name] = self._text[start:end].strip() if value.out is None else value.out
        confirm = template.confirm or any(value.confirm for _, value, _, _ in filled)
        return Command(self._text[1:-1], template.intent, slots, confirm)


def ranked_readings(templates: Templates, sentence: str) -> list[Reading]:
    """Every reading of a sentence, the best first."""
    try:
        return sorted(Matcher(sentence).readings(templates), key=lambda reading: reading.rank)
    except _Hopeless:
        return []


def meanings(templates: Templates, sentence: str) -> list[Command]:
    """What a sentence can mean, each meaning once."""
    found = ranked_readings(templates, sentence)
    commands: list[Command] = []
    for rank, command, *_ in found:
        if rank == found[0].rank and not any(map(command.means_the_same, commands)):
            risky = any(other.confirm and other.means_the_same(command) for _, other, *_ in found)
            commands.append(replace(command, confirm=risky))
    return commands


def draw(part: Part, rng: random.Random) -> str:
    """One random way to say a part."""
    if isinstance(part, str):
        return part
    if isinstance(part, OneOf):
        return draw(rng.choice(part.parts), rng)
    if isinstance(part, Slot):
        return draw(rng.choice(part.values.entries).said, rng) if part.values.entries else "?"
    parts = part.parts if isinstance(part, InTurn) else rng.sample(part.parts, len(part.parts))
    return "".join(draw(inner, rng) for inner in parts)
