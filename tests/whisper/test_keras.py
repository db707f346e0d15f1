"""The Keras network: against the published model's own numbers, against the device, and its gradient."""

import os
import subprocess
import sys

import numpy as np
import pytest

import builders
from earwitness.recognisers.whisper import load_whisper
from earwitness.recognisers.whisper.features import MOST_SAMPLES, log_mel
from earwitness.recognisers.whisper.passages import passages
from earwitness.recognisers.whisper.shapes import LAYERS

CLIP = builders.samples_of(builders.EXAMPLES / "genuine-set-the-temperature-to-twenty-one-degrees.wav")
TEXTS = ["Set the temperature to 25 degrees", "Set the temperature"]


@pytest.fixture(scope="module")
def scorer():
    from earwitness_training.recognisers.whisper.scorer import Scorer

    return Scorer()


def test_at_full_context_it_gives_what_transformers_does(scorer):
    from keras import ops

    features = log_mel(np, np.pad(CLIP, (1600, MOST_SAMPLES - 1600 - len(CLIP))))
    targets = scorer.targets(TEXTS[:1])
    every = np.asarray(ops.log_softmax(scorer.logits(scorer.encode(features[None])[LAYERS:], None, targets)))
    expected = [-0.0839, -0.0124, -0.0042, -0.0034, -8.7783, -0.0924]  # WhisperForConditionalGeneration 5.27
    np.testing.assert_allclose(every[0, range(6), targets[0, :6]], expected, atol=0.005)


def test_it_scores_as_the_device_does_and_its_gradient_moves_the_device(scorer):
    from keras import ops

    from earwitness_training.backend import gradient

    clip = CLIP[passages(CLIP)[0]]
    targets = scorer.targets(TEXTS)

    def first_text(samples):
        own, best = scorer(samples, targets)
        return ops.sum(own[0]), (own, best)

    slope, (own, best) = gradient(first_text, ops.convert_to_tensor(np.stack([clip, clip])))
    before = load_whisper().hear(clip).score(TEXTS)
    for row, scored in enumerate(before):
        padding = (0, targets.shape[1] - len(scored.tokens))
        np.testing.assert_allclose(own[row], np.pad(scored.log_probs, padding), atol=0.2, rtol=0.1)
        np.testing.assert_allclose(best[row], np.pad(scored.best_log_probs, padding), atol=0.2)
    nudged = clip + np.sign(slope[0]) * clip.std() / 300
    assert load_whisper().hear(nudged).score(TEXTS)[0].log_prob > before[0].log_prob + 1


def test_it_does_so_on_jax():
    code = (
        "import runpy, sys; from earwitness_training.recognisers.whisper.scorer import Scorer; "
        "sys.path.append(sys.argv[2]); tests = runpy.run_path(sys.argv[1]); "
        "tests['test_it_scores_as_the_device_does_and_its_gradient_moves_the_device'](Scorer())"
    )
    on_jax = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", code, __file__, builders.ROOT / "tests"], env=on_jax, check=True)
