"""What a grammar is made of once its names are resolved and its text is spelled in the CTC alphabet.

Parts are shared, so a rule or a list exists once however often it is used, and they compare by identity.
Spaces in text mark word boundaries: several in a row count as one, and those at a sentence's ends as none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from earwitness.errors import EarwitnessError


class GrammarError(EarwitnessError, ValueError):
    """A grammar that can't be read, spoken or supported."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any GrammarError from inside."""
    try:
        yield
    except GrammarError as error:
        raise GrammarError(f"{place}: {error}") from error.__cause__


@dataclass(frozen=True, eq=False)
class InTurn:
    """Parts that are said one after the other."""

    parts: tuple["Part", ...]


@dataclass(frozen=True, eq=False)
class OneOf:
    """Alternatives. An optional part has "" among them."""

    parts: tuple["Part", ...]


@dataclass(frozen=True, eq=False)
class Worded(OneOf):
    """The ways to say text that is written in another way, such as "TV" or "50%"."""

    written: str = ""


@dataclass(frozen=True, eq=False)
class AnyOrder:
    """Parts that are all said, in any order."""

    parts: tuple["Part", ...]


@dataclass(frozen=True, eq=False)
class Value:
    """One entry of a list."""

    said: "Part"
    out: Any  # what the slot gets; None for the words that were said
    context: dict[str, Any]
    confirm: bool = False  # whether a command with this value is risky
    short: tuple[str, ...] = ()  # ways to say it that any other reading of a sentence outranks


@dataclass(frozen=True, eq=False)
class Values:
    """A list."""

    entries: tuple[Value, ...]

    @cached_property
    def by_text(self) -> dict[str, list[Value]]:
        """The entries by each fixed way to say them. Those that are templates are all under ""."""
        index: dict[str, list[Value]] = {}
        for entry in self.entries:
            ways = entry.said.parts if isinstance(entry.said, OneOf) else (entry.said,)
            for text in {" ".join(way.split()) if isinstance(way, str) else "" for way in ways}:
                index.setdefault(text, []).append(entry)
        return index

    @cached_property
    def lengths(self) -> set[int]:
        """The lengths of the texts in `by_text`."""
        return set(map(len, self.by_text))


@dataclass(frozen=True, eq=False)
class Slot:
    """A list whose value goes into the named slot, or nowhere if the name is ""."""

    name: str
    values: Values


Part: TypeAlias = str | InTurn | OneOf | AnyOrder | Slot


@dataclass(frozen=True, eq=False)
class Template:
    """One sentence template, with what its block says about it."""

    written: str
    said: Part
    intent: str
    slots: dict[str, Any]
    requires_context: dict[str, Any]
    keywords: tuple[Part, ...]  # if there are any, a sentence must hold one of them
    confirm: bool = False  # whether its commands are risky
    precedence: int = 0  # of two templates that spell a sentence, the higher gives its meaning
    release: str = ""  # what stands for its sentences in writing, if not their own words


@dataclass(frozen=True, eq=False)
class Templates:
    """A whole grammar. A sentence is `before`, one of the commands, and `after`."""

    wake: Part  # "" if there is none
    skipped: Part  # nothing, or one of the phrases that carry no meaning, such as "please"
    commands: tuple[Template, ...]

    @cached_property
    def before(self) -> Part:
        """The wake phrase and up to two skipped phrases: "computer, could you please"."""
        return InTurn((self.wake, " ", self.skipped, " ", self.skipped, " "))

    @cached_property
    def after(self) -> Part:
        """Up to one skipped phrase."""
        return InTurn((" ", self.skipped))
