"""Subset scanning (Akinwande et al., 2020): is some subset of a layer's activations unusually high?"""

from collections.abc import Sequence

import numpy as np

from earwitness_training.evaluation.baselines.method import (
    Array,
    Baseline,
    Flags,
    Measurement,
    Scorer,
    fit_best_column,
)
from earwitness_training.evaluation.baselines.probe import Probe

LEVELS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5])  # the p-values that are scanned
_STRIDE = 4  # neighbouring steps are alike, and keeping all would take 0.4 MB a clip


def berk_jones(activations: Array, lines: Array) -> Array:
    """The best subset's score for each node [LEVELS, layers], with each level as the largest p-value allowed.

    `activations` is [steps, layers, units], and `lines` [LEVELS, layers, units] is what genuine speech
    exceeds with each probability. At level a, the best subset is the n nodes above their line, and it
    scores n log(1 / a).
    """
    shares = (activations[:, None] > lines).mean(axis=(0, 3), dtype=np.float32)
    return np.maximum.accumulate(shares * -np.log(LEVELS)[:, None], axis=0)


def fit_scan(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """Take the background from genuine clips, and choose the layer, the tail and the largest p-value."""
    genuine = np.concatenate(
        [each for each, attack in zip(measurements, is_attack, strict=True) if not attack]
    )
    background = np.sort(genuine.transpose(1, 2, 0).astype(np.float32, order="C"))
    ranks = (LEVELS * len(genuine)).astype(int)
    high, low = (np.moveaxis(background[..., at], -1, 0).copy() for at in (-1 - ranks, ranks))

    def scans(clips: Sequence[Array]) -> list[Array]:
        widened = (clip.astype(np.float32) for clip in clips)
        return [np.ravel([berk_jones(clip, high), berk_jones(-clip, -low)]) for clip in widened]

    choose = fit_best_column(scans(measurements), is_attack)
    return lambda clips: choose(scans(clips))


def baselines(probe: Probe) -> list[Baseline]:
    """The scan over the outputs of the recogniser's blocks."""
    nodes = Measurement(
        f"activations-{probe.fingerprint}", lambda clip: probe.activations(clip)[::_STRIDE].astype(np.float16)
    )
    return [Baseline("Subset scanning", 1, nodes, fit_scan)]
