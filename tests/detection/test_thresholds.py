"""Each detector faces its own thresholds, whatever `--threshold` says."""

import json
import shutil

import pytest

import builders
from earwitness import Guard
from earwitness.claims.external import OtherRecogniser
from earwitness.cli import calibrate

WRONG = "unlock the back door"


def finish(samples, claim, threshold, strict):
    utterance = Guard(threshold=threshold, seed=0).begin()
    utterance.feed(samples)
    return utterance.finish(claim, strict=strict)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("threshold", [None, 0.99, 0.999_99])
def test_a_wrong_claim_shows_its_detectors_own_score(guard, genuine, threshold, strict):
    verdict = finish(genuine.samples, WRONG, threshold, strict)
    agreement = guard.bundle.detector("agreement")
    assert not verdict.accepted
    assert verdict.score == agreement.score(verdict.evidence)
    assert verdict.threshold == agreement.spec.calibrations["external"].threshold


@pytest.mark.parametrize("threshold", [0.01, 0.1, 0.9])
def test_no_threshold_loosens_the_strict_gate(threshold):
    guard = Guard(threshold=threshold, seed=0)
    assert guard.threshold("external", strict=True) <= min(
        threshold, Guard().threshold("external", strict=True)
    )


class Parrot:
    """A recogniser that always writes the same."""

    def __init__(self, text):
        self.start, self.feed, self.transcript = lambda: self, lambda _: None, lambda: text


def test_calibrate_proposes_nothing_for_what_only_the_agreement_detector_refuses(
    cli, genuine, tmp_path, monkeypatch
):
    guard = Guard(seed=0)
    guard.claimant = OtherRecogniser(Parrot(genuine.text), guard.examiner, None)
    monkeypatch.setattr(calibrate, "guard_from", lambda *_, **__: guard)
    for path in genuine.path, builders.EXAMPLES / "genuine-turn-on-the-kitchen-lights.wav":
        shutil.copy(path, tmp_path)
    report = json.loads(cli("calibrate", tmp_path, "--json").stdout)
    assert (report["utterances"], sum(report["not_judged"].values())) == (1, 1)
    assert report["proposed"]["threshold"] == report["present"]["threshold"]
