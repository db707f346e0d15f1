"""Held-out scores in, the published comparison out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from earwitness.detection.thresholds import threshold_at
from earwitness_training.data.cases import SYNTHETIC, Case
from earwitness_training.evaluation.baselines.method import Array, Flags
from earwitness_training.evaluation.tables import Count, Table

FALSE_REJECTIONS = 0.01
_LENIENT = 0.05


@dataclass(frozen=True)
class Result:
    """One detector's score for each case, from a fit that saw nothing of the case's group."""

    name: str
    passes: float
    scores: Array
    ours: bool = False


class Tables:
    """Every detector gets the lowest threshold that rejects at most the same share of the genuine cases."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._family = np.array([case.family or "" for case in cases])
        self._attack = self._family != ""
        clean = np.array([case.condition == "clean" and case.source != SYNTHETIC for case in cases])
        self._usual_setting = (self._family == "cw") | (~self._attack & clean)

    def _rejected(self, result: Result, false_rejections: float = FALSE_REJECTIONS) -> Flags:
        return result.scores > threshold_at(result.scores[~self._attack], false_rejections)

    def missed(self, result: Result, false_rejections: float = FALSE_REJECTIONS) -> Count:
        """The attacks of all families that pass."""
        return Count.of(~self._rejected(result, false_rejections)[self._attack])

    def _area(self, result: Result, among: Flags | slice = slice(None)) -> str:
        truth = self._attack[among]
        return f"{roc_auc_score(truth, result.scores[among]):.3f}" if 0 < truth.sum() < len(truth) else "-"

    def overall(self, results: Sequence[Result]) -> Table:
        """A row for each detector, over all families."""
        header = ["Detector", "Passes", "Genuine rejected", "Attacks missed"]
        header += [f"Missed at {_LENIENT:.0%} rejected", "AUC", "AUC, `cw` against clean speech"]
        rows = [
            [
                result.name,
                f"{result.passes:g}",
                Count.of(self._rejected(result)[~self._attack]),
                self.missed(result),
                self.missed(result, _LENIENT),
                self._area(result),
                self._area(result, self._usual_setting),
            ]
            for result in results
        ]
        note = f"Each threshold rejects at most {FALSE_REJECTIONS:.0%} of the genuine cases."
        return Table("All families", header, rows, note)

    def by_family(self, results: Sequence[Result]) -> Table:
        """The attacks missed, with a column for each family."""
        families = sorted(set(self._family[self._attack]))
        rows = [
            [result.name, *(Count.of(~self._rejected(result)[self._family == each]) for each in families)]
            for result in results
        ]
        return Table("Attacks missed, by family", ["Detector", *(f"`{family}`" for family in families)], rows)
