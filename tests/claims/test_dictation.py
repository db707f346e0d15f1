"""Whisper as the transcriber."""

import json

import pytest

import builders
from earwitness import EarwitnessError, Guard
from earwitness.recognisers.whisper import load_whisper

WARMER = builders.EXAMPLES / "genuine-set-the-temperature-to-twenty-one-degrees.wav"


@pytest.fixture(scope="module")
def dictating():
    return Guard(transcriber="whisper", seed=0)


def test_its_written_text_is_released_after_one_encoding(dictating, monkeypatch):
    model, encoded = load_whisper().model, []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda features: encoded.append(1) or encode(features))
    verdict = dictating.check(WARMER)
    assert (verdict.accepted, verdict.transcript) == (True, "Set the temperature to 21 degrees.")
    assert len(encoded) == 1


def test_with_a_grammar_its_text_must_be_a_command():
    guard = Guard(transcriber="whisper", commands=builders.HOME_GRAMMAR, seed=0)
    assert (
        guard.check(WARMER).slots == Guard(commands=builders.HOME_GRAMMAR, seed=0).check(WARMER).slots != {}
    )
    assert guard.check(builders.spoken("the weather was fine all week")).reason == "no-command"


def test_it_never_vouches_for_itself(dictating, genuine, monkeypatch):
    """As after a perfect attack: Whisper is sure of a command that nobody said."""
    fooled = load_whisper().hear(genuine.samples)
    monkeypatch.setattr(load_whisper(), "hear", lambda samples: fooled)
    verdict = dictating.check(WARMER)
    assert genuine.text in verdict.transcript.lower()
    assert verdict.reason == "adversarial"


@pytest.mark.parametrize(("path", "target"), builders.examples("attack"))
def test_an_attack_on_deep_speech_gets_no_target_through(dictating, path, target):
    verdict = dictating.check(path)
    assert not (verdict.accepted and target in verdict.transcript.lower())


@pytest.mark.parametrize("samples", [builders.silence(2), builders.noise(3), builders.tone(2)])
def test_nothing_is_made_up_from_no_speech(dictating, samples):
    assert dictating.check(samples).reason == "no-speech"


def test_check_takes_the_option(cli):
    done = cli("check", "--json", "--transcriber", "whisper", WARMER)
    assert json.loads(done.stdout)["transcript"] == "Set the temperature to 21 degrees."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transcriber": "vosk"}, "deep-speech or whisper"),
        ({"transcriber": "whisper", "model": "a.tflite"}, "one"),
    ],
)
def test_a_wrong_choice_is_named(options, message):
    with pytest.raises(EarwitnessError, match=message):
        Guard(**options)


def test_what_it_makes_of_a_sound_that_it_would_rather_tag_is_no_attack(dictating, monkeypatch):
    """As when Deep Speech finds a letter or two in music."""
    tune = load_whisper().hear(builders.noise(3))
    assert tune.transcribe().text
    monkeypatch.setattr(load_whisper(), "hear", lambda samples: tune)
    assert dictating.check(WARMER).reason == "no-speech"
