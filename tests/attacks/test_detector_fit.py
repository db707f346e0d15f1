"""Splits, conditions, fitting and thresholds."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import builders
from earwitness import EarwitnessError, ctc
from earwitness.detection.measures import MEANINGS
from earwitness.recognisers.hardened import hardened_logits
from earwitness_training.data.cases import Case, every_variant, load_cases
from earwitness_training.data.conditions import CONDITIONS, Acoustics, rms
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.detectors import fit, measure
from earwitness_training.detectors.mlp import fit_mlp, fit_paper_mlp
from earwitness_training.evaluation import attacker
from earwitness_training.evaluation.tables import Count
from earwitness_training.recognisers.hardened.batches import Example, batches
from earwitness_training.recognisers.hardened.train import Recipe, train_hardened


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


def test_a_small_listener_learns_to_tell_low_sounds_from_high():
    sounds = np.ones((2, 48, 20), np.float32)
    for at, (first, second) in enumerate(["ab", "ba", "ab", "ba"]):
        for sound, letter in zip(sounds, (first, second), strict=True):
            sound[4 + 10 * at : 9 + 10 * at, slice(0, 5) if letter == "a" else slice(8, 13)] = 1e6
    feed = batches(list(map(Example, sounds, ["abab", "baba"])), [np.ones((50, 20), np.float32)], 512, 0)
    weights = train_hardened(feed, Recipe(updates=600, width=32, blocks=2))
    assert [ctc.greedy(hardened_logits(np, weights, sound)) for sound in sounds] == ["abab", "baba"]


@pytest.mark.parametrize("interface", [attacker.through_check, attacker.through_listen])
def test_the_attackers_table_counts_failed_attempts_too(data, guard, interface):
    (row,) = attacker.table(Data([data]), guard.bundle, interface).rows
    assert (row[:2], row[-1]) == (["20 dB", "50%, 50%"], Count(0, 2))


def test_an_attack_index_needs_only_the_documented_columns(data, guard):
    (data / "attacks/index.csv").write_text("wav_filename,family,target,carrier\na.wav,cw,stop,a")
    assert load_cases([data])[1].snr_db is None
    (row,) = attacker.table(Data([data]), guard.bundle, attacker.through_check).rows
    assert (row[0], row[-1]) == ("Not given", Count(0, 1))


def test_the_papers_mlp_ranks_as_both_its_inputs_do_however_little_it_saw():
    # As in a rehearsal: denoising happens to change a few genuine transcripts, and no attack's.
    genuine = [[0.3 * (at % 4 == 0), 0.7 + at / 200] for at in range(24)]
    model = fit_paper_mlp(np.float32([*genuine, [0, 0.9]]), np.float32([0] * 24 + [1]), seed=0)
    speech, attack = np.asarray(model(np.float32([[0, 0.8], [2, 0.9]])))
    assert attack > speech
