"""The hardened listener's own thresholds, which neither other evidence nor `threshold` can move."""

import dataclasses
import math

import numpy as np
import pytest

import builders
from earwitness import BundleError, Guard, ctc, readings
from earwitness.bundle import SHIPPED
from earwitness.claims.claimant import Claim
from earwitness.detection.measures import claimed_stretch
from earwitness.explain.explanation import explain
from earwitness.service.listen.loop import Loop
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.bundling import read_bundle, write_bundle


def with_limits(folder, ask, veto, alarm=None):
    contents = read_bundle(SHIPPED)
    default = contents.detectors["default"]
    calibrations = {
        kind: dataclasses.replace(each, ask_threshold=ask, veto_threshold=veto, alarm_threshold=alarm)
        for kind, each in default.spec.calibrations.items()
    }
    default = dataclasses.replace(default, spec=dataclasses.replace(default.spec, calibrations=calibrations))
    return write_bundle(
        folder, dataclasses.replace(contents, detectors={**contents.detectors, "default": default})
    )


@pytest.mark.parametrize(
    ("offsets", "reason", "doubtful"),
    [
        ((0.1, 0.2, 0.3), "accepted", False),
        ((-0.1, 0.1, 0.2), "accepted", True),
        ((-0.2, -0.1, 0.1), "unsupported", False),
        ((-0.3, -0.2, -0.1), "adversarial", False),
    ],
)
def test_a_claim_is_doubted_then_refused_then_called_an_attack(
    tmp_path, guard, genuine, offsets, reason, doubtful
):
    disbelief = guard.check(genuine.path).evidence["disbelief"]
    lenient = Guard(model=with_limits(tmp_path, *(disbelief + each for each in offsets)), threshold=0.999_999)
    verdict = lenient.check(genuine.path)
    assert (verdict.reason, verdict.doubtful, verdict.accepted) == (reason, doubtful, reason == "accepted")
    assert 0 <= verdict.score <= 1
    assert (verdict.score <= verdict.threshold) == verdict.accepted
    assert ("veto" in explain(lenient, genuine.samples).summary) == (not verdict.accepted)


def test_a_narrow_veto_gives_no_command_and_does_not_excuse_what_the_mlp_blocks(tmp_path, genuine):
    bundle = with_limits(tmp_path, 0.1, 0.2, 100.0)
    vetoed = Guard(model=bundle, commands=HOME_GRAMMAR).check(genuine.path)
    assert (vetoed.reason, vetoed.intent, vetoed.slots) == ("unsupported", None, {})
    assert Guard(model=bundle, threshold=0).check(genuine.path).reason == "adversarial"


def test_a_narrow_veto_uses_up_the_wake_phrase(tmp_path, genuine):
    loop = Loop(Guard(model=with_limits(tmp_path, 0.1, 0.2, 100.0), commands=HOME_GRAMMAR, wake="computer"))
    loop.session.wake(0.5, 0.0)
    outcomes = loop.feed(np.pad(genuine.samples, (8000, 24_000)))
    assert [each.reason for each in outcomes] == ["unsupported"]
    assert not loop.session.awake(loop.seconds, -math.inf) and not loop.session.strict


def test_a_channel_that_is_narrowly_vetoed_does_not_bear_out_the_mix(tmp_path, guard, genuine):
    channel = Guard(model=with_limits(tmp_path, 0.1, 0.2, 100.0)).begin()
    channel.feed(genuine.samples)
    assert "veto" in readings._contradiction(guard.check(genuine.samples), channel, channel.propose())


@pytest.mark.parametrize("kind", ["transcript", "command"])
def test_the_shipped_veto_refuses_words_that_were_not_said_whatever_the_mlp_thinks(
    genuine, kind, monkeypatch
):
    guard = Guard()
    monkeypatch.setattr(guard.detector, "score", lambda _: 0.0)
    utterance = guard.begin()
    utterance.feed(genuine.samples)
    verdicts = [utterance.judge(Claim(kind, text, text)) for text in (genuine.text, "close blinds")]
    assert [(each.reason, each.doubtful) for each in verdicts] == [
        ("accepted", False),
        ("adversarial", False),
    ]


def test_the_veto_reads_a_quarter_of_a_second_beyond_the_claims_letters():
    path = np.eye(ctc.CLASSES, dtype=np.float32)[[ctc.BLANK] * 60]
    path[[20, 45]] = np.eye(ctc.CLASSES)[1]
    assert np.flatnonzero(claimed_stretch(np, path)).tolist() == list(range(12, 54))


def test_no_genuine_example_is_doubtful(guard):
    assert not any(guard.check(path).doubtful for path, _ in builders.examples("genuine"))


def test_a_short_word_faces_the_mlp_alone(guard, genuine):
    utterance = guard.begin()
    utterance.feed(genuine.samples)
    short, longer = (utterance.judge(Claim("command", text, text)).evidence for text in ("resume", "quieter"))
    assert short["disbelief"] == 0 < longer["disbelief"]


def test_disbelief_that_is_no_number_is_vetoed(guard, genuine):
    evidence = guard.check(genuine.path).evidence | {"disbelief": math.nan}
    assert guard.gate.findings(evidence, "command")["veto"].objects
    assert not guard.gate.excuses(evidence, "command")


@pytest.mark.parametrize("veto", [-1.0, "4", True])
def test_a_bundle_with_an_impossible_veto_is_refused(tmp_path, veto):
    with pytest.raises(BundleError, match="hardened listener"):
        with_limits(tmp_path, 3.0, veto)
