"""Thresholds, from genuine clips that no detector trained on."""

from collections.abc import Callable, Sequence

import numpy as np

from earwitness.arrays import Floats
from earwitness.detection.detectors import Calibration
from earwitness.detection.thresholds import threshold_at
from earwitness.verdict import ClaimKind
from earwitness_training.detectors.measure import Row

HIGHEST = 0.9999  # a score of 1 means "beyond doubt", and is refused whatever the genuine clips scored

_COMMAND_DOUBT = 0.0  # log nats a character; the grammar's decoder seldom picks a sentence that fits worse
_STRICT_SHARE = 0.02
_QUANTILES = np.linspace(0, 1, 51)

# Which rows stand for each kind of claim, and what share of them may be rejected. Another recogniser's
# claim also faces the support detector, which takes most of its allowance.
KINDS: dict[ClaimKind, tuple[Callable[[Row], bool], float]] = {
    "transcript": (lambda row: row.own, 0.007),
    "command": (lambda row: row.true and row.default["doubt"] < _COMMAND_DOUBT, 0.008),
    "external": (lambda row: row.true, 0.0015),
}


def calibrate(rows: Sequence[Row], scores: Floats, at_least: float = 0.0) -> dict[str, Calibration]:
    """A calibration for each kind of claim, from held-out rows and their scores.

    `at_least` raises the shares of genuine claims that are rejected.
    """
    families = np.array([row.case.family or "" for row in rows])
    everyday = np.array([row.case.everyday for row in rows])
    calibrations: dict[str, Calibration] = {}
    for kind, (stands_for, share) in KINDS.items():
        chosen = np.array([stands_for(row) for row in rows])
        # A grammar still finds its commands in a din, so there the gate must let them through.
        counted = chosen & (families == "" if kind == "command" else everyday)
        genuine = scores[counted] if counted.any() else scores[families == ""]
        lines = (
            min(threshold_at(genuine, max(allowed, at_least)), HIGHEST) for allowed in (share, _STRICT_SHARE)
        )
        attacks = {
            str(family): np.quantile(scores[chosen & (families == family)], _QUANTILES)
            .astype(float)
            .round(5)
            .tolist()
            for family in np.unique(families[chosen & (families != "")])
        }
        calibrations[kind] = Calibration(next(lines), next(lines), attacks)
    return calibrations
