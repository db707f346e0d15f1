"""The tools that the figures for commands come from."""

import numpy as np
import pytest

import builders
from earwitness.grammar import familiarity, load_grammar
from earwitness_training.evaluation.commands.coffee import add_noise
from earwitness_training.evaluation.commands.speed import house
from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder
from earwitness_training.recognisers.deep_speech.familiarity import write_counts


def test_noise_is_set_against_the_loudest_frame_and_not_the_mean():
    speech = np.concatenate([builders.silence(4), builders.tone(1, hz=500, amplitude=0.2)])
    added = add_noise(speech, builders.tone(5, hz=1000), 20) - speech
    assert np.abs(added).max() == pytest.approx(0.02, rel=0.01)


def test_counts_are_stored_as_logarithms_under_their_keys(tmp_path):
    write_counts(["x", *["abab"] * 10, "ÜBER"], tmp_path / "counts.npz")
    with np.load(tmp_path / "counts.npz") as file:
        levels = dict(zip(np.cumsum(file["key_steps"]).tolist(), file["levels"].tolist(), strict=True))
    count = np.exp(levels[int(familiarity.gram_keys("bab")[2, -1])] / familiarity.LEVELS_PER_NAT)
    assert count == pytest.approx(10, abs=1.5)


def test_a_house_has_its_names(tmp_path):
    grammar = load_grammar(house(["attic hatch"], tmp_path / "house.yaml"))
    assert grammar.parse("unlock the attic hatch").slots == {"name": "attic hatch"}


def test_pocketsphinx_hears_the_same_grammar(home, genuine):
    assert sphinx_command(sphinx_decoder(home), home, genuine.samples) == home.parse(genuine.text)
