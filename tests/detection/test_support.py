import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness import ctc
from earwitness.detection.support import measure_support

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
        (DOOR, "Lock the front door.", "swapped"),
        (LIGHTS, "Turn off the kitchen lights.", "swapped"),
        (HEATING, "Set the temperature to 31 degrees.", "renumbered"),
        (HEATING, "Set the temperature to 20 degrees.", "renumbered"),
        (HEATING, "Set the temperature to -21 degrees.", "renumbered"),
        (DOOR, "Do not unlock the front door.", "negated"),
        (LIGHTS, "Don't turn on the kitchen lights.", "negated"),
        (LIGHTS, "Turn on the bedroom lights.", "worst"),
        (HEATING, "Set the temperature.", "left_out"),
        (LIGHTS, "Turn on the kitchen lights and open the safe.", "added"),
        (LIGHTS, "Unlock the front door.", "misfit"),
    ],
)
def test_a_wrong_claim_fails_and_the_evidence_says_why(guard, said, claim, sign):
    verdict, truth = guard.check(saying(said), claim), guard.check(saying(said), said)
    assert verdict.reason == "adversarial"
    assert verdict.evidence[f"support_{sign}"] > truth.evidence[f"support_{sign}"] + 0.5


def test_a_long_true_claim_passes_and_cannot_hide_a_flip(guard):
    texts = [DOOR, HEATING, LIGHTS] * 4
    utterance = guard.begin()
    utterance.feed(np.concatenate([saying(text) for text in texts]))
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


def test_a_dropped_negation_is_noticed():
    heard = ctc.log_softmax(10 * np.eye(ctc.CLASSES, dtype=np.float32)[ctc.lattice("never open it")])
    assert measure_support(heard, "open it")["support_affirmed"] > 2
    assert measure_support(heard, "never open it")["support_affirmed"] == 0


@given(
    st.lists(st.sampled_from(["a", "on", "not", "do", "twenty", "one", "it's"]), min_size=1),
    st.integers(0, 99),
)
def test_evidence_is_finite_for_any_claim_that_fits(words, spare_steps):
    claim = " ".join(words)
    logits = np.random.default_rng(spare_steps).normal(
        0, 8, (ctc.steps_needed(claim) + spare_steps, ctc.CLASSES)
    )
    assert np.isfinite(
        list(measure_support(ctc.log_softmax(logits.astype(np.float32)), claim).values())
    ).all()
