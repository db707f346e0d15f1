"""The paper's collaborative detector: two hidden layers with dropout, over evidence."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from earwitness.arrays import Floats

PAPER_FEATURES = ["wer", "adr"]

_ENOUGH_ATTACKS = 50
_BATCH = 256
_UPDATES = 1500


def fit_mlp(
    evidence: Floats,
    is_attack: Floats,
    weights: NDArray[np.floating[Any]],
    seed: int,
    width: int = 16,
    monotone: bool = False,
    activation: str = "relu",
) -> keras.Model:
    """Train on [clips, features]. The model standardises its own inputs, and returns logits [clips, 1].

    A `monotone` one has no negative weight, so its score is convex and never falls as an input rises.
    """
    keras.utils.set_random_seed(seed)

    def dense(units: int, activation: str | None = None) -> keras.Layer:
        if not monotone:
            return layers.Dense(units, activation)
        start = keras.initializers.RandomUniform(0, 0.15)
        return layers.Dense(units, activation, kernel_initializer=start, kernel_constraint="non_neg")

    model = keras.Sequential(
        [
            keras.Input(evidence.shape[1:]),
            layers.Normalization(mean=evidence.mean(axis=0), variance=evidence.var(axis=0) + 1e-6),
            dense(width, activation),
            layers.Dropout(0.1),
            dense(width, activation),
            layers.Dropout(0.1),
            dense(1),
        ]
    )
    rate = keras.optimizers.schedules.CosineDecay(1e-2, _UPDATES)
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05),
        keras.losses.BinaryCrossentropy(from_logits=True),
        steps_per_execution=100,
    )
    draws = np.random.default_rng(seed).choice(len(evidence), _UPDATES * _BATCH, p=weights / weights.sum())
    model.fit(evidence[draws], is_attack[draws], batch_size=_BATCH, shuffle=False, verbose=0)
    model.optimizer, model.compiled = None, False  # or its moments would be saved with it
    return model


def averaged(models: Sequence[keras.Model]) -> keras.Model:
    """One model whose logit is the mean of theirs, which depends less on the luck of training."""
    evidence = keras.Input(models[0].input_shape[1:])
    return keras.Model(evidence, layers.Average()([model(evidence) for model in models]))


def export_mlp(model: keras.Model) -> bytes:
    """The file that `earwitness.detection.detectors.Detector` runs."""
    from earwitness_training import tflite

    shapes = {"evidence": (1, *model.input_shape[1:])}
    return tflite.convert(model, lambda evidence: {"score": keras.ops.sigmoid(model(evidence))}, shapes, True)


def fit_paper_mlp(evidence: Floats, is_attack: Floats, seed: int) -> keras.Model:
    """Train with both classes weighing the same, as in the paper's balanced data.

    With few attacks it is monotone, as a free network can then learn that more evidence of one means less.
    """
    weights = np.where(is_attack, 1 / is_attack.sum(), 1 / (1 - is_attack).sum())
    return fit_mlp(evidence, is_attack, weights, seed, monotone=bool(is_attack.sum() < _ENOUGH_ATTACKS))


def keras_file(model: keras.Model) -> bytes:
    """The model in Keras's own format, which any back end loads."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        model.save(path)
        return path.read_bytes()
