"""Does the audio support what another recogniser claims? Evidence from the raw view alone.

Our recogniser misspells too often for a word's likelihood to mean much by itself. So words that carry a
command's meaning are also set against their rivals, and each doubt comes with what is needed to weigh it.
"""

import math
from typing import get_args

import numpy as np

from earwitness.arrays import Floats
from earwitness.detection.hearing import Hearing
from earwitness.detection.support_rivals import Change, rivals, spellings
from earwitness.speech import ctc
from earwitness.speech.trellis import Scores, Trellis, letter_odds, letters_of, running_total

# The detector sees few longer claims in training, so it must not take their length for an excuse.
_LONG_LETTERS = 150
_ROUNDING_NATS = 1e-6


def support_evidence(hearing: Hearing, spoken: str) -> dict[str, float]:
    """The measurements that the "support" detector reads, for a claim from `speech.claims.spoken_form`."""
    return measure_support(hearing.raw.log_probs, spoken)


def measure_support(log_probs: Floats, spoken: str) -> dict[str, float]:
    """`support_evidence` for [steps, CLASSES]. Likelihood ratios are compressed by `asinh`."""
    fit = _Fit(log_probs, spoken.split())
    evidence = _whole_claim(fit, log_probs) | _single_words(fit) | _contests(fit)
    return {f"support_{name}": value for name, value in evidence.items()}


def _prefixes(trellis: Trellis, words: list[tuple[str, ...]]) -> Scores:
    """The score vectors [words + 1, steps + 1] of the first 0, 1, 2, ... words, each in its best spelling."""
    scores = [trellis.silence]
    for spelt in words:
        ways = [trellis.extend(scores[-1], spelling) for spelling in spelt]
        scores.append(ways[0] if len(ways) == 1 else np.max(ways, axis=0))
    return np.array(scores)


class _Fit:
    """A claim laid over the audio. A gain is how many nats better an edit would explain the audio."""

    def __init__(self, log_probs: Floats, words: list[str]) -> None:
        odds = letter_odds(log_probs)
        spelt = [spellings(word) for word in words]
        mirrored = [tuple(spelling[::-1] for spelling in word) for word in reversed(spelt)]
        self.words = words
        self.lengths = np.array([len(letters_of(word)) for word in words])
        self.trellis = Trellis(odds)
        # For each boundary between words, and each step: the claim up to there, and from there on.
        self.before = _prefixes(self.trellis, spelt)
        self.after = _prefixes(Trellis(odds[:, ::-1]), mirrored)[::-1, ::-1]
        self.score = float(self.before[-1, -1])

        any_letters = running_total(np.maximum(odds.max(axis=0), 0))
        then_anything = np.maximum.accumulate(self.before - any_letters, axis=1) + any_letters
        self.gain_of_anything = float(any_letters[-1]) - self.score
        self.gain_of_inserting: Scores = (then_anything + self.after).max(axis=1) - self.score
        self.gain_of_replacing: Scores = (then_anything[:-1] + self.after[1:]).max(axis=1) - self.score
        self.gain_of_deleting: Scores = (self.before[:-1] + self.after[1:]).max(axis=1) - self.score


def _whole_claim(fit: _Fit, log_probs: Floats) -> dict[str, float]:
    letters, heard = int(fit.lengths.sum()), len(letters_of(ctc.greedy(log_probs)))
    entropy = -float((np.exp(log_probs) * log_probs).sum())
    return {
        "length": math.log(min(letters, _LONG_LETTERS)),
        "heard": math.log((heard + 1) / (letters + 1)),
        "misfit": math.asinh(fit.gain_of_anything / letters),
        "above_silence": math.asinh(fit.score / letters),
        "entropy": math.log((entropy + 0.1) / (heard + 1)),
    }


def _single_words(fit: _Fit) -> dict[str, float]:
    """The word that fits worst, the word that is needed least, and the most speech that is left out."""
    worst = int((fit.gain_of_replacing / (fit.lengths + 4)).argmax())
    added = int((fit.gain_of_deleting / np.sqrt(fit.lengths + 2)).argmax())
    rest = fit.gain_of_anything - fit.gain_of_replacing[worst]
    return {
        "worst": math.asinh(fit.gain_of_replacing[worst] / 5),
        "worst_length": math.log(fit.lengths[worst]),
        "rest": math.asinh((rest + 3) / (fit.lengths.sum() - fit.lengths[worst] + 3)),
        "added": math.asinh(fit.gain_of_deleting[added] / 5),
        "added_length": math.log(fit.lengths[added]),
        "left_out": math.asinh(fit.gain_of_inserting.max() / 5),
    }


def _contests(fit: _Fit) -> dict[str, float]:
    """For each kind of change, how far its best rival beats the claim, and how badly that rival fits too."""
    changes, starts, stops, texts = zip(*rivals(fit.words), strict=True)
    change, start, stop = np.array(changes), np.array(starts), np.array(stops)
    between_words = fit.before + fit.after > fit.score - _ROUNDING_NATS
    word_begins = between_words.shape[1] - 1 - between_words[:, ::-1].argmax(axis=1)
    window = fit.trellis.window(word_begins[start])
    before, after = fit.before[start[:, None], window], fit.after[stop[:, None], window]
    margin = fit.trellis.best_between(before, texts, after, window) - fit.score
    at_best = np.where(stop > start, fit.gain_of_replacing[stop - 1], fit.gain_of_inserting[start])
    misfit = np.maximum(at_best - margin, 0)
    evidence = {}
    for kind in get_args(Change):
        evidence[kind] = evidence[f"{kind}_misfit"] = 0.0
        winners = np.flatnonzero((change == kind) & (margin > _ROUNDING_NATS))
        if len(winners):
            best = winners[(margin[winners] - misfit[winners] / 2).argmax()]
            evidence[kind] = math.asinh(margin[best] / 3)
            evidence[f"{kind}_misfit"] = math.asinh(misfit[best] / 3)
    return evidence
