"""Spoken words as they are written, and sentences beside transcripts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earwitness.text import numbers
from earwitness.text.differences import compare
from earwitness.text.reversals import is_flip
from earwitness.text.spelling import pieces
from earwitness.text.written import without_tags, written

WORDS = st.lists(st.sampled_from(["turn", "on", "off", "the", "fan", "twenty", "one", "don't"]), min_size=1)


@given(st.integers(10, 999), st.data())
def test_a_number_is_written_in_digits_however_it_was_said(number, data):
    said = data.draw(
        st.sampled_from([way for way in numbers.quantity(number) if not {"oh", "zero"} & {*way.split()}])
    )
    assert written(f"to {said} percent") == f"to {number}%"


@pytest.mark.parametrize("text", ["5 * 3 * 2", "Call (555) 0100", " Spaces  stay. "])
def test_text_without_a_tag_is_left_as_it_is(text):
    assert without_tags(text) == text


@pytest.mark.parametrize(
    ("sentence", "transcript"),
    [
        ("set the oven to four twenty five", "Set the oven to 425."),
        ("turn on the bedroom t v", "Turn on the bed-room TV!"),
        ("a twelve ounce light roast", "A 12-ounce, light roast?"),
    ],
)
def test_spelling_and_punctuation_are_no_difference(sentence, transcript):
    assert compare(sentence, pieces(transcript)).differences == []


def test_a_sentence_is_restyled_as_the_transcript_was_written():
    comparison = compare(
        "a twelve ounce light roast with soy milk", pieces("A 12-ounce, light rose, with milk.")
    )
    assert comparison.restyled == "A 12-ounce, light roast, with soy milk"
    assert [each[:3] for each in comparison.differences] == [(4, 5, "rose"), (6, 7, "")]


@given(WORDS, WORDS)
def test_the_differences_turn_the_sentence_into_the_transcript(said, heard):
    comparison = compare(" ".join(said), pieces(written(" ".join(heard))))
    for start, stop, words, _ in reversed(comparison.differences):
        said[start:stop] = words.split()
    assert "".join(said) == comparison.heard.replace(" ", "")


@pytest.mark.parametrize(
    ("said", "heard", "flip"),
    [
        ("turn off", "churn on", True),
        ("unlock", "a lock", True),
        ("can", "can't", True),
        ("", "do not", True),
        ("eight", "eighty", True),
        ("minutes", "seconds", True),
        ("don't", "do not", False),
        ("minute", "minutes", False),
        ("eight", "a", False),
        ("two", "to", False),
        ("mocha", "mock up", False),
    ],
)
def test_a_flip_reverses_or_changes_an_amount(said, heard, flip):
    assert is_flip(said.split(), heard.split()) == flip
