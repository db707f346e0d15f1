"""Detectors: evidence in, a score from 0 to 1 out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earwitness.detection.evidence import DEFAULT_VIEWS, PAPER_VIEWS, default_evidence, paper_evidence
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.hardened import load_weights
from earwitness.runtime.litert import Network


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
    listener: str | None = None  # the hardened listener's file, for all but the paper's detectors
    lag_steps: int = 0  # how long after that listener the recogniser writes each letter
    source: str | None = None  # the MLP as a Keras file, which the white-box attack needs


class Detector:
    """The paper's collaborative detector, an MLP over evidence, or one of its single measurements."""

    def __init__(self, spec: DetectorSpec, folder: Path) -> None:
        self.spec = spec
        self._network = Network(folder / spec.network) if spec.network else None
        self.listener = load_weights(folder / spec.listener) if spec.listener else None
        self.views = DEFAULT_VIEWS if spec.listener else PAPER_VIEWS

    def evidence(self, hearing: Hearing, claim: str) -> dict[str, float]:
        """What this detector measures of a claim in the recogniser's alphabet."""
        if self.listener is None:
            return paper_evidence(hearing, claim)
        return default_evidence(hearing, claim, self.spec.lag_steps)

    def score(self, evidence: Mapping[str, float]) -> float:
        """Higher means more likely an attack. Evidence that isn't a number scores 1."""
        features = np.array([[evidence[name] for name in self.spec.features]], np.float32)
        if not np.isfinite(features).all():
            return 1.0
        score = self._network(evidence=features)["score"] if self._network else features
        return min(1.0, score.item())
