"""Each detector faces its own thresholds, whatever `--threshold` says."""

import json
import shutil

import pytest

import builders
from earwitness import Guard
from earwitness.claims.external import OtherRecogniser
from earwitness.cli import calibrate

WRONG = "set a timer for ten minutes"


def finish(samples, claim, threshold, strict):
    utterance = Guard(detector="adr", threshold=threshold, seed=0).begin()
    utterance.feed(samples)
    return utterance.finish(claim, strict=strict)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("threshold", [None, 0.99, 0.999_99])
def test_an_unsupported_claim_shows_the_support_detectors_own_score(guard, genuine, threshold, strict):
    verdict = finish(genuine.samples, WRONG, threshold, strict)
    support = guard.bundle.detector("support")
    own = support.spec.calibrations["external"]
    assert not verdict.accepted
    assert verdict.score == support.score(verdict.evidence)
    assert verdict.threshold == (own.strict_threshold if strict else own.threshold)


def test_a_low_threshold_leaves_the_support_detectors_strict_one_in_force(genuine, monkeypatch):
    guard = Guard(threshold=0.1, seed=0)
    support = guard.bundle.detector("support")
    own = support.spec.calibrations["external"]
    between = (own.strict_threshold + own.threshold) / 2
    monkeypatch.setattr(type(support), "score", lambda self, _: between if self.spec is support.spec else 0)
    utterance = guard.begin()
    utterance.feed(genuine.samples)
    assert utterance.finish(genuine.text).accepted
    assert not utterance.finish(genuine.text, strict=True).accepted


class Parrot:
    """A recogniser that always writes the same."""

    def __init__(self, text):
        self.start, self.feed, self.transcript = lambda: self, lambda _: None, lambda: text


def test_calibrate_proposes_nothing_for_what_only_the_support_detector_refuses(
    cli, genuine, tmp_path, monkeypatch
):
    guard = Guard(seed=0)
    guard.claimant = OtherRecogniser(Parrot(genuine.text), None)
    monkeypatch.setattr(calibrate, "guard_from", lambda *_, **__: guard)
    for path in genuine.path, builders.EXAMPLES / "genuine-turn-on-the-kitchen-lights.wav":
        shutil.copy(path, tmp_path)
    report = json.loads(cli("calibrate", tmp_path, "--json").stdout)
    assert (report["utterances"], sum(report["not_judged"].values())) == (1, 1)
    assert report["proposed"]["threshold"] == report["present"]["threshold"]
