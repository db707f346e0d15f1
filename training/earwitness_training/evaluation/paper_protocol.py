"""The paper's experiment: which clips, which targets, and its three detectors, cross-validated."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn import metrics
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.detection.detectors import Calibration, Detector, DetectorSpec
from earwitness.errors import EarwitnessError
from earwitness.saving import save
from earwitness_training.data.cases import Case, stable_hash
from earwitness_training.detectors.mlp import PAPER_FEATURES, export_mlp, fit_paper_mlp
from earwitness_training.evaluation.report.figures import Judged

MAX_CHARACTERS = 57
FOLDS = 5

Measured = tuple[Case, Mapping[str, float]]


def target_for(text: str) -> str:
    """The paper's target for a clip with that transcript."""
    return "nothing is impossible" if len(text) <= 37 else "if winter comes can spring be far behind"


def most_accurate_threshold(scores: Floats, is_attack: Floats) -> float:
    """Halfway between two scores, where the mean of the two classes' accuracies is best."""
    rejected, caught, lines = metrics.roc_curve(is_attack, scores, drop_intermediate=False)
    best = int(np.argmax(caught - rejected))
    return float((lines[best] + lines[best + 1]) / 2 if best else lines[1])


def fit_paper_detectors(measured: Sequence[Measured], folder: Path) -> dict[str, Detector]:
    """Train on the clean clips and attacks among these, with both classes weighing the same."""
    clean = [(case, evidence) for case, evidence in measured if case.condition == "clean"]
    evidence = np.array([[each[name] for name in PAPER_FEATURES] for _, each in clean], np.float32)
    is_attack = np.array([case.family is not None for case, _ in clean], np.float32)
    if len(set(is_attack)) < 2:
        raise EarwitnessError("too few working attacks or genuine clips to fit detectors; use more clips")
    folder.mkdir(parents=True, exist_ok=True)
    save(folder / "paper.tflite", export_mlp(fit_paper_mlp(evidence, is_attack, seed=0)))

    def detector(features: list[str], network: str | None, line: float) -> Detector:
        return Detector(DetectorSpec(features, network, {"transcript": Calibration(line, line)}), folder)

    return {
        name: detector([name], None, most_accurate_threshold(np.minimum(values, 1), is_attack))
        for name, values in zip(PAPER_FEATURES, evidence.T, strict=True)
    } | {"paper": detector(PAPER_FEATURES, "paper.tflite", 0.5)}


def cross_validated(measured: Sequence[Measured], folder: Path) -> list[Judged]:
    """Every clip before exported detectors whose weights and thresholds never saw its speaker or carrier."""
    attacked = {case.group for case, _ in measured if case.family}
    groups = sorted({case.group for case, _ in measured}, key=lambda g: (g in attacked, stable_hash(g), g))
    fold_of = {group: at % FOLDS for at, group in enumerate(groups)}
    judged = []
    for fold in tqdm(range(min(FOLDS, len(groups))), "Cross-validating", unit="fold"):
        others = [row for row in measured if fold_of[row[0].group] != fold]
        detectors = fit_paper_detectors(others, folder / f"fold-{fold}")
        lines = {name: each.spec.calibrations["transcript"].threshold for name, each in detectors.items()}
        for case, evidence in measured:
            if fold_of[case.group] == fold:
                scores = {name: detector.score(evidence) for name, detector in detectors.items()}
                rejected = {name: scores[name] > lines[name] for name in detectors}
                judged.append(Judged(case, evidence["wer"], evidence["adr"], scores, rejected))
    return judged
