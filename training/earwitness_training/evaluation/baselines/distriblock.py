"""DistriBlock (Pizarro, Kolossa and Fischer, UAI 2024): statistics of the output distribution."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from earwitness.arrays import Floats
from earwitness_training.evaluation.baselines.method import (
    Array,
    Baseline,
    Flags,
    Measurement,
    Scorer,
    fit_best_column,
    ranked,
)

_VOTERS = (3, 5, 7, 9)


def characteristics(log_probs: Floats) -> Array:
    """The 24 scores of [steps, classes].

    Entropy, maximum, log minimum, log median, Jensen-Shannon and Kullback-Leibler divergence to the next
    step: the mean, median, minimum and maximum over time of each.
    """
    log_p = log_softmax(log_probs.astype(np.float64), axis=-1)
    now, following = log_p[:-1], log_p[1:]
    between = np.logaddexp(now, following) - np.log(2)

    def divergence(source: Array, target: Array) -> Array:
        return np.asarray((np.exp(source) * (source - target)).sum(axis=-1))

    series = [
        -(np.exp(log_p) * log_p).sum(axis=-1),
        np.exp(log_p.max(axis=-1)),
        log_p.min(axis=-1),
        np.median(log_p, axis=-1),
        (divergence(now, between) + divergence(following, between)) / 2,
        divergence(now, following),
    ]
    return np.array([[each.mean(), np.median(each), each.min(), each.max()] for each in series]).ravel()


def _gaussians(measurements: Sequence[Array], is_attack: Flags) -> Callable[[Sequence[Array]], Array]:
    """How unlikely each score is under its genuine Gaussian: 1 is where it rejects 1% of genuine clips."""
    genuine = np.stack(measurements)[~is_attack]
    mean = genuine.mean(axis=0)
    line = np.quantile(np.abs(genuine - mean), 0.99, axis=0) + 1e-12
    return lambda clips: np.abs(np.stack(clips) - mean) / line


def fit_gaussian(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """A Gaussian on the best single score."""
    deviations = _gaussians(measurements, is_attack)
    best = ranked(deviations(measurements), is_attack)[0]
    return lambda clips: deviations(clips)[:, best]


def fit_vote(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """A majority of the best few Gaussians. Most lie above a threshold exactly when their median does."""
    deviations = _gaussians(measurements, is_attack)
    order = ranked(deviations(measurements), is_attack)

    def votes(clips: Sequence[Array]) -> list[Array]:
        best_first = deviations(clips)[:, order]
        return list(np.stack([np.median(best_first[:, :voters], axis=1) for voters in _VOTERS], axis=1))

    choose = fit_best_column(votes(measurements), is_attack)
    return lambda clips: choose(votes(clips))


def fit_network(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """The 24-72-72-72-1 network, on standardised inputs."""
    network = make_pipeline(
        StandardScaler(), MLPClassifier((72, 72, 72), alpha=0.1, max_iter=100, random_state=0)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the number of epochs is deliberate
        network.fit(np.stack(measurements), is_attack)
    return lambda clips: network.predict_proba(np.stack(clips))[:, 1]


def baselines() -> list[Baseline]:
    """The authors' three classifiers."""
    scores = Measurement("distriblock", lambda clip: characteristics(clip.raw.log_probs))
    return [
        Baseline("DistriBlock, Gaussian", 1, scores, fit_gaussian),
        Baseline("DistriBlock, vote", 1, scores, fit_vote),
        Baseline("DistriBlock, network", 1, scores, fit_network),
    ]
