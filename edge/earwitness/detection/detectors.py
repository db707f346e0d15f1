"""Detectors: evidence in, a score from 0 to 1 out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earwitness.speech.litert import Network


@dataclass(frozen=True)
class Calibration:
    """Where a detector draws the line for one kind of claim, measured on data that it didn't train on."""

    threshold: float  # a score above this is an attack
    strict_threshold: float  # the line for a while after a blocked attack
    attack_scores: dict[str, list[float]] = field(default_factory=dict)  # family -> evenly spaced quantiles


@dataclass(frozen=True)
class DetectorSpec:
    """A detector's entry in a bundle's manifest."""

    features: list[str]  # the evidence it reads, in the order of the network's inputs
    network: str | None  # the MLP's file; without one, the single feature is the score
    calibrations: dict[str, Calibration]  # by kind of claim
    benign_ranges: dict[str, list[float]] = field(default_factory=dict)  # feature -> 1st, 50th, 99th centile


class Detector:
    """The paper's collaborative detector, an MLP over evidence, or one of its single measurements."""

    def __init__(self, spec: DetectorSpec, folder: Path) -> None:
        self.spec = spec
        self._network = Network(folder / spec.network) if spec.network else None

    def score(self, evidence: Mapping[str, float]) -> float:
        """Higher means more likely an attack. Evidence that isn't a number scores 1."""
        features = np.array([[evidence[name] for name in self.spec.features]], np.float32)
        if not np.isfinite(features).all():
            return 1.0
        score = self._network(evidence=features)["score"] if self._network else features
        return min(1.0, score.item())
