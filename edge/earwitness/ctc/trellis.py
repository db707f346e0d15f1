"""Viterbi scores of words under CTC log probabilities, for comparing many wordings of one utterance.

A score vector [steps + 1] says, for each count of steps, how well some words explain that many steps, in nats
above explaining them as silence. Words extend such a vector letter by letter, each in a few array operations
over all steps at once, so wordings that share a beginning or an end share that work.

Only letters count: a space or an apostrophe is as good as a blank, as the recogniser often misplaces them.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from earwitness import ctc
from earwitness.arrays import Floats

Scores: TypeAlias = NDArray[np.float64]

_SILENT = [ctc.SPACE, ctc.ALPHABET.index("'"), ctc.BLANK]
_LETTERS = slice(ctc.ALPHABET.index("a"), ctc.ALPHABET.index("z") + 1)
_CERTAIN_BLANK = -0.003


def letters_of(text: str) -> bytes:
    """The text's letters as ASCII."""
    return text.encode().translate(None, b" '")


def telling_steps(log_probs: Floats) -> Floats:
    """[steps, CLASSES] without the steps that are sure to be blank, but for the first of each run."""
    unsure = log_probs[:, ctc.BLANK] < _CERTAIN_BLANK
    unsure[1:] |= unsure[:-1].copy()
    return log_probs[unsure]


def letter_odds(log_probs: Floats) -> Scores:
    """The log odds [26, steps] of each letter against no letter, from [steps, CLASSES]."""
    silent = np.logaddexp.reduce(log_probs[:, _SILENT], axis=1)
    return np.asarray(log_probs[:, _LETTERS].T - silent, np.float64)


def running_total(odds: Scores) -> Scores:
    """The sums [..., steps + 1] of the first 0, 1, 2, ... steps of [..., steps]."""
    totals = np.zeros((*odds.shape[:-1], odds.shape[-1] + 1))
    np.cumsum(odds, axis=-1, out=totals[..., 1:])
    return totals


def _add_letter(scores: Scores, total: Scores) -> None:
    """Follow `scores` in place with one or more steps of a letter, then any number of silent steps."""
    scores[..., 1:] = np.maximum.accumulate(scores - total, axis=-1)[..., :-1] + total[..., 1:]
    scores[..., 0] = -np.inf
    np.maximum.accumulate(scores, axis=-1, out=scores)


class Trellis:
    """One utterance, given as its `letter_odds`."""

    def __init__(self, odds: Scores) -> None:
        self._totals = running_total(odds)
        self.silence: Scores = np.zeros(self._totals.shape[1])

    def extend(self, before: Scores, text: str) -> Scores:
        """The score vector of the words of `before`, followed by `text`."""
        scores = before.copy()
        for letter in letters_of(text):
            _add_letter(scores, self._totals[letter - ord("a")])
        return scores

    def scores(self, texts: Sequence[str]) -> Scores:
        """How well each text explains the whole utterance."""
        spelt = np.array([letters_of(text) for text in texts], "S")
        scores = np.tile(self.silence, (len(texts), 1))
        for letters in spelt.view(np.uint8).reshape(len(texts), -1).T:
            going = np.flatnonzero(letters)
            longer = scores[going]
            _add_letter(longer, self._totals[letters[going] - ord("a")])
            scores[going] = longer
        return scores[:, -1]
