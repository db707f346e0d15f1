"""Sentences that are nearly what was said: wrong claims, and commands that speech only resembles."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from earwitness.text.numbers import cardinal
from earwitness.text.written import FILLERS

_NEGATIONS = ("not", "don't", "never")
_NUMBERS = [cardinal(number)[0] for number in (*range(20), *range(20, 100, 10))]
_ALTERNATIVES = """on off, up down, lock unlock, locked unlocked, open close shut, arm disarm, enable disable,
    mute unmute, start stop, play pause stop, yes no, left right, raise lower, increase decrease, high low,
    more less, hot cold, front back, next previous, add remove, with without, small medium large,
    seconds minutes hours days, second minute hour day, degrees percent, can can't, is isn't, will won't"""
_GROUPS = [group.split() for group in _ALTERNATIVES.split(",")]
_OPENINGS = (
    "don't",
    "do not",
    "never",
    "i",
    "i'll",
    "did you",
    "who will",
    "we should",
    "if you",
    "how do i",
)
_ENDINGS = ("tomorrow", "later", "at noon", "not", "again", "on monday", "after dinner", "if it rains")


@functools.cache
def _pronunciations() -> dict[str, list[tuple[str, ...]]]:
    """CMU's dictionary, as PocketSphinx ships it."""
    from pocketsphinx import get_model_path

    sounds = defaultdict(list)
    for line in Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines():
        word, *phones = line.split()
        sounds[word.partition("(")[0]].append(tuple(phones))
    return dict(sounds)


def _gist(words: list[str]) -> list[str]:
    """What is left to a listener who doesn't mind articles and plurals."""
    return [word.replace("'", "").removesuffix("s") for word in words if word not in FILLERS]


def says_the_same(one: str, other: str) -> bool:
    """Whether two sentences differ only in articles, plurals or the spelling of what sounds alike."""
    ours, theirs, sounds = _gist(one.split()), _gist(other.split()), _pronunciations()
    return "".join(ours) == "".join(theirs) or (
        len(ours) == len(theirs)
        and all(
            a == b or {*sounds.get(a, ())} & {*sounds.get(b, ())} for a, b in zip(ours, theirs, strict=True)
        )
    )


class Misquoter:
    """Changes a sentence in each of `kinds`, with the words and sentences of a body of text."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = sorted(set(texts))
        sounds = _pronunciations()
        self._counts = Counter(word for text in self._texts for word in text.split() if word in sounds)
        self._vocabulary = sorted(self._counts)
        self._sounds = [sounds[word][0] for word in self._vocabulary]
        self._alike = functools.cache(self._sound_alike)
        self._nearby = functools.cache(self._nearby_texts)
        self.kinds: dict[str, Callable[[Random, list[str]], list[str]]] = {
            "sound changed": self._sound_changed,
            "word replaced": self._word_replaced,
            "number changed": functools.partial(self._swapped, [_NUMBERS]),
            "opposite or unit": functools.partial(self._swapped, _GROUPS),
            "similar sentence": self._similar_sentence,
            "words added": self._words_added,
            "words left out": self._words_left_out,
            "a word or two shared": self._few_shared,
            "another sentence": self._another_sentence,
        }

    def misquote(self, random: Random, text: str, kind: str) -> str | None:
        """None where that kind of change doesn't apply, or would change nothing that matters."""
        changed = " ".join(self.kinds[kind](random, text.split()))
        return changed if changed and not says_the_same(text, changed) else None

    def _sound_alike(self, word: str) -> list[str]:
        if word in FILLERS or not (sounds := _pronunciations().get(word)):
            return []
        near = process.extract(
            sounds[0], self._sounds, scorer=Levenshtein.distance, score_cutoff=1, limit=None
        )
        return [self._vocabulary[at] for *_, at in near if not says_the_same(word, self._vocabulary[at])]

    def _nearby_texts(self, text: str) -> list[str]:
        near = process.extract(text, self._texts, scorer=Levenshtein.distance, score_cutoff=8, limit=6)
        return [other for other, *_ in near if not says_the_same(text, other)]

    def _any_word(self, random: Random) -> str:
        return random.choice(random.choice(self._texts).split())

    def _sound_changed(self, random: Random, words: list[str]) -> list[str]:
        if not (places := [at for at, word in enumerate(words) if self._alike(word)]):
            return []
        # Longer words carry more of a command's meaning, and common words are likelier to be said.
        (at,) = random.choices(places, [len(words[at]) ** 2 for at in places])
        others = self._alike(words[at])
        return [
            *words[:at],
            *random.choices(others, [self._counts[w] ** 0.5 for w in others]),
            *words[at + 1 :],
        ]

    def _word_replaced(self, random: Random, words: list[str]) -> list[str]:
        at = random.randrange(len(words))
        return [*words[:at], self._any_word(random), *words[at + 1 :]]

    @staticmethod
    def _swapped(groups: list[list[str]], random: Random, words: list[str]) -> list[str]:
        swaps = [(at, other) for at, word in enumerate(words) for g in groups if word in g for other in g]
        if not (swaps := [(at, other) for at, other in swaps if other != words[at]]):
            return []
        # Half of the time, one that is spelt alike: "eighty" for "eight" is the error that recognisers make.
        likeness = [Levenshtein.normalized_similarity(words[at], other) ** 3 + 0.02 for at, other in swaps]
        ((at, other),) = random.choices(swaps, likeness)
        return [*words[:at], other, *words[at + 1 :]]

    def _similar_sentence(self, random: Random, words: list[str]) -> list[str]:
        others = self._nearby(" ".join(words))
        return others[min(len(others) - 1, int(random.expovariate(1.5)))].split() if others else []

    def _words_added(self, random: Random, words: list[str]) -> list[str]:
        at, added = random.choice(
            [
                (0, random.choice(_OPENINGS)),
                (len(words), random.choice(_ENDINGS)),
                (random.randint(0, len(words)), random.choice(["not", *(self._any_word(random),) * 3])),
            ]
        )
        return [*words[:at], *added.split(), *words[at:]]

    @staticmethod
    def _words_left_out(random: Random, words: list[str]) -> list[str]:
        lost = min(len(words) - 1, random.choice([1, 1, 2, 3]))
        negations = [at for at, word in enumerate(words) if word in _NEGATIONS]
        at = random.choice([0, len(words) - lost, random.randint(0, len(words) - lost), *negations * 3])
        return [*words[:at], *words[at + (1 if at in negations else lost) :]]

    def _few_shared(self, random: Random, words: list[str]) -> list[str]:
        kept = random.sample(range(len(words)), min(random.randint(1, 2), len(words) // 2))
        return (
            [word if at in kept else self._any_word(random) for at, word in enumerate(words)] if kept else []
        )

    def _another_sentence(self, random: Random, words: list[str]) -> list[str]:
        """As often as not just a few words of it, since short sentences fit more audio."""
        return random.choice(self._texts).split()[: random.choice([1, 2, 3, 4, 6, None, None])]
