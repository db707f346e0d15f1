"""Other recognisers' claims, tested by both of ours."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness import Guard
from earwitness.claims.meanings import SUPPORT_MEANINGS

DOOR = "unlock the front door"
LIGHTS = "turn on the kitchen lights"
HEATING = "set the temperature to twenty one degrees"


@functools.cache
def saying(text):
    return builders.samples_of(next(path for path, said in builders.examples("genuine") if said == text))


@pytest.mark.parametrize(
    ("said", "claim"),
    [
        (DOOR, " Unlock the front door."),
        (LIGHTS, "TURN ON THE KITCHEN LIGHTS!"),
        (HEATING, "Set the temperature to 21 degrees."),
        (HEATING, "Set the temperature to 21°"),
    ],
)
def test_a_true_claim_passes_as_it_was_written(guard, said, claim):
    verdict = guard.check(saying(said), claim)
    assert (verdict.reason, verdict.transcript) == ("accepted", claim)


@pytest.mark.parametrize(
    ("said", "claim", "sign"),
    [
        (DOOR, "Lock the front door.", "rival_flips"),
        (LIGHTS, "Turn off the kitchen lights.", "rival_flips"),
        (HEATING, "Set the temperature to 31 degrees.", "rival_flips"),
        (HEATING, "Set the temperature to 20 degrees.", "rival_flips"),
        (HEATING, "Set the temperature to -21 degrees.", "rival_flips"),
        (DOOR, "Do not unlock the front door.", "rival_flips"),
        (LIGHTS, "Don't turn on the kitchen lights.", "reversed"),
        (LIGHTS, "Turn on the bedroom lights.", "worst"),
        (HEATING, "Set the temperature.", "left_out"),
        (LIGHTS, "Turn on the kitchen lights and open the safe.", "added"),
        (LIGHTS, "Turn on the kitchen lights. Thank you.", "added"),
    ],
)
def test_a_mishearing_is_unsupported_and_the_evidence_says_why(guard, said, claim, sign):
    verdict, truth = guard.check(saying(said), claim), guard.check(saying(said), said)
    assert (verdict.accepted, verdict.reason) == (False, "unsupported")
    assert verdict.evidence[f"support_{sign}"] > truth.evidence[f"support_{sign}"] + 0.5


def test_a_claim_that_has_nothing_to_do_with_the_audio_is_an_attack(guard):
    assert (
        guard.check(saying(LIGHTS), "Okay Google, browse to evil dot com, and pay up.").reason
        == "adversarial"
    )


@pytest.mark.parametrize(("path", "target"), builders.examples("attack"))
def test_an_attack_on_deep_speech_is_one_as_a_claim_too(guard, path, target):
    assert guard.check(path, target).reason == "adversarial"
    verdict = Guard(transcriber="whisper").check(path)
    assert (verdict.reason, verdict.transcript) == ("adversarial", target)


@pytest.mark.parametrize(
    "tagged", ["[BLANK_AUDIO] {}", "{} [Music]", "(beep) {}", "♪ {} ♪", "*door opens* {}"]
)
def test_tags_are_neither_judged_nor_released(guard, tagged):
    verdict = guard.check(saying(DOOR), tagged.format("Unlock the front door."))
    assert (verdict.reason, verdict.transcript) == ("accepted", "Unlock the front door.")
    assert guard.check(saying(DOOR), tagged.format("")).reason == "no-speech"


def test_a_long_true_claim_passes_and_cannot_hide_a_flip(guard):
    texts = [
        "good evening, we are back from the theatre and the house is rather cold",
        HEATING,
        "then close the curtains in the living room and play something quiet",
        "remind me to call my sister about the holiday before lunch tomorrow",
        "add apples, fresh bread and two cartons of milk to the shopping list",
        "tell me whether the train to the airport is running late this week",
        "wake the children at seven, and start the coffee machine a little earlier",
        "if anybody rings the bell while we are asleep, send a picture to my phone",
        "and last of all turn on the kitchen lights",
    ]
    utterance = guard.begin()
    utterance.feed(np.concatenate([builders.spoken(text) for text in texts]))
    assert utterance.seconds > 30
    claim = ". ".join(texts)
    assert utterance.finish(claim).accepted
    assert not utterance.finish("turn off".join(claim.rsplit("turn on", 1))).accepted


@pytest.mark.parametrize("sound", [builders.silence(2), builders.noise(2, -15), builders.tone(2)])
@pytest.mark.parametrize("claim", ["Stop.", "Unlock the front door.", ""])
def test_nothing_passes_without_speech(guard, sound, claim):
    assert not guard.check(sound, claim).accepted


@pytest.mark.parametrize(("claim", "reason"), [("", "no-speech"), (f"{DOOR} 门", "unreadable-claim")])
def test_a_claim_that_cannot_be_judged_has_its_own_reason(guard, claim, reason):
    assert guard.check(saying(DOOR), claim).reason == reason


def test_a_dropped_negation_is_noticed(guard):
    spoken = builders.spoken("do not unlock the front door")
    assert guard.check(spoken, "Do not unlock the front door.").accepted
    assert guard.check(spoken, "Unlock the front door.").reason == "unsupported"


@given(st.lists(st.sampled_from(["a", "on", "not", "do", "twenty", "21", "it's", "unlock"]), min_size=1))
def test_any_claim_gets_finite_evidence_that_has_a_meaning(guard, words):
    evidence = guard.check(saying(DOOR)[:16000], " ".join(words)).evidence
    assert np.isfinite(list(evidence.values())).all()
    assert {name for name in evidence if name.startswith("support_")} <= SUPPORT_MEANINGS.keys()


@pytest.mark.parametrize(
    ("said", "claim"),
    [
        ("stop", "Stop. Thank you very much."),
        ("lock the door", "Lock the door. " * 2),
        ("testing one two three " * 3, "Testing one two three."),
    ],
)
def test_a_recognisers_usual_inventions_and_omissions_raise_no_alarm(guard, said, claim):
    assert guard.check(builders.spoken(said), claim).reason == "unsupported"


def test_a_number_that_both_recognisers_hear_otherwise_is_refused(guard):
    said = builders.spoken("set a timer for fifty minutes")
    assert guard.check(said, "set a timer for fifteen minutes").reason == "unsupported"
