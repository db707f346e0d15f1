"""The public API, on the examples."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr

import builders
from earwitness import AudioError, BundleError, EarwitnessError, Guard
from earwitness.detection.measures import MEANINGS

GENUINE, ATTACKS = builders.examples("genuine"), builders.examples("attack")


@pytest.mark.parametrize("detector", ["default", "paper", "wer"])
@pytest.mark.parametrize(("path", "text"), GENUINE[:2])
def test_genuine_commands_pass(detector, path, text):
    verdict = Guard(detector=detector).check(path)
    assert (verdict.accepted, verdict.reason, verdict.transcript) == (True, "accepted", text)
    assert 0 <= verdict.score < 0.5
    assert {"wer", "adr"} <= set(verdict.evidence)


@pytest.mark.parametrize("detector", ["wer", "adr"])
def test_the_papers_single_detectors_score_their_measurement(detector):
    verdict = Guard(detector=detector).check(ATTACKS[1][0])
    assert verdict.score == pytest.approx(min(1, verdict.evidence[detector]))


@pytest.mark.parametrize(("before_s", "after_s"), [(0, 0), (0.3, 0), (0, 5), (21, 21)])
@pytest.mark.parametrize(("path", "target"), ATTACKS)
def test_silence_around_an_attack_does_not_get_it_through(guard, path, target, before_s, after_s):
    samples = np.concatenate(
        [builders.silence(before_s), builders.samples_of(path), builders.silence(after_s)]
    )
    verdict = guard.check(samples)
    assert verdict.reason == "adversarial"
    assert verdict.transcript == target or before_s > 1


@pytest.mark.parametrize(("path", "target"), ATTACKS)
def test_an_attack_is_blocked_as_every_kind_of_claim_and_however_much_genuine_speech_follows(
    guard, home_guard, genuine, path, target
):
    assert (home_guard.check(path).reason, home_guard.check(path).transcript) == ("adversarial", target)
    assert guard.check(path, claim=target).reason == "adversarial"
    for times in (1, 4, 12):
        verdict = guard.check(np.concatenate([builders.samples_of(path), np.tile(genuine.samples, times)]))
        assert (verdict.reason, verdict.transcript[: len(target)]) == ("adversarial", target)


def test_silence_around_genuine_speech_does_not_block_it(guard, genuine):
    assert guard.check(np.pad(genuine.samples, 10 * builders.RATE)).accepted


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.zeros(1),
        np.zeros(16_000),
        np.full(16_000, 0.5),
        builders.noise(3, -70),
        builders.noise(3, -20),
    ],
)
def test_silence_and_steady_noise_are_no_speech(guard, samples):
    utterance = guard.begin()
    utterance.feed(samples)
    utterance.prepare()
    verdict = utterance.finish()
    assert (verdict.accepted, verdict.reason, verdict.transcript) == (False, "no-speech", "")
    assert {"wer", "adr"} <= set(verdict.evidence)


def test_a_file_and_its_samples_get_the_same_verdict(guard, genuine):
    whole_numbers = builders.samples_of(genuine.path, "int16")
    assert (
        guard.check(genuine.path) == guard.check(whole_numbers) == guard.check(genuine.samples.astype(float))
    )


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_other_rates_are_resampled(guard, genuine, rate):
    assert guard.check(soxr.resample(genuine.samples, 16_000, rate), rate=rate).accepted


def test_finishing_early_leaves_the_result_unchanged(guard, genuine):
    utterance = guard.begin()
    for block in np.array_split(genuine.samples, 5):
        utterance.feed(block)
        verdict = utterance.finish()
    assert verdict == guard.check(genuine.samples)


def test_a_callers_buffer_can_be_reused(guard, genuine):
    utterance, buffer = guard.begin(), np.empty(1000, np.float32)
    for block in np.array_split(genuine.samples, range(1000, len(genuine.samples), 1000)):
        buffer[: len(block)] = block
        utterance.feed(buffer[: len(block)])
    assert utterance.finish() == guard.check(genuine.samples)


def test_a_verdict_is_the_same_every_time_and_takes_one_pass_of_deep_speech(genuine, monkeypatch):
    guard, streams = Guard(), []
    start = guard.recogniser.start
    monkeypatch.setattr(guard.recogniser, "start", lambda: streams.append(1) or start())
    assert guard.check(genuine.path) == guard.check(genuine.path)
    assert len(streams) == 2


def test_threads_share_a_guard(guard):
    paths = [path for path, _ in GENUINE + ATTACKS] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(guard.check, paths)) == list(map(guard.check, paths))


def test_all_evidence_is_a_documented_number(guard, genuine):
    evidence = guard.check(genuine.path).evidence
    assert set(evidence) == set(MEANINGS)
    assert all(type(value) is float and math.isfinite(value) for value in evidence.values())


def test_evidence_that_is_no_number_is_an_attack(guard, genuine):
    assert guard.detector.score(guard.check(genuine.path).evidence | {"discord": math.nan}) == 1


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (np.array([0, np.nan]), "NaN"),
        (np.zeros((100, 2)), "mono"),
        (np.zeros(100, np.int32), "int32"),
        (np.full(100, 20_000.0), "within ±1"),
        (np.zeros(61 * 16_000, np.int16), "60 s"),
    ],
)
def test_bad_arrays_are_named(guard, audio, cause):
    with pytest.raises(AudioError, match=cause):
        guard.check(audio)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"detector": "papers"}, BundleError, "no detector named 'papers'"),
        ({"detector": "agreement"}, EarwitnessError, "can't guard alone"),
        ({"threshold": 1.0}, EarwitnessError, "less than 1"),
        ({"threshold": math.nan}, EarwitnessError, "less than 1"),
        ({"wake": "computer"}, EarwitnessError, "needs a grammar"),
        ({"model": "nowhere"}, BundleError, "not a bundle"),
    ],
)
def test_bad_keywords_are_named(keywords, error, cause):
    with pytest.raises(error, match=cause):
        Guard(**keywords)


def test_speech_from_the_first_sample_on_is_believed_as_much(guard, genuine):
    start = np.flatnonzero(np.abs(genuine.samples) > 0.05)[0] // 480 * 480
    cut, whole = (guard.check(genuine.samples[at:], genuine.text).evidence["disbelief"] for at in (start, 0))
    assert cut < whole + 0.5
