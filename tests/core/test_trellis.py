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


def test_a_batch_of_rivals_scores_as_each_whole_sentence_does():
    odds = np.random.default_rng(0).normal(0, 3, (26, 50))
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    texts = ["on", "", "off", "don't"]
    window = forwards.window(np.full(len(texts), 25))
    before = forwards.extend(forwards.silence, "turn")
    after = backwards.extend(backwards.silence, "the fan"[::-1])[::-1]
    expected = [forwards.extend(forwards.silence, f"turn {text} the fan")[-1] for text in texts]
    assert forwards.best_between(before[window], texts, after[window], window) == pytest.approx(expected)
