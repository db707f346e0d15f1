"""Fitting what decides with the second opinion, from clips to a bundle that judges."""

import dataclasses
from random import Random

import pytest

import builders
from earwitness import Guard
from earwitness.bundle import SHIPPED
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.data import spoken_commands
from earwitness_training.data.cases import load_cases
from earwitness_training.data.misquotes import Misquoter, says_the_same
from earwitness_training.detectors import mlp, second_opinion

TEXTS = ["turn on the fan", "the van is red", "wait for eight minutes", "do not open it", "right on time"]


@pytest.mark.parametrize("kind", Misquoter([]).kinds)
def test_a_misquote_is_never_what_was_said(kind):
    misquoter = Misquoter([*TEXTS, "turn on the van"])
    made = [(text, misquoter.misquote(Random(seed), text, kind)) for text in TEXTS for seed in range(10)]
    assert any(wrong for _, wrong in made)
    assert not any(wrong and says_the_same(text, wrong) for text, wrong in made)


def test_articles_plurals_and_homophones_change_nothing():
    assert says_the_same("turn right at the lights", "turn write at light")
    assert not says_the_same("turn on the fan", "turn on the van")


def test_a_few_spoken_commands_are_enough_to_tell_a_plainly_wrong_sentence(
    guard, genuine, tmp_path, monkeypatch
):
    builders.spoken("skip this test without flite")
    monkeypatch.setattr(spoken_commands, "_VOICES", {"rms": 1, "slt": 1})
    monkeypatch.setattr(second_opinion, "_NETWORKS", 1)
    monkeypatch.setattr(mlp, "_UPDATES", 200)
    folder = spoken_commands.speak_commands(tmp_path / "data", 40)
    cases = [dataclasses.replace(case, source="") for case in load_cases([folder])]
    assert second_opinion.fit_second_opinion(guard, cases, tmp_path) == {}

    fitted = second_opinion.fit_second_opinion(guard, cases, tmp_path, least_clips=40)
    shipped = read_bundle(SHIPPED)
    bundle = write_bundle(
        tmp_path / "new", dataclasses.replace(shipped, detectors=shipped.detectors | fitted)
    )
    refitted = Guard(model=bundle, commands=builders.UNMARKED_GRAMMAR, seed=0)
    assert bundle.detector("choice").spec.settings["whisper"] == 1
    assert refitted.check(genuine.samples).intent == "Unlock"
    assert refitted.check(genuine.samples, genuine.text).accepted
    assert not refitted.check(genuine.samples, "turn off the kitchen lights").accepted
