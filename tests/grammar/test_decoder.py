"""Hearing commands, in made-up log probabilities and in speech."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness import Guard, ctc
from earwitness.grammar import graph, load_grammar
from earwitness.grammar.familiarity import surprises


def hearing(*texts, doubt=1e-4):
    """Log probabilities of a recogniser that is torn evenly between texts. "_" is a step of silence."""
    probs = np.full((2 * len(texts[0]) + 20, ctc.CLASSES), doubt, np.float32)
    probs[:10, ctc.BLANK] = probs[-10:, ctc.BLANK] = probs[11::2, ctc.BLANK] = 1000
    for text in texts:
        for step, character in enumerate(text):
            label = ctc.BLANK if character == "_" else ctc.ALPHABET.index(character)
            probs[10 + 2 * step, label] += 1 / len(texts)
    return np.log(probs / probs.sum(axis=1, keepdims=True))


def decode(grammar, log_probs):
    return grammar.start().best(SimpleNamespace(log_probs=log_probs, settled_steps=0))


@given(st.integers(0, 1000), st.integers(1, 40))
def test_any_command_is_heard_however_it_is_pushed_and_interrupted(home, seed, block):
    (command,) = home.sample(1, seed)
    log_probs, decoder = hearing(command.sentence), home.start()
    for start in range(0, len(log_probs) - block, block):
        decoder.push(log_probs[start : start + block])
        if seed % 2:
            decoder.best(SimpleNamespace(log_probs=log_probs[: start + block + 3]))
    raw = SimpleNamespace(log_probs=log_probs)
    assert decoder.best(raw) == decoder.best(raw) == command


@pytest.mark.parametrize(
    "text",
    [
        "",
        "what a lovely day",
        "unlock the",
        "unlock the shed door",
        "don't unlock the front door",
        "don't lock the front door",
        "please don't open the garage door",
        "nobody may open the garage door",
        "unlock the front door tomorrow",
        "unlock the front door at six",
        "unlock the front door" + "_" * 60 + " on monday",
        "turn up the radio",
        "lock the back door lock the front door",
    ],
)
def test_speech_that_is_not_exactly_a_command_is_none(home, text):
    assert decode(home, hearing(text)) is None


def test_a_faint_negation_is_not_taken_for_a_skipped_word(home):
    assert decode(home, hearing("please open the garage door", doubt=0.003)).intent == "Open"
    assert decode(home, hearing("_dont_ open the garage door", doubt=0.003)) is None


@pytest.mark.parametrize(("word", "passes"), [("not", False), ("other", False), ("the", True), ("uh", True)])
def test_a_word_in_the_middle_is_not_excused_by_doubt_unless_it_is_a_filler(home, word, passes):
    heard = hearing(f"turn the lights {word} in the living room on", doubt=0.005)
    assert bool(decode(home, heard)) == passes


@pytest.mark.parametrize(
    ("written", "said"),
    [("turn the fan off", "turn the fan on_"), ("unlock the back door", "i lock the back door")],
)
def test_what_the_recogniser_leans_towards_needs_a_clear_lead(home, written, said):
    assert decode(home, hearing(written)).sentence == written
    assert decode(home, hearing(*[written] * 8, said)) is None


def test_an_unsure_recogniser_may_misspell(home):
    assert decode(home, hearing("opin the garach dor", doubt=0.004)).sentence == "open the garage door"
    assert decode(home, hearing("opin the garach dor")) is None


@pytest.mark.parametrize(
    "texts",
    [
        ("unlock the front door", "__lock the front door"),
        ("turn on_ the alarm", "turn off the alarm"),
        ("turn on the bed_room light", "turn on the bathroom light"),
        ("set a timer for fifteen minutes", "set a timer for fifty__ minutes"),
    ],
)
def test_a_tie_between_meanings_is_refused(home, texts):
    assert all(decode(home, hearing(text)).sentence == text.replace("_", "") for text in texts)
    assert decode(home, hearing(*texts)) is None


def test_opposites_in_a_slot_tie_too(grammar_of):
    block = {"sentences": ["pump {state}"], "slots": dict.fromkeys("abcdef", 1)}
    grammar = grammar_of({"Pump": block}, lists={"state": {"values": ["on", "off"]}})
    assert decode(grammar, hearing("pump on_")).slots["state"] == "on"
    assert decode(grammar, hearing("pump on_", "pump on_", "pump off", doubt=0.003)) is None


def test_two_wordings_of_one_meaning_are_no_tie(home):
    command = decode(home, hearing("turn on the office lights", "turn on the office light_"))
    assert (command.intent, command.slots["area"]) == ("HassTurnOn", "office")


def test_the_opposite_of_the_only_command_is_not_that_command(grammar_of):
    grammar = grammar_of({"Unlock": "now unlock the front door"})
    assert decode(grammar, hearing("now unlock the front door", doubt=0.005))
    assert decode(grammar, hearing("now __lock the front door", doubt=0.005)) is None


def test_a_wake_phrase_must_come_first():
    grammar = load_grammar(builders.HOME_GRAMMAR, wake="OK, computer")
    assert decode(grammar, hearing("okay computer open the blinds")).intent == "Open"
    for text in ("open the blinds", "okay computer", "open the blinds okay computer", "okay open the blinds"):
        assert decode(grammar, hearing(text)) is None


@given(st.integers(0, 1000), st.integers(0, 60))
def test_random_log_probabilities_are_no_command(home, seed, steps):
    logits = np.random.default_rng(seed).normal(0, 4, (steps, ctc.CLASSES)).astype(np.float32)
    assert decode(home, ctc.log_softmax(logits)) is None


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


def test_rare_spellings_surprise_more_whatever_comes_before_them():
    some, soy = surprises(["some milk", "soy milk"])
    assert 0 < some < soy == pytest.approx(surprises(["soy milk"])[0], rel=1e-4)


@pytest.mark.parametrize(("path", "text"), builders.examples("genuine"))
def test_spoken_examples_come_out_with_intent_and_slots(home_guard, home, path, text):
    verdict, command = home_guard.check(path), home.parse(text)
    assert (verdict.transcript, verdict.intent, verdict.slots) == (text, command.intent, command.slots)


def test_speech_that_contains_a_command_or_lacks_the_wake_phrase_is_refused(genuine, tmp_path):
    inner = tmp_path / "inner.yaml"
    for template in ("unlock the front", "lock the front door", "the front door"):
        inner.write_text(f"intents: {{I: {{data: [{{sentences: [{template}]}}]}}}}")
        assert Guard(commands=inner).check(genuine.samples).reason == "no-command"
    assert Guard(commands=inner, wake="unlock").check(genuine.samples).intent == "I"
    assert (
        Guard(commands=builders.HOME_GRAMMAR, wake="computer").check(genuine.samples).reason == "no-command"
    )
