"""Words laid over an utterance, and how much better each small edit of them would explain it."""

from itertools import accumulate

import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc.trellis import Scores, Trellis, letter_odds, letters_of, running_total


def _prefixes(trellis: Trellis, words: list[str]) -> Scores:
    """The score vectors [words + 1, steps + 1] of the first 0, 1, 2, ... words."""
    return np.array([*accumulate(words, trellis.extend, initial=trellis.silence)])


class Overlay:
    """A gain is how many nats better an edit would explain the audio. Boundary n comes before word n."""

    def __init__(self, log_probs: Floats, words: list[str]) -> None:
        odds = letter_odds(log_probs)
        self.words = words
        self.lengths = np.array([len(letters_of(word)) for word in words])
        self.trellis = Trellis(odds)
        # For each boundary between words, and each step: the words up to there, and from there on.
        self.before = _prefixes(self.trellis, words)
        self.after = _prefixes(Trellis(odds[:, ::-1]), [word[::-1] for word in reversed(words)])[::-1, ::-1]
        self.score = float(self.before[-1, -1])

        any_letters = running_total(np.maximum(odds.max(axis=0), 0))
        self._then_anything = np.maximum.accumulate(self.before - any_letters, axis=1) + any_letters
        self.gain_of_anything = float(any_letters[-1]) - self.score
        # Of any letters at all: at each boundary, and in place of each word.
        self.gain_of_inserting: Scores = (self._then_anything + self.after).max(axis=1) - self.score
        self.gain_of_replacing: Scores = (self._then_anything[:-1] + self.after[1:]).max(axis=1) - self.score
        self.gain_of_deleting: Scores = (self.before[:-1] + self.after[1:]).max(axis=1) - self.score

    def gain_of_words(self, text: str, start: int, stop: int) -> float:
        """The gain of that text in place of what lies between two boundaries."""
        return float((self.trellis.extend(self.before[start], text) + self.after[stop]).max()) - self.score

    def gain_of_rewriting(self, start: int, stop: int) -> float:
        """The gain of any letters at all between two boundaries."""
        return float((self._then_anything[start] + self.after[stop]).max()) - self.score
