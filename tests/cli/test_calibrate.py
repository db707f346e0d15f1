import json
import shutil

import numpy as np
import pytest

import builders
from earwitness.service.calibration import choice_at, propose


@pytest.fixture
def folder(tmp_path):
    for path, _ in builders.examples("genuine")[:2]:
        shutil.copy(path, tmp_path)
    return tmp_path


def test_shares_match_counting():
    attacks = np.random.default_rng(0).beta(5, 1, 5000)
    choice = choice_at(
        0.7, [0.1, 0.7, 0.8, 0.9], {"cw": np.quantile(attacks, np.linspace(0, 1, 101)).tolist()}
    )
    assert choice.rejected == 0.5
    assert choice.caught["cw"] == pytest.approx(np.mean(attacks > 0.7), abs=0.005)


@pytest.mark.parametrize(
    ("scores", "proposal"),
    [
        ([0.1] * 98 + [0.7004, 0.9], 0.701),
        ([0.1] * 100, 0.5),  # too few to trust a lower one
        ([0.3] * 300, 0.3),
        ([0.1] * 300, 0.2),  # never below the strict threshold
        ([0.1] * 50 + [1.0] * 50, None),
    ],
)
def test_the_proposal_is_the_lowest_that_the_recordings_support(scores, proposal):
    assert propose(scores, len(scores), 0.01, present=0.5, strict=0.2) == proposal


def test_the_proposed_threshold_lets_the_rejected_recordings_through(cli, folder):
    options = "--seed=0", "--detector=paper"
    report = json.loads(cli("calibrate", folder, "--json", "--threshold=0", *options).stdout)
    assert (report["utterances"], report["present"]["rejected"], report["proposed"]["rejected"]) == (2, 1, 0)
    assert report["proposed"]["caught"].keys() == report["present"]["caught"].keys() != set()
    for path in folder.iterdir():
        assert cli("listen", "--input", path, "--threshold", report["proposed"]["threshold"], *options).stdout


def test_a_bad_file_is_named_and_the_rest_are_measured(cli, folder):
    (folder / "broken.wav").write_text("not audio at all")
    builders.write_audio(folder / "silent.wav", builders.silence(2))
    done = cli("calibrate", folder, "--seed=0")
    assert (done.returncode, "broken.wav" in done.stderr) == (2, True)
    for words in "Judged 2 utterances in 3 files", "1 no-speech", "Keep the present threshold":
        assert words in done.stdout
