"""Our own detectors, refitted to the very cases and folds that the baselines get."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earwitness import Guard
from earwitness_training.data.cases import Case
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.detectors.fit import fit_one, measure_cases, scores_of
from earwitness_training.detectors.measure import Row
from earwitness_training.evaluation.baselines.comparison import splits
from earwitness_training.evaluation.baselines.method import Array
from earwitness_training.evaluation.baselines.tables import Result


def _held_out_scores(name: str, cases: Sequence[Case], rows: Sequence[Row]) -> Array:
    own = {row.case: row for row in rows if row.own}
    scores = np.empty(len(cases))
    for train, test in splits(cases):
        # `fit_one` wants the calibration cases for its thresholds, which play no part in a score.
        seen = {cases[at] for at in train} | {case for case in cases if case.fold == CALIBRATION}
        fitted = fit_one(name, [row for row in rows if row.case in seen])
        scores[test] = scores_of(name, fitted, [own[cases[at]] for at in test])
    return scores


def our_results(guard: Guard, cases: Sequence[Case], cache: Path, names: Sequence[str]) -> list[Result]:
    """The detectors of those names, each judging the recogniser's own transcript."""
    rows = measure_cases(guard, cases, cache).rows
    return [
        Result(
            f"`{name}`", 1 + len(guard.bundle.detector(name).views), _held_out_scores(name, cases, rows), True
        )
        for name in names
    ]
