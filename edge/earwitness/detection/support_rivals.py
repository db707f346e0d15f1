"""The small changes of wording that reverse a command, or change its amount."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from earwitness.text.numbers import cardinal

# What the claim would have done to the speaker's words, if the rival were what they said.
Change = Literal["swapped", "renumbered", "negated", "affirmed"]

NEGATIONS = ("not", "don't", "never")

_SIGNS = ("minus", "negative")
_UNITS = tuple(cardinal(number)[0] for number in range(1, 10))
_TENS = tuple(cardinal(number)[0] for number in range(20, 100, 10))
NUMBERS = (*(cardinal(number)[0] for number in range(20)), *_TENS, "hundred", "thousand")

_OPPOSITES = """on off, up down, lock unlock, locked unlocked, open close shut, opened closed, open closed,
    arm disarm, enable disable, activate deactivate, connect disconnect, mute unmute, start stop, go stop,
    play pause stop, pause resume unpause, yes no, left right, raise lower, higher lower, increase decrease,
    high low, more less, hot cold, heat cool, warmer cooler colder, louder quieter, brighten dim, front back,
    brighter dimmer, next previous, add remove, accept reject decline, allow deny block, confirm cancel,
    upstairs downstairs, inside outside, maximum minimum, always never, buy sell, before after, plus minus,
    with without, small medium large, single double triple, light dark, seconds minutes hours,
    second minute hour, can can't cannot, do don't, does doesn't, did didn't, is isn't, was wasn't,
    will won't, should shouldn't, would wouldn't, could couldn't"""

# Our recogniser has no language model, so it may write a word as any other that sounds the same.
_SPELLINGS = {
    "off": ("of",),
    "one": ("won",),
    "two": ("to", "too"),
    "four": ("for",),
    "eight": ("ate",),
    "no": ("know",),
    "right": ("write",),
    "buy": ("by",),
    "hour": ("our",),
}


def _within(groups: Sequence[Sequence[str]]) -> dict[str, tuple[str, ...]]:
    others: dict[str, dict[str, None]] = {}
    for group in groups:
        for word in group:
            others.setdefault(word, {}).update(dict.fromkeys(other for other in group if other != word))
    return {word: tuple(rivals) for word, rivals in others.items()}


SWAPS = _within([*(group.split() for group in _OPPOSITES.split(",")), NUMBERS])


class Rival(NamedTuple):
    """Another wording: the claim's words from `start` up to `stop` give way to `text`."""

    change: Change
    start: int
    stop: int
    text: str


def spellings(word: str) -> tuple[str, ...]:
    """The word, and others that sound like it."""
    return (word, *_SPELLINGS.get(word, ()))


def rivals(words: Sequence[str]) -> Iterator[Rival]:
    """Every wording that is one such change away from a claim."""
    for at, word in enumerate(words):
        for other in SWAPS.get(word, ()):
            change: Change = "renumbered" if word in NUMBERS else "swapped"
            yield from (Rival(change, at, at + 1, spelling) for spelling in spellings(other))
        if word in NEGATIONS:
            yield Rival("negated", at, at + 1, "")
            if at and words[at - 1] == "do":
                yield Rival("negated", at - 1, at + 1, "")
        if word in NUMBERS and at and words[at - 1] in NUMBERS:
            yield from (Rival("renumbered", dropped, dropped + 1, "") for dropped in (at - 1, at))
        if word in _SIGNS:
            yield Rival("renumbered", at, at + 1, "")
        if word in NUMBERS:
            yield from (Rival("renumbered", at, at, sign) for sign in _SIGNS)
        if word in _TENS:
            yield from (Rival("renumbered", at + 1, at + 1, unit) for unit in _UNITS)
        if word in _UNITS:
            yield from (Rival("renumbered", at, at, tens) for tens in _TENS)
        yield from (Rival("affirmed", at, at, negation) for negation in (*NEGATIONS, "do not"))
