"""The decision: which evidence a detector needs for a kind of claim, and where its line is."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from earwitness import ctc
from earwitness.detection.detectors import Detector
from earwitness.detection.evidence import degree
from earwitness.detection.hearing import Hearing
from earwitness.errors import EarwitnessError
from earwitness.verdict import ClaimKind


class Gate:
    """Scores a claim with one detector, and another recogniser's claim with the support detector too."""

    def __init__(
        self, detector: Detector, load_support: Callable[[], Detector], threshold: float | None
    ) -> None:
        if threshold is not None and not 0 <= threshold < 1:
            raise EarwitnessError(f"threshold must be at least 0 and less than 1, not {threshold}")
        if "transcript" not in detector.spec.calibrations:
            raise EarwitnessError("that detector only tests other recognisers' claims, and can't guard alone")
        self._detector = detector
        self._load_support = load_support
        self._threshold = threshold

    @cached_property
    def _support(self) -> Detector:
        return self._load_support()

    def threshold(self, kind: ClaimKind, strict: bool = False) -> float:
        """The score above which that kind of claim is an attack."""
        calibration = self._detector.spec.calibrations[kind]
        usual = calibration.threshold if self._threshold is None else self._threshold
        return min(usual, calibration.strict_threshold) if strict else usual

    def prepare(self, hearing: Hearing) -> None:
        """Do the work that doesn't depend on the claim."""
        for view in self._detector.views:
            hearing.log_probs(view)

    @staticmethod
    def without_claim(hearing: Hearing) -> dict[str, float]:
        """The evidence of a verdict that had nothing to judge. No extra view runs for it."""
        return {"wer": 0.0, "adr": degree(hearing)}

    def score(self, hearing: Hearing, spoken: str, kind: ClaimKind) -> tuple[float, dict[str, float]]:
        """The score of a claim in the recogniser's alphabet, and the evidence behind it."""
        if ctc.steps_needed(spoken) > len(hearing.raw.log_probs):
            return 1.0, self.without_claim(hearing) | {"wer": 1.0}
        evidence = self._detector.evidence(hearing, spoken)
        score = self._detector.score(evidence)
        if kind == "external":
            from earwitness.detection.support import support_evidence

            support = support_evidence(hearing, spoken)
            # On a scale where the two detectors' lines meet, the higher score fails exactly when either does.
            its = self._support.spec.calibrations[kind]
            ours = [0, self.threshold(kind, strict=True), self.threshold(kind), 1]
            unsupported = np.interp(
                self._support.score(support), [0, its.strict_threshold, its.threshold, 1], ours
            )
            score = max(score, float(unsupported))
            evidence = evidence | support
        return score, evidence
