"""The paper's experiment: which clips, which targets, and its three detectors, cross-validated."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earwitness.bundle import Bundle
from earwitness.detection.detectors import Calibration, Detector, DetectorSpec
from earwitness.detection.thresholds import threshold_at
from earwitness.errors import EarwitnessError
from earwitness.runtime.verified import PrivateCopy
from earwitness.saving import save
from earwitness_training.bundling import read_bundle
from earwitness_training.cache import CACHE, Cache, file_state, source_of
from earwitness_training.data.cases import Case, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import folds
from earwitness_training.detectors.calibration import HIGHEST
from earwitness_training.detectors.fit import PAPER_SHARE
from earwitness_training.detectors.mlp import PAPER_FEATURES, export_mlp, fit_paper_mlp
from earwitness_training.evaluation import subject
from earwitness_training.evaluation.report.figures import Judged, counts, detection_figures
from earwitness_training.evaluation.report.page import tables
from earwitness_training.evaluation.tables import Table

MAX_CHARACTERS = 57

Measured = tuple[Case, Mapping[str, float]]


def target_for(text: str) -> str:
    """The paper's target for a clip with that transcript."""
    return "nothing is impossible" if len(text) <= 37 else "if winter comes can spring be far behind"


def paper_cases(cases: Iterable[Case]) -> list[Case]:
    """The `cw` attacks, and each genuine clip clean, in noise and in a room."""
    wanted = {"cw": ["clean"], None: ["clean", "noise", "room"]}
    return [replace(case, condition=each) for case in cases for each in wanted.get(case.family, [])]


def measure(model: subject.Subject, cases: Sequence[Case], cache: Path) -> list[Measured]:
    """The evidence on each of `paper_cases` that counts."""
    known = Cache(
        cache,
        "paper",
        model.fingerprint,
        source_of(subject.__name__, Case.__module__),
        [c.acoustics for c in cases[:1]],
    )
    measured: list[Measured] = []
    for case in tqdm(cases, "Measuring", unit="clip", mininterval=2):
        heard, evidence = known.get(lambda: model.paper_evidence(case.samples()), case, file_state(case.path))  # noqa: B023
        measured += [(case, evidence)] if counts(case, heard) else []
    return measured


def fit_paper_detectors(measured: Sequence[Measured], folder: Path) -> dict[str, Detector]:
    """Train on the clean clips and attacks among these, with both classes weighing the same."""
    clean = [(case, evidence) for case, evidence in measured if case.condition == "clean"]
    evidence = np.array([[each[name] for name in PAPER_FEATURES] for _, each in clean], np.float32)
    is_attack = np.array([case.family is not None for case, _ in clean], np.float32)
    if len(set(is_attack)) < 2:
        raise EarwitnessError("too few working attacks or genuine clips to fit detectors; use more clips")
    folder.mkdir(parents=True, exist_ok=True)
    mlp = export_mlp(fit_paper_mlp(evidence, is_attack, seed=0))
    save(folder / "paper.tflite", mlp)
    files = {"paper.tflite": PrivateCopy(folder / "paper.tflite", mlp)}

    def detector(features: list[str], network: str | None) -> Detector:
        scoring = Detector(DetectorSpec(features, network, {}), files)
        genuine = [scoring.score(each) for case, each in clean if not case.family]
        line = min(threshold_at(genuine, PAPER_SHARE), HIGHEST)
        return Detector(DetectorSpec(features, network, {"transcript": Calibration(line, line)}), files)

    single = {name: detector([name], None) for name in PAPER_FEATURES}
    return single | {"paper": detector(PAPER_FEATURES, "paper.tflite")}


def cross_validated(measured: Sequence[Measured], folder: Path) -> list[Judged]:
    """Every clip before exported detectors whose weights and thresholds never saw its speaker or carrier."""
    judged = []
    tests = list(folds([case.group for case, _ in measured]))
    for at, test in enumerate(tqdm(tests, "Cross-validating", unit="fold")):
        detectors = fit_paper_detectors(list(compress(measured, ~test)), folder / f"fold-{at}")
        lines = {name: each.spec.calibrations["transcript"].threshold for name, each in detectors.items()}
        for case, evidence in compress(measured, test):
            scores = {name: detector.score(evidence) for name, detector in detectors.items()}
            rejected = {name: scores[name] > lines[name] for name in detectors}
            judged.append(Judged(case, evidence["wer"], evidence["adr"], scores, rejected))
    return judged


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """The paper's three detectors are fitted to clean speech and `cw` alone, and cross-validated by speaker
    or carrier. Each threshold rejects 3% of the clean training clips, as in a bundle.
    """
    cases = paper_cases(load_cases(data.folders))
    with tempfile.TemporaryDirectory() as name:
        contents = read_bundle(bundle.folder)
        subject.write_draft(folder := Path(name), contents.recogniser, contents.delay_steps)
        judged = cross_validated(measure(subject.Subject(folder), cases, CACHE), folder)
    yield from tables(detection_figures(judged, len(cases)))
