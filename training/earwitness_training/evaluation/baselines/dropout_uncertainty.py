"""Dropout uncertainty (Jayashankar, Le Roux and Moulin, Interspeech 2020): how far do passes disagree?"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness_training.evaluation.baselines.method import Array, Baseline, Flags, Measurement, Scorer
from earwitness_training.evaluation.baselines.probe import Probe

_ORDERS = np.arange(1, 5)


def spread(log_probs: Floats) -> Array:
    """Four moments of each of three distances between passes [passes, steps, classes], as their roots.

    The distances are character edits to the medoid transcript, those edits over its length, and the
    Euclidean distance of the probabilities from their mean.
    """
    transcripts = [ctc.greedy(one_pass) for one_pass in log_probs]
    edits = cdist(transcripts, transcripts, scorer=Levenshtein.distance)
    medoid = edits.sum(axis=1).argmin()
    probabilities = np.exp(log_probs)
    distances = np.stack(
        [
            edits[medoid],
            edits[medoid] / max(len(transcripts[medoid]), 1),
            np.linalg.norm(probabilities - probabilities.mean(axis=0), axis=(1, 2)),
        ]
    )
    return np.ravel(np.mean(distances[..., None] ** _ORDERS, axis=1) ** (1 / _ORDERS))


def fit_svm(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """A support vector machine with a Gaussian kernel."""
    machine = make_pipeline(StandardScaler(), SVC(C=10)).fit(np.stack(measurements), is_attack)
    return lambda clips: machine.decision_function(np.stack(clips))


def baselines(probe: Probe, passes: int) -> list[Baseline]:
    """The method with that many passes under dropout."""
    moments = Measurement(
        f"dropout-{passes}-{probe.fingerprint}", lambda clip: spread(probe.with_dropout(clip, passes))
    )
    return [Baseline("Dropout uncertainty", passes, moments, fit_svm)]
