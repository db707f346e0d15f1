"""The paper's collaborative detector: two hidden layers with dropout, over evidence."""

import keras
import numpy as np
from keras import layers

from earwitness.arrays import Floats

_BATCH = 256
_UPDATES = 1500


def fit_mlp(evidence: Floats, is_attack: Floats, weights: Floats, seed: int, width: int = 16) -> keras.Model:
    """Train on [clips, features]. The model standardises its own inputs, and returns logits [clips, 1]."""
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input(evidence.shape[1:]),
            layers.Normalization(mean=evidence.mean(axis=0), variance=evidence.var(axis=0) + 1e-6),
            layers.Dense(width, activation="relu"),
            layers.Dropout(0.1),
            layers.Dense(width, activation="relu"),
            layers.Dropout(0.1),
            layers.Dense(1),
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
    return model


def export_mlp(model: keras.Model) -> bytes:
    """The file that `earwitness.detection.detectors.Detector` runs."""
    from earwitness_training import tflite  # needs TensorFlow, which fitting does not

    shapes = {"evidence": (1, *model.input_shape[1:])}
    return tflite.convert(model, lambda evidence: {"score": keras.ops.sigmoid(model(evidence))}, shapes, True)
