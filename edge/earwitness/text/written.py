"""Spoken words as a transcriber would write them, and a transcriber's text without its remarks."""

import functools
import re

from earwitness.text import numbers

FILLERS = frozenset({"a", "an", "the", "uh", "um"})  # people add and drop them, and mean the same

_LEAST_IN_DIGITS = 10
_WRITTEN = {"t v": "TV", "tee vee": "TV", "tv": "TV", "i": "I", "per cent": "percent"}
_HAS_WRITTEN_FORM = re.compile(rf"(?<![\w'])(?:{'|'.join(_WRITTEN)})\b")
_SHORT_HUNDREDS = re.compile(r"\b([a-z]+) (?=\d\d\b)")
# Whisper and its kin note what isn't speech: [BLANK_AUDIO], (beep), *music*, and notes around a song.
_TAG = re.compile(r"\[[^\[\]\d]*\]|\([^()\d]*\)|\*[A-Za-z][^*\d]*\*|[\u2669-\u266c\U0001f3b5\U0001f3b6]")


@functools.cache
def _below_a_hundred() -> dict[str, int]:
    return {numbers.cardinal(number)[0]: number for number in range(100)}


def is_number(word: str) -> bool:
    """Whether a word is a number, or part of a number's name."""
    return word in _below_a_hundred() or word in (
        "hundred",
        "thousand",
        "million",
        "point",
        "minus",
        "negative",
    )


@functools.cache
def _number_pattern() -> re.Pattern[str]:
    small = "|".join(sorted(_below_a_hundred(), key=len, reverse=True))
    return re.compile(
        rf"\b(?:(?P<hundreds>a|{small}) hundred(?:(?: and)? (?=(?:{small})\b))?)?(?P<rest>(?:{small})\b)?"
    )


def _in_digits(match: re.Match[str]) -> str:
    values = _below_a_hundred()
    number = 100 * (values.get(match["hundreds"], 1) if match["hundreds"] else 0) + values.get(
        match["rest"], 0
    )
    return str(number) if number >= _LEAST_IN_DIGITS else match[0]


def _first_digit(match: re.Match[str]) -> str:
    """Of "four 25", which is 425."""
    return str(_below_a_hundred().get(match[1], match[0]))


def written(spoken: str) -> str:
    """For words in the CTC alphabet: "set the t v to twenty one percent" is "set the TV to 21%"."""
    text = _HAS_WRITTEN_FORM.sub(lambda match: _WRITTEN[match[0]], spoken)
    text = _SHORT_HUNDREDS.sub(_first_digit, _number_pattern().sub(_in_digits, text))
    return re.sub(r"(?<=\d) percent\b", "%", text)


def capitalised(text: str) -> str:
    """The text as the start of a sentence."""
    return text[:1].upper() + text[1:]


def without_tags(text: str) -> str:
    """A transcript without its notes on other sounds. One that has none is returned as it is."""
    bare, found = _TAG.subn(" ", text)
    return without_tags(" ".join(bare.split())) if found else text
