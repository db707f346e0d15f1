"""Reading and aligning text, against brute force over every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earwitness import ctc


def test_repeats_merge_blanks_part_them_and_spaces_are_tidied():
    a, b, gap, blank = 1, 2, ctc.SPACE, ctc.BLANK
    assert ctc.collapse(np.array([gap, a, a, blank, a, gap, blank, gap, b, gap])) == "aa b"


@given(st.text("ab", min_size=1, max_size=3), st.integers(0, 2), st.integers(0, 1000))
def test_the_alignment_is_the_best_of_all_paths_that_spell_the_text(text, spare, seed):
    steps = ctc.steps_needed(text) + spare
    log_probs = ctc.log_softmax(
        np.random.default_rng(seed).standard_normal((2, steps, ctc.CLASSES), np.float32)
    )
    paths = [
        p for p in itertools.product([1, 2, ctc.BLANK], repeat=steps) if ctc.collapse(np.array(p)) == text
    ]
    for view, found in zip(log_probs, ctc.best_paths(log_probs, text), strict=True):
        assert tuple(found) in paths
        best = max(view[range(steps), path].sum() for path in paths)
        assert view[range(steps), found].sum() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("most_bytes", [1, 1000, 5000])
def test_aligning_in_stretches_changes_nothing(monkeypatch, most_bytes):
    log_probs = ctc.log_softmax(np.random.default_rng(0).normal(0, 3, (3, 61, ctc.CLASSES)).astype("f4"))
    whole = ctc.align(log_probs, "all good")
    monkeypatch.setattr(ctc, "_MOST_SCORE_BYTES", most_bytes)
    assert np.array_equal(ctc.align(log_probs, "all good"), whole)
