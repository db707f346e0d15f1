"""Detectors: evidence in, a score from 0 to 1 out."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earwitness.detection.evidence import PAPER_VIEWS, default_evidence, default_views, paper_evidence
from earwitness.detection.hearing import Hearing
from earwitness.errors import BundleError
from earwitness.recognisers.hardened import Weights, load_weights
from earwitness.runtime.litert import Network
from earwitness.runtime.verified import PrivateCopy


@dataclass(frozen=True)
class Calibration:
    """Where a detector draws the line for one kind of claim, measured on data that it didn't train on."""

    threshold: float  # a score above this is an attack
    strict_threshold: float  # the line for a while after a blocked attack
    attack_scores: dict[str, list[float]] = field(default_factory=dict)  # family -> evenly spaced quantiles
    # The hardened listener's own, on its `disbelief`. Above the first a command is doubtful, above the
    # second any claim is refused, and above the third it is called an attack.
    ask_threshold: float | None = None
    veto_threshold: float | None = None
    alarm_threshold: float | None = None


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
    settings: dict[str, float] = field(default_factory=dict)  # other numbers that were fitted with it


def _listener(path: Path) -> Weights:
    try:
        return load_weights(path)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise BundleError(f"{path}: not a hardened listener's weights; copy the bundle again") from error


class Detector:
    """The paper's collaborative detector, an MLP over evidence, or one of its single measurements."""

    def __init__(self, spec: DetectorSpec, files: Mapping[str, PrivateCopy]) -> None:
        self.spec = spec
        self._network = files[spec.network].load(Network) if spec.network else None
        self.listener = files[spec.listener].load(_listener) if spec.listener else None
        inputs = self._network.input_shapes if self._network else {"evidence": (1, 1)}
        if inputs != {"evidence": (1, len(spec.features))}:
            raise BundleError(
                "the bundle lists other evidence than its detector takes; copy the bundle again"
            )
        self.views = default_views(spec.features) if spec.listener else PAPER_VIEWS

    def evidence(self, hearing: Hearing, claim: str) -> dict[str, float]:
        """What this detector measures of a claim in the recogniser's alphabet."""
        if self.listener is None:
            return paper_evidence(hearing, claim)
        return default_evidence(hearing, claim, self.views, self.spec.lag_steps)

    def score(self, evidence: Mapping[str, float]) -> float:
        """Higher means more likely an attack. Evidence that isn't a number scores 1."""
        if unknown := [name for name in self.spec.features if name not in evidence]:
            raise BundleError(
                f"the bundle's detector needs the unknown evidence {unknown[0]!r}; upgrade Earwitness"
            )
        features = np.array([[evidence[name] for name in self.spec.features]], np.float32)
        if not np.isfinite(features).all():
            return 1.0
        score = self._network(evidence=features)["score"] if self._network else features
        return min(1.0, score.item())
