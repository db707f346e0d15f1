"""Words laid over an utterance, and how much better each small edit of them would explain it."""

from collections.abc import Callable

import numpy as np

from earwitness.arrays import Floats, Ints
from earwitness.ctc.trellis import Scores, Trellis, letter_odds, letters_of, running_total


def _prefixes(trellis: Trellis, words: list[tuple[str, ...]]) -> Scores:
    """The score vectors [words + 1, steps + 1] of the first 0, 1, 2, ... words, each in its best spelling."""
    scores = [trellis.silence]
    for spelt in words:
        ways = [trellis.extend(scores[-1], spelling) for spelling in spelt]
        scores.append(ways[0] if len(ways) == 1 else np.max(ways, axis=0))
    return np.array(scores)


class Overlay:
    """A gain is how many nats better an edit would explain the audio. Boundary n comes before word n."""

    def __init__(
        self,
        log_probs: Floats,
        words: list[str],
        spellings: Callable[[str], tuple[str, ...]] = lambda word: (word,),
    ) -> None:
        odds = letter_odds(log_probs)
        spelt = [spellings(word) for word in words]
        mirrored = [tuple(spelling[::-1] for spelling in word) for word in reversed(spelt)]
        self.words = words
        self.lengths = np.array([len(letters_of(word)) for word in words])
        self.trellis = Trellis(odds)
        # For each boundary between words, and each step: the words up to there, and from there on.
        self.before = _prefixes(self.trellis, spelt)
        self.after = _prefixes(Trellis(odds[:, ::-1]), mirrored)[::-1, ::-1]
        self.score = float(self.before[-1, -1])

        any_letters = running_total(np.maximum(odds.max(axis=0), 0))
        self._then_anything = np.maximum.accumulate(self.before - any_letters, axis=1) + any_letters
        self.gain_of_anything = float(any_letters[-1]) - self.score
        self.gain_of_inserting = self.gain_of_rewriting(slice(None), slice(None))
        self.gain_of_replacing = self.gain_of_rewriting(slice(-1), slice(1, None))
        self.gain_of_deleting: Scores = (self.before[:-1] + self.after[1:]).max(axis=1) - self.score

    def gain_of_rewriting(self, starts: Ints | slice, stops: Ints | slice) -> Scores:
        """The gain of any letters at all between each pair of boundaries."""
        return np.asarray((self._then_anything[starts] + self.after[stops]).max(axis=1) - self.score)

    def gain_of_word(self, word: str, boundary: int) -> float:
        """The gain of inserting that word."""
        longer = self.trellis.extend(self.before[boundary], word)
        return float((longer + self.after[boundary]).max()) - self.score
