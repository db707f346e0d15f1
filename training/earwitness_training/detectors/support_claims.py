"""Wrong claims about genuine speech: what a fooled recogniser might say in place of the truth."""

from collections.abc import Callable, Sequence
from random import Random

from rapidfuzz.distance import Indel

from earwitness.detection.support_rivals import NEGATIONS, NUMBERS, SWAPS, spellings

# Gets the true words and other people's sentences, and returns wrong words, or nothing if it doesn't apply.
Falsifier = Callable[[Random, list[str], Sequence[str]], list[str]]

_SWITCHES = ("on", "off", "lock", "unlock", "open", "close", "up", "down", "arm", "disarm", "yes", "no")


def _swap(chosen: Callable[[str], bool]) -> Falsifier:
    def falsify(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
        places = [at for at, word in enumerate(words) if word in SWAPS and chosen(word)]
        if not places:
            return []
        at = random.choice(places)
        return [*words[:at], random.choice(SWAPS[words[at]]), *words[at + 1 :]]

    return falsify


def _negate(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    if random.random() < 0.3 or len(words) == 1:
        return [random.choice(["do not", "don't", "never"]), *words]
    at = random.randrange(1, len(words))
    return [*words[:at], "not", *words[at:]]


def _affirm(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    kept = [word for word in words if word not in NEGATIONS]
    return kept if len(kept) == len(words) - 1 else []


def _replace_word(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    places = [at for at, word in enumerate(words) if len(word) > 3 or len(words) == 1]
    new = random.choice(random.choice(others).split())
    if not places or new in words or len(new) < 3:
        return []
    at = random.choice(places)
    return [*words[:at], new, *words[at + 1 :]]


def _add_word(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    new, at = random.choice(random.choice(others).split()), random.randint(0, len(words))
    return [*words[:at], new, *words[at:]] if len(new) > 3 else []


def _cut(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    if len(words) < 4:
        return []
    lost = random.randint(2, len(words) - 2)
    return words[lost:] if random.random() < 0.5 else words[:-lost]


def _extend(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    return [*words, "and", *random.choice(others).split()[: random.randint(2, 4)]]


def _similar_word(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    """For a one-word command, another of those nearest in spelling, such as "go" for "no"."""
    if len(words) > 1:
        return []
    single = [other for other in others if " " not in other and other not in spellings(words[0])]
    single.sort(key=lambda other: Indel.normalized_distance(words[0], other))
    return [random.choice(single[:5])] if single else []


def another_sentence(random: Random, words: list[str], others: Sequence[str]) -> list[str]:
    """Somebody else's words, and as often as not just a few of them, since short claims are hardest."""
    other = random.choice(others).split()[: random.choice([1, 2, 3, 4, 6, None, None])]
    return [] if set(other) <= set(words) else other


FALSIFIERS: dict[str, Falsifier] = {
    "switch flipped": _swap(_SWITCHES.__contains__),
    "number changed": _swap(NUMBERS.__contains__),
    "negation added": _negate,
    "negation dropped": _affirm,
    "other opposite": _swap(lambda word: word not in _SWITCHES and word not in NUMBERS),
    "any word replaced": _replace_word,
    "any word added": _add_word,
    "words left out": _cut,
    "words appended": _extend,
    "similar single word": _similar_word,
    "another sentence": another_sentence,
}


def wrong_claims(random: Random, text: str, others: Sequence[str]) -> dict[str, str]:
    """One claim of each kind that can be made from a true text."""
    made = {kind: " ".join(falsify(random, text.split(), others)) for kind, falsify in FALSIFIERS.items()}
    return {kind: claim for kind, claim in made.items() if claim}
