"""Proposing commands, from made-up log probabilities."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earwitness import ctc
from earwitness.claims.commands import proposals
from earwitness.grammar import graph


def hearing(*texts, doubt=1e-4):
    """Log probabilities of a recogniser that is torn evenly between texts. "_" is a step of silence."""
    probs = np.full((2 * len(texts[0]) + 20, ctc.CLASSES), doubt, np.float32)
    probs[:10, ctc.BLANK] = probs[-10:, ctc.BLANK] = probs[11::2, ctc.BLANK] = 1000
    for text in texts:
        for step, character in enumerate(text):
            label = ctc.BLANK if character == "_" else ctc.ALPHABET.index(character)
            probs[10 + 2 * step, label] += 1 / len(texts)
    return np.log(probs / probs.sum(axis=1, keepdims=True))


def proposed(grammar, log_probs):
    return proposals(grammar, graph.Search(grammar.graph, log_probs))


@given(st.integers(0, 1000))
def test_any_command_that_is_spelt_out_is_proposed_first(home, seed):
    (command,) = home.sample(1, seed)
    log_probs = hearing(command.sentence)
    assert proposed(home, log_probs)[0].means_the_same(command)
    assert graph.Search(home.graph, log_probs).misfit < 0.1


@pytest.mark.parametrize("heard", ["opin the garach dor", "open garage o", "openegrage door"])
def test_a_misspelt_or_clipped_command_is_proposed(home, heard):
    assert home.parse("open the garage door").slots in [c.slots for c in proposed(home, hearing(heard))]


@pytest.mark.parametrize(
    "texts",
    [
        ("unlock the front door", "__lock the front door"),
        ("turn on_ the fan", "turn off the fan"),
        ("set a timer for fifteen minutes", "set a timer for fifty__ minutes"),
    ],
)
def test_both_sides_of_a_tie_are_proposed(home, texts):
    sentences = {command.sentence for command in proposed(home, hearing(*texts))}
    assert sentences >= {text.replace("_", "") for text in texts}


def test_talk_lies_far_from_the_grammar(home):
    talk = hearing("what a lovely day it is for a walk along the river with my grandmother")
    assert graph.Search(home.graph, talk).misfit > 3


@given(st.integers(0, 1000), st.integers(0, 60))
def test_random_log_probabilities_give_a_few_sentences_of_the_grammar_at_most(home, seed, steps):
    logits = np.random.default_rng(seed).normal(0, 4, (steps, ctc.CLASSES)).astype(np.float32)
    commands = proposed(home, ctc.log_softmax(logits))
    assert len(commands) <= 8
    assert [home.parse(command.sentence) for command in commands] == commands


def test_sentence_scores_are_sums_over_all_ctc_paths(grammar_of, monkeypatch):
    monkeypatch.setattr(graph, "_LETTER_BONUS_NATS", 0)
    grammar = grammar_of({"I": "(a|aa|ai|iai)"})
    labels = [*ctc.encode("ai"), ctc.BLANK]
    scores = np.full((6, ctc.CLASSES), -99, np.float32)
    scores[:, labels] = np.random.default_rng(0).uniform(-1, 0, (6, 3))
    expected = dict.fromkeys(["a", "aa", "ai", "iai"], 0.0)
    for path in itertools.product(labels, repeat=6):
        if (text := ctc.collapse(np.array(path))) in expected:
            expected[text] += math.exp(scores[range(6), path].sum())
    found = graph.likeliest_sentences(grammar.graph, scores)
    assert {text: math.exp(score) for text, score in found.items()} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("sentence", "goes_on"),
    [
        ("turn off the lights", True),
        ("set the temperature to twenty", True),
        ("open the", True),
        ("open the blinds", False),
    ],
)
def test_a_skipped_phrase_is_not_waited_for(home, sentence, goes_on):
    assert home.goes_on(sentence) == goes_on


@pytest.mark.parametrize(
    ("said", "number"),
    [
        ("three fifty", 350),
        ("one eighty", 180),
        ("four twenty five", 425),
        ("two oh five", 205),
        ("fifty", 50),
    ],
)
def test_numbers_are_taken_as_people_say_them(grammar_of, said, number):
    grammar = grammar_of({"Heat": "oven to {50..500,5:heat}"})
    assert proposed(grammar, hearing(f"oven to {said}"))[0].slots == {"heat": number}


def test_a_short_form_yields_to_two_numbers(grammar_of):
    grammar = grammar_of({"Dim": "light {1..512:channel} [to] {0..100:level} percent"})
    assert grammar.parse("light two twenty five percent").slots == {"channel": 2, "level": 25}
    assert grammar.parse("light two twenty to five percent").slots == {"channel": 220, "level": 5}
