"""The decision: which detectors judge a kind of claim, each against thresholds of its own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from earwitness import ctc
from earwitness.detection.detectors import Detector
from earwitness.detection.evidence import degree
from earwitness.detection.hearing import Hearing
from earwitness.detection.pieces import piece_evidence
from earwitness.errors import BundleError, EarwitnessError
from earwitness.verdict import ClaimKind


@dataclass(frozen=True)
class Finding:
    """One detector's score, and the threshold that it faced."""

    score: float
    threshold: float

    @property
    def objects(self) -> bool:
        """Whether that detector refuses the claim."""
        return not self.score <= self.threshold


def deciding(findings: Mapping[str, Finding]) -> Finding:
    """The first finding that objects, or else the attack detector's."""
    return next((finding for finding in findings.values() if finding.objects), findings["attack"])


class Gate:
    """Decides whether a claim is an attack. `threshold` replaces the attack detector's, and no other."""

    def __init__(self, detector: Detector, threshold: float | None) -> None:
        if threshold is not None and not 0 <= threshold < 1:
            raise EarwitnessError(f"threshold must be at least 0 and less than 1, not {threshold}")
        if "transcript" not in detector.spec.calibrations:
            raise EarwitnessError("that detector only tests what was said, and can't guard alone")
        self._detector = detector
        self._threshold = threshold

    def threshold(self, kind: ClaimKind, strict: bool = False) -> float:
        """The attack detector's score above which that kind of claim is an attack."""
        return _threshold(self._detector, kind, strict, self._threshold)

    def prepare(self, hearing: Hearing) -> None:
        """Do the work that doesn't depend on the claim."""
        for view in self._detector.views:
            hearing.log_probs(view)

    @staticmethod
    def without_claim(hearing: Hearing) -> dict[str, float]:
        """The evidence of a verdict that had nothing to judge. No extra view runs for it."""
        return {"wer": 0.0, "adr": degree(hearing)}

    def findings(
        self, evidence: Mapping[str, float], kind: ClaimKind, strict: bool = False
    ) -> dict[str, Finding]:
        """What each detector makes of a claim's evidence: "attack", then "veto" if the bundle has one."""
        score = max(self._detector.score(evidence), evidence.get("worst_piece", 0.0))
        found = {"attack": Finding(score, self.threshold(kind, strict))}
        if (limit := self._detector.spec.calibrations[kind].veto_threshold) is not None:
            found["veto"] = Finding(_as_score(evidence["disbelief"]), _as_score(limit))
        return found

    def doubts(self, evidence: Mapping[str, float], kind: ClaimKind) -> bool:
        """Whether the hardened listener would have a claim that passed confirmed by whoever can be asked."""
        limit = self._detector.spec.calibrations[kind].ask_threshold
        return limit is not None and evidence["disbelief"] > limit

    def excuses(self, evidence: Mapping[str, float], kind: ClaimKind) -> bool:
        """Whether a vetoed claim is near enough to pass for speech in a din, so that it raises no alarm."""
        limit = self._detector.spec.calibrations[kind].alarm_threshold
        return limit is not None and evidence["disbelief"] <= limit

    def judge(
        self, hearing: Hearing, spoken: str, kind: ClaimKind, strict: bool = False
    ) -> tuple[dict[str, Finding], dict[str, float]]:
        """The findings on a claim in the recogniser's alphabet, and the evidence behind them."""
        if ctc.steps_needed(spoken) > len(hearing.raw.log_probs):
            unsayable = Finding(1.0, self.threshold(kind, strict))
            return {"attack": unsayable}, self.without_claim(hearing) | {"wer": 1.0}
        evidence = self._detector.evidence(hearing, spoken)
        # A command holds no other speech, and a bundle without a veto is judged as it was fitted.
        if kind != "command" and self._detector.spec.calibrations["transcript"].veto_threshold is not None:
            evidence |= piece_evidence(self._detector, hearing, spoken)
        return self.findings(evidence, kind, strict), evidence


def _as_score(disbelief: float) -> float:
    """From 0 to 1, as a verdict's score is. Anything that isn't a number scores 1."""
    return disbelief / (disbelief + 1) if math.isfinite(disbelief) else 1.0


def _threshold(detector: Detector, kind: ClaimKind, strict: bool, chosen: float | None = None) -> float:
    if (calibration := detector.spec.calibrations.get(kind)) is None:
        raise BundleError(f"the bundle's detector has no threshold for {kind} claims; fit it again")
    usual = calibration.threshold if chosen is None else chosen
    return min(usual, calibration.strict_threshold) if strict else usual
