"""The tools that the figures for commands come from."""

import numpy as np
import pytest

import builders
from earwitness.grammar import load_grammar
from earwitness_training.evaluation.commands.coffee import add_noise
from earwitness_training.evaluation.commands.speed import house
from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder


def test_noise_is_set_against_the_loudest_frame_and_not_the_mean():
    speech = np.concatenate([builders.silence(4), builders.tone(1, hz=500, amplitude=0.2)])
    added = add_noise(speech, builders.tone(5, hz=1000), 20) - speech
    assert np.abs(added).max() == pytest.approx(0.02, rel=0.01)


def test_a_house_has_its_names(tmp_path):
    grammar = load_grammar(house(["attic hatch"], tmp_path / "house.yaml"))
    assert grammar.parse("unlock the attic hatch").slots == {"name": "attic hatch"}


def test_pocketsphinx_hears_the_same_grammar(home, genuine):
    assert sphinx_command(sphinx_decoder(home), home, genuine.samples) == home.parse(genuine.text)
