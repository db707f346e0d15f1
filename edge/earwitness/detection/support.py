"""Does the audio support what another recogniser claims? Evidence from the raw view alone.

Our recogniser misspells too often for a word's likelihood to mean much by itself. So words that carry a
command's meaning are also set against their rivals, and each doubt comes with what is needed to weigh it.
"""

import math
from typing import get_args

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.ctc.overlay import Overlay
from earwitness.ctc.trellis import letters_of
from earwitness.detection.hearing import Hearing
from earwitness.detection.support_rivals import Change, rivals, spellings

# The detector sees few longer claims in training, so it must not take their length for an excuse.
_LONG_LETTERS = 150
_ROUNDING_NATS = 1e-6


def support_evidence(hearing: Hearing, spoken: str) -> dict[str, float]:
    """The measurements that the "support" detector reads, for a claim from `claims.spoken.spoken_form`."""
    return measure_support(hearing.raw.log_probs, spoken)


def measure_support(log_probs: Floats, spoken: str) -> dict[str, float]:
    """`support_evidence` for [steps, CLASSES]. Likelihood ratios are compressed by `asinh`."""
    fit = Overlay(log_probs, spoken.split(), spellings)
    evidence = _whole_claim(fit, log_probs) | _single_words(fit) | _contests(fit)
    return {f"support_{name}": value for name, value in evidence.items()}


def _whole_claim(fit: Overlay, log_probs: Floats) -> dict[str, float]:
    letters, heard = int(fit.lengths.sum()), len(letters_of(ctc.greedy(log_probs)))
    entropy = -float((np.exp(log_probs) * log_probs).sum())
    return {
        "length": math.log(min(letters, _LONG_LETTERS)),
        "heard": math.log((heard + 1) / (letters + 1)),
        "misfit": math.asinh(fit.gain_of_anything / letters),
        "above_silence": math.asinh(fit.score / letters),
        "entropy": math.log((entropy + 0.1) / (heard + 1)),
    }


def _single_words(fit: Overlay) -> dict[str, float]:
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


def _contests(fit: Overlay) -> dict[str, float]:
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
