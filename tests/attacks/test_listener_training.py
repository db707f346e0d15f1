"""The hardened listener's training: its alignment costs, its scenes, its forgeries and what it learns."""

import numpy as np
import pytest
from keras import ops

from earwitness import EarwitnessError, ctc
from earwitness.recognisers.hardened import hardened_logits
from earwitness_training import backend
from earwitness_training.dice import Dice
from earwitness_training.recognisers.alignment import Texts, text_nats
from earwitness_training.recognisers.hardened.batches import batches
from earwitness_training.recognisers.hardened.forgery import Forgeries
from earwitness_training.recognisers.hardened.sounds import Sound, energy_of, joined, levels_of
from earwitness_training.recognisers.hardened.train import Recipe, train_hardened

BANDS = {"a": slice(0, 4), "b": slice(5, 9), "c": slice(10, 14), "d": slice(15, 19)}
TEXTS = ["abababab", "cdcdcdcd"]


def texts_of(texts, steps):
    labels = np.array([ctc.encode(text.ljust(40)) for text in texts], np.int32)
    return Texts(labels, np.array(list(map(len, texts)), np.int32), np.array(steps, np.int32))


def toy(text):
    levels = np.zeros((5 * len(text), 20), np.uint8)
    for at, letter in enumerate(text):
        levels[5 * at + 1 : 5 * at + 4, BANDS[letter]] = 70
    return Sound("speech", levels, text)


SOUNDS = [*map(toy, TEXTS), *(Sound(kind, np.full((50, 20), 40, np.uint8)) for kind in ("noise", "music"))]


def test_a_texts_cost_is_the_devices_best_path_or_ctcs_loss_whatever_the_padding():
    log_probs = ctc.log_softmax(
        3 * np.random.default_rng(0).standard_normal((3, 20, ctc.CLASSES), np.float32)
    )
    words, steps = ["all", "a", "look up"], [20, 9, 8]
    texts = texts_of(words, steps)
    paths = [
        ctc.best_paths(each[None, :n], word)[0] for each, word, n in zip(log_probs, words, steps, strict=True)
    ]
    best = [-each[np.arange(len(path)), path].sum() for each, path in zip(log_probs, paths, strict=True)]
    np.testing.assert_allclose(text_nats(log_probs, texts), best, rtol=1e-4)
    loss = ops.ctc_loss(texts.labels[:, :8], log_probs, texts.counts, texts.steps, mask_index=ctc.BLANK)
    np.testing.assert_allclose(text_nats(log_probs, texts, 1), loss, rtol=1e-4)


def test_a_false_scene_never_plays_its_own_text():
    false = next(batches(SOUNDS, 4, 200, 0)).false
    played = (false.at.max(axis=1) - 1) // len(SOUNDS[0].levels)
    claimed = false.texts.labels[:, 0] == ctc.encode("c")[0]
    assert {0, 1} < set(played)
    assert not (played == claimed).any()
    assert false.at.max() + 1 < len(joined(SOUNDS))


def test_a_corpus_without_short_phrases_is_refused():
    with pytest.raises(EarwitnessError, match="needs phrases"):
        next(batches([toy("abc"), *SOUNDS[2:]], 4, 4, 0))


def test_a_forgery_keeps_its_budget_and_makes_its_text_cheaper(guard, genuine):
    coarse = energy_of(np, levels_of(genuine.samples).astype(np.float32))[None]
    texts, weights = texts_of(["open the blinds"], [coarse.shape[1]]), guard.detector.listener
    forgery = Forgeries.begin(
        coarse, texts, np.full((1, 1, 1), 20, np.float32), ops.ones(1), Dice(np.int32(0))
    )
    improved = backend.compiled(lambda each: each.improved(weights, 10))
    for _ in range(10):
        forgery = improved(forgery)
    forged = ops.convert_to_numpy(forgery.energy())
    assert np.linalg.norm(forged**0.5 - coarse**0.5) <= 0.1001 * np.linalg.norm(coarse**0.5)
    before, after = (
        text_nats(ctc.log_softmax(hardened_logits(np, weights, x)), texts)[0] for x in (coarse, forged)
    )
    assert after < 0.9 * before


def test_a_small_listener_learns_to_believe_what_was_said_and_nothing_else():
    recipe = Recipe(250, 8, width=24, blocks=1, peak_rate=1e-2, turns=2, search_steps=1)
    weights = train_hardened(SOUNDS, recipe)
    for sound, other in zip(SOUNDS, TEXTS[::-1], strict=False):
        heard = ctc.log_softmax(hardened_logits(np, weights, energy_of(np, sound.levels.astype(np.float32))))
        true, false = text_nats(np.stack([heard] * 2), texts_of([sound.text, other], [len(heard)] * 2)) / 12
        assert true < 2.5 < false
