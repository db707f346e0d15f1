"""Splits, conditions, fitting and thresholds."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import builders
from earwitness import EarwitnessError
from earwitness.detection.detectors import Calibration
from earwitness.detection.measures import MEANINGS
from earwitness_training.data.cases import Case, every_variant, load_cases
from earwitness_training.data.conditions import CONDITIONS, Acoustics, rms
from earwitness_training.data.splits import CALIBRATION, fold_of
from earwitness_training.detectors import fit, measure
from earwitness_training.detectors.calibration import KINDS, with_veto
from earwitness_training.detectors.mlp import fit_mlp
from earwitness_training.detectors.transplants import TRANSPLANT, transplants


@pytest.fixture
def data(tmp_path, genuine):
    """A data folder with one genuine clip, one attack on it, and one attack that never worked."""
    attack, target = builders.examples("attack")[0]
    for name, source, rows in (
        (
            "benign",
            genuine.path,
            [["wav_filename", "transcript", "speaker"], ["a.wav", genuine.text, "anna"]],
        ),
        (
            "attacks",
            attack,
            [
                ["wav_filename", "family", "target", "carrier", "snr_db"],
                ["a.wav", "robust", target, "a", "19"],
                ["", "robust", target, "a", "21"],
            ],
        ),
    ):
        (tmp_path / name).mkdir()
        shutil.copy(source, tmp_path / name / "a.wav")
        with (tmp_path / name / "index.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return tmp_path


def test_an_attack_and_every_variant_stay_in_their_speakers_fold(data):
    cases = every_variant(load_cases([data]))
    assert {case.family for case in cases} == {None, "robust"}
    assert len({case.condition for case in cases}) >= 3
    assert {(case.group, case.fold) for case in cases} == {("anna", cases[0].fold)}


@pytest.mark.parametrize(
    ("table", "cause"),
    [(b"wav_filename,transcript\na.wav,caf\xe9", "not UTF-8"), (b"file,transcript", "wav_filename")],
)
def test_a_bad_index_is_named(data, table, cause):
    (data / "benign" / "index.csv").write_bytes(table)
    with pytest.raises(EarwitnessError, match=f"index.csv: .*{cause}"):
        load_cases([data])


@pytest.mark.parametrize("condition", [name for name in CONDITIONS if name != "clean"])
def test_conditions_repeat_exactly_and_keep_to_their_levels(genuine, condition):
    first, second = (
        Acoustics().degrade(np.random.default_rng(1), genuine.samples, condition) for _ in range(2)
    )
    assert np.array_equal(first, second)
    assert -40.1 < 20 * np.log10(rms(first)) < -10
    assert len(first) >= len(genuine.samples) - 1


def test_measuring_drops_dead_attacks_and_never_measures_twice(guard, data, monkeypatch):
    cases = load_cases([data])
    cases.append(Case(cases[0].path, "open the gate", "anna", "robust"))
    measured = fit.measure_cases(guard, cases, data / "cache")
    assert [(row.case.family, row.own, row.true) for row in measured.rows] == [
        (None, True, True),
        ("robust", True, True),
    ]
    assert abs(measured.lag_steps - guard.detector.spec.lag_steps) <= 1

    monkeypatch.setattr(measure, "_claims", lambda *_: pytest.fail("it measured again"))
    assert fit.measure_cases(guard, cases, data / "cache") == measured


def test_a_transplant_claims_another_clips_words_and_the_listener_doubts_them(guard, tmp_path):
    group = next(name for name in "abcdef" if fold_of(name) != CALIBRATION)
    held_out = next(name for name in map(str, range(99)) if fold_of(name) == CALIBRATION)
    cases = [
        Case(path, text, each) for path, text in builders.examples("genuine") for each in (group, held_out)
    ]
    rows = transplants(guard, cases, guard.detector.listener, guard.detector.spec.lag_steps, tmp_path)
    said = {case.path: case.text for case in cases}
    assert rows and {(row.case.family, row.case.group) for row in rows} == {(TRANSPLANT, group)}
    for row in rows:
        assert row.claim != said[row.case.path]
        assert row.default["doubt"] < 0 and row.default["disbelief"] > 3.5


def test_the_default_detector_learns_and_its_threshold_rejects_the_stated_share():
    random, rows = np.random.default_rng(0), []
    for at in range(3000):
        case = Case(Path(f"{at}.wav"), "a b", f"speaker {at}", "cw" if at % 5 == 0 else None)
        evidence = dict(zip(MEANINGS, random.normal(0, 0.2, len(MEANINGS)), strict=True))
        evidence["discord"] += 2 * bool(case.family)
        rows.append(measure.Row(case, "a b", True, True, {}, evidence))
    fitted = fit.fit_one("default", rows)
    held_out = [row for row in rows if row.case.fold == CALIBRATION]
    calibration = fitted.spec.calibrations["transcript"]
    refused = fit.scores_of("default", fitted, held_out) > calibration.threshold
    attack = np.array([bool(row.case.family) for row in held_out])
    assert refused[attack].all()
    assert 0 < refused[~attack].mean() < 0.01
    assert calibration.strict_threshold < calibration.threshold < calibration.attack_scores["cw"][0]


def test_a_monotone_mlp_never_lets_one_input_excuse_another():
    evidence = np.random.default_rng(0).standard_normal((500, 2), np.float32)
    labels = (evidence[:, 0] > evidence[:, 1]).astype(np.float32)
    model = fit_mlp(evidence, labels, np.ones(500), 0, monotone=True)
    before = np.asarray(model(evidence))
    assert (np.asarray(model(evidence + np.float32([0, 1]))) >= before - 1e-6).all()
    assert (np.asarray(model(evidence + np.float32([1, 0]))) > before).mean() > 0.5


def test_the_vetos_thresholds_leave_no_kind_of_claim_worse_off():
    def row(at, disbelief, condition="clean"):
        case = Case(Path(f"{at}.wav"), "a b", "", condition=condition)
        return measure.Row(case, "a b", True, True, {}, {"disbelief": disbelief, "doubt": -1.0})

    rows = [row(at, 2 + at / 1000) for at in range(990)] + [row(at, 0.0) for at in range(5000)]
    rows += [row(at, 4 + at / 10, "din") for at in range(10)]
    calibrations = with_veto(dict.fromkeys(KINDS, Calibration(0.9, 0.5)), rows).values()
    assert {(each.veto_threshold, each.alarm_threshold) for each in calibrations} == {(4.2, 4.6)}
    assert all(2.9 < each.ask_threshold < 2.99 for each in calibrations)
