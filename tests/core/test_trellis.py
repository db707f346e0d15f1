import itertools

import numpy as np
import pytest

from earwitness.ctc.trellis import Trellis

STEPS = 6
SILENT = 26


def brute_force(odds, text):
    """The best path that gives each letter in turn a run of steps, with silence allowed around each."""
    table = np.vstack([odds, np.zeros(STEPS)])
    best = -np.inf
    for cuts in itertools.combinations_with_replacement(range(STEPS + 1), 2 * len(text)):
        runs = list(zip(cuts[::2], cuts[1::2], strict=True))
        if all(start < stop for start, stop in runs):
            path = np.full(STEPS, SILENT)
            for letter, (start, stop) in zip(text, runs, strict=True):
                path[start:stop] = ord(letter) - ord("a")
            best = max(best, table[path, np.arange(STEPS)].sum())
    return best


@pytest.mark.parametrize("text", ["", "a", "on", "off", "lock"])
@pytest.mark.parametrize("seed", range(3))
def test_scores_match_brute_force(text, seed):
    odds = np.random.default_rng(seed).normal(0, 3, (26, STEPS))
    trellis = Trellis(odds)
    assert trellis.extend(trellis.silence, text)[-1] == pytest.approx(brute_force(odds, text))


def test_a_text_with_more_letters_than_steps_is_impossible():
    trellis = Trellis(np.zeros((26, STEPS)))
    assert trellis.extend(trellis.silence, "unlocked")[-1] == -np.inf


def test_a_batch_of_sentences_scores_as_each_does_alone():
    trellis = Trellis(np.random.default_rng(0).normal(0, 3, (26, 50)))
    texts = ["turn on the fan", "on", "don't turn off the fan"]
    assert trellis.scores(texts) == pytest.approx([trellis.extend(trellis.silence, t)[-1] for t in texts])
