"""From cases to the detectors of a bundle."""

import dataclasses
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.bundle import SHIPPED
from earwitness.detection.detectors import Detector, DetectorSpec
from earwitness.detection.measures import MEANINGS
from earwitness.errors import EarwitnessError
from earwitness.recognisers.hardened import load_weights
from earwitness.runtime.verified import PrivateCopy
from earwitness_training.bundling import FittedDetector, read_bundle
from earwitness_training.cache import CACHE
from earwitness_training.data.cases import Case, every_variant
from earwitness_training.data.splits import CALIBRATION, FOLDS
from earwitness_training.detectors.calibration import calibrate, with_veto
from earwitness_training.detectors.collaborative import FEATURES, fit_collaborative
from earwitness_training.detectors.measure import Row, find_lag, measure
from earwitness_training.detectors.mlp import PAPER_FEATURES, export_mlp, fit_paper_mlp, keras_file
from earwitness_training.detectors.transplants import TRANSPLANT, transplants

# The paper knows only clean speech, and its detectors are at their most accurate rejecting this much of it.
PAPER_SHARE = 0.03
_OBLIVIOUS = ("cw", "confident", "masked")
# The second is in no bundle. A study fits it, to show what the scrambled view would add.
_COLLABORATIVE = {
    "default": FEATURES,
    "scrambled": [*FEATURES, "scrambled_doubt", "scrambled_drop", "scrambled_worst"],
}


class Measured(NamedTuple):
    """Rows, and the hardened listener that they were measured with."""

    rows: list[Row]
    listener: bytes
    lag_steps: int


def measure_cases(
    guard: Guard, cases: Sequence[Case], cache: Path = CACHE, listener: bytes | None = None
) -> Measured:
    """Measure the cases as they are. The shipped listener suits any recogniser, so it is the default."""
    listener = listener or read_bundle(SHIPPED).detectors["default"].listener or b""
    weights = load_weights(io.BytesIO(listener))
    lag_steps = find_lag(guard, cases, weights)
    return Measured(measure(guard, cases, weights, lag_steps, cache), listener, lag_steps)


def measure_to_fit(
    guard: Guard, cases: Sequence[Case], cache: Path = CACHE, listener: bytes | None = None
) -> Measured:
    """Every variant of clips as `load_cases` gives them, and transplants between them."""
    varied = every_variant(cases)
    measured = measure_cases(guard, varied, cache, listener)
    weights = load_weights(io.BytesIO(measured.listener))
    return measured._replace(
        rows=measured.rows + transplants(guard, varied, weights, measured.lag_steps, cache)
    )


def _evidence(name: str, row: Row) -> dict[str, float]:
    return row.default if name in _COLLABORATIVE else row.paper


def _train(name: str, rows: Sequence[Row], seed: int) -> FittedDetector:
    if name in PAPER_FEATURES:
        return FittedDetector(DetectorSpec([name], None, {}))
    real = [row for row in rows if row.case.family != TRANSPLANT]
    if len({row.case.family is None for row in real}) < 2:
        raise EarwitnessError("too few working attacks or genuine clips to fit detectors; use more clips")
    if features := _COLLABORATIVE.get(name):
        model = fit_collaborative(rows, seed, features)
        return FittedDetector(DetectorSpec(features, None, {}), export_mlp(model), source=keras_file(model))
    # As in the paper: clean speech against attacks that don't know of the denoiser, if there are any.
    plain = [row for row in real if row.own and (row.case.condition, row.case.framing) == ("clean", "whole")]
    if any(row.case.family in _OBLIVIOUS for row in plain):
        plain = [row for row in plain if row.case.family in (None, *_OBLIVIOUS)]
    evidence = np.array([[row.paper[feature] for feature in PAPER_FEATURES] for row in plain], np.float32)
    is_attack = np.array([row.case.family is not None for row in plain], np.float32)
    return FittedDetector(
        DetectorSpec(PAPER_FEATURES, None, {}), export_mlp(fit_paper_mlp(evidence, is_attack, seed))
    )


def scores_of(name: str, fitted: FittedDetector, rows: Sequence[Row]) -> Floats:
    """The rows' scores, from the exported network as the device runs it."""
    spec = dataclasses.replace(fitted.spec, network=name if fitted.network else None, listener=None)
    detector = Detector(spec, {name: PrivateCopy(Path(name), fitted.network or b"")})
    return np.array([detector.score(_evidence(name, row)) for row in rows])


def fit_one(name: str, rows: Sequence[Row], seed: int = 0) -> FittedDetector:
    """Train outside the calibration fold, and set thresholds inside it."""
    held_out = [row for row in rows if row.case.fold == CALIBRATION]
    genuine = [_evidence(name, row) for row in held_out if row.case.family is None]
    if not genuine:
        raise EarwitnessError("too few genuine speakers or sentences to choose a threshold; use more clips")
    fitted = _train(name, [row for row in rows if row.case.fold != CALIBRATION], seed)
    ranges = {
        feature: np.quantile([each[feature] for each in genuine], [0.01, 0.5, 0.99]).round(4).tolist()
        for feature in (MEANINGS if name in _COLLABORATIVE else fitted.spec.features)
    }
    if name in _COLLABORATIVE:
        calibrations = with_veto(calibrate(held_out, scores_of(name, fitted, held_out)), held_out)
    else:
        clean = [row for row in held_out if row.case.condition == "clean"]
        calibrations = calibrate(clean, scores_of(name, fitted, clean), PAPER_SHARE)
    return dataclasses.replace(
        fitted, spec=dataclasses.replace(fitted.spec, calibrations=calibrations, benign_ranges=ranges)
    )


def cross_validate(name: str, rows: Sequence[Row]) -> Iterator[tuple[Row, float, DetectorSpec]]:
    """Each row outside the calibration fold, with its score from a detector that never saw its group."""
    for fold in tqdm(range(FOLDS), f"Cross-validating {name}", unit="fold"):
        fitted = fit_one(name, [row for row in rows if row.case.fold != fold])
        tested = [row for row in rows if row.case.fold == fold and row.case.family != TRANSPLANT]
        for row, score in zip(tested, scores_of(name, fitted, tested), strict=True):
            yield row, float(score), fitted.spec


def fit_gates(measured: Measured) -> dict[str, FittedDetector]:
    """The paper's three detectors, and the default."""
    detectors = {name: fit_one(name, measured.rows) for name in (*PAPER_FEATURES, "paper", "default")}
    default = detectors["default"]
    spec = dataclasses.replace(default.spec, lag_steps=measured.lag_steps)
    return detectors | {"default": dataclasses.replace(default, spec=spec, listener=measured.listener)}


def fit_detectors(
    guard: Guard, cases: Sequence[Case], cache: Path = CACHE, listener: bytes | None = None
) -> dict[str, FittedDetector]:
    """The attack detectors for the guard's recogniser, from clips as `load_cases` gives them."""
    return fit_gates(measure_to_fit(guard, cases, cache, listener))
