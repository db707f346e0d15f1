"""The few sounds that turn a command into its reverse, or change its amount."""

import re

from rapidfuzz.distance import Levenshtein

from earwitness.text.spelling import is_unit
from earwitness.text.written import FILLERS, is_number

_PAIRS = {"on": "off", "up": "down", "with": "without"}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
_TURNING = re.compile(
    r"\b(?:on|off|up|down|no|not|never|don't)\b|\b(?:un|dis)|(?<=with)out|(?<=can)(?:'t|not)|(?<!ca)n't"
)
_OTHERWISE_ALIKE = 0.6  # share of the letters


def reversals(word: str) -> list[str]:
    """What may stand in a word's place to say the reverse: "off" for "on", or "lock" for "unlock"."""
    if word in _OPPOSITES:
        return [_OPPOSITES[word]]
    return [bare] if (bare := _TURNING.sub("", word)) != word else []


def _parts(words: list[str]) -> tuple[list[str], str]:
    """What turns or measures in some words, and the letters of the rest."""
    amounts = [word for word in words if is_number(word) or is_unit(word)]
    rest = " ".join(word for word in words if word not in {*amounts, *FILLERS, "do"})
    turns = ["not" if "'t" in turn else turn for turn in _TURNING.findall(rest)]
    return [word.removesuffix("s") for word in amounts] + turns, _TURNING.sub("", rest).replace(" ", "")


def is_flip(said: list[str], heard: list[str]) -> bool:
    """Whether two runs of words differ in a number, unit, negation or switch, and are otherwise alike."""
    (ours, our_rest), (theirs, their_rest) = _parts(said), _parts(heard)
    mumbled = bool(heard) and FILLERS.issuperset(heard)
    # Where only one side has such a word, it may be a syllable of a misheard one: "mock up" for "mocha".
    least = _OTHERWISE_ALIKE if ours and theirs else 1
    alike = Levenshtein.normalized_similarity(our_rest, their_rest) >= least
    return ours != theirs and alike and not mumbled


def negations(text: str) -> int:
    """How many words of a written or spoken text negate a verb."""
    return len(re.findall(r"\b(?:not|never|cannot|dont|\w+n't)\b", text.lower()))
