"""Temporal dependency (Yang et al., ICLR 2019): does the first half alone say what the whole begins with?"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein, Prefix

from earwitness_training.evaluation.baselines.method import (
    Array,
    Baseline,
    Clip,
    Measurement,
    fit_best_column,
)


def _cut_alike(first: Sequence[str], second: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    return first[: len(second)], second[: len(first)]


def inconsistency(whole: str, half: str) -> Array:
    """Word error rate, character error rate and the share past the common prefix, over the shorter's span."""
    words = _cut_alike(whole.split(), half.split())
    letters = _cut_alike(whole.replace(" ", ""), half.replace(" ", ""))
    return np.array(
        [
            Levenshtein.normalized_distance(*words),
            Levenshtein.normalized_distance(*letters),
            Prefix.normalized_distance(*letters),
        ]
    )


def _measure(clip: Clip) -> Array:
    return inconsistency(clip.transcript, clip.transcribe(clip.samples[: len(clip.samples) // 2]))


def baselines() -> list[Baseline]:
    """The best of the authors' three distances."""
    return [Baseline("Temporal dependency", 1.5, Measurement("temporal", _measure), fit_best_column)]
