"""Thresholds, from genuine clips that no detector trained on."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from earwitness.arrays import Floats
from earwitness.detection.detectors import Calibration
from earwitness.detection.thresholds import threshold_at
from earwitness.verdict import ClaimKind
from earwitness_training.detectors.measure import Row

HIGHEST = 0.9999  # a score of 1 means "beyond doubt", and is refused whatever the genuine clips scored

_COMMAND_DOUBT = 0.0  # log nats a character; the grammar's decoder seldom picks a sentence that fits worse
_STRICT_SHARE = 0.02
_ASK_SHARE, _VETO_SHARE, _ALARM_SHARE = 0.02, 0.007, 0.003
_UNTESTED_DISBELIEF = 5.0  # for data without a single phrase
_QUANTILES = np.linspace(0, 1, 51)

# Which rows stand for each kind of claim, and what share of them may be rejected. Commands are counted in
# a din too, where most of their rejections fall.
KINDS: dict[ClaimKind, tuple[Callable[[Row], bool], float]] = {
    "transcript": (lambda row: row.own, 0.005),
    "command": (lambda row: row.true and row.default["doubt"] < _COMMAND_DOUBT, 0.008),
    "external": (lambda row: row.true, 0.004),
}


def _counts(kind: ClaimKind, row: Row) -> bool:
    """A grammar still finds its commands in a din, so there the gate must let them through."""
    return KINDS[kind][0](row) and (row.case.family is None if kind == "command" else row.case.everyday)


def calibrate(rows: Sequence[Row], scores: Floats, at_least: float = 0.0) -> dict[str, Calibration]:
    """A calibration for each kind of claim, from held-out rows and their scores.

    `at_least` raises the shares of genuine claims that are rejected.
    """
    families = np.array([row.case.family or "" for row in rows])
    calibrations: dict[str, Calibration] = {}
    for kind, (stands_for, share) in KINDS.items():
        chosen = np.array([stands_for(row) for row in rows])
        counted = np.array([_counts(kind, row) for row in rows])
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


def with_veto(calibrations: Mapping[str, Calibration], rows: Sequence[Row]) -> dict[str, Calibration]:
    """The calibrations with the hardened listener's three thresholds, from held-out rows."""

    def threshold(kind: ClaimKind, share: float) -> float:
        doubts = [row.default["disbelief"] for row in rows if _counts(kind, row)]
        return threshold_at([doubt for doubt in doubts if doubt] or [_UNTESTED_DISBELIEF], share)

    def widest(kind: ClaimKind, commands_share: float) -> float:
        """Only the commands are tested in a din, and no other kind of claim should fare worse there."""
        own = 0 if kind == "command" else threshold(kind, _ALARM_SHARE)
        return max(own, threshold("command", commands_share))

    return {
        kind: dataclasses.replace(
            calibrations[kind],
            ask_threshold=threshold("command", _ASK_SHARE),
            veto_threshold=widest(kind, _VETO_SHARE),
            alarm_threshold=widest(kind, _ALARM_SHARE),
        )
        for kind in KINDS
    }
