"""Detection by classification (Samizade et al., ICASSP 2020): a small CNN on the MFCCs alone.

The authors pad each clip to 7 s. Here the network trains on short crops and its logits are averaged over
a clip, which costs far less and keeps it from learning that a clip's length gives an attack away.
"""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
from keras import layers
from scipy.fft import dct

from earwitness.features.filter_banks import BANDS
from earwitness_training.evaluation.baselines.method import Array, Baseline, Clip, Flags, Measurement, Scorer

_CROP_FRAMES = 32
_BATCH = 32


def _cepstra(clip: Clip) -> Array:
    """[frames, BANDS], at least one crop long."""
    energy = clip.raw.energy[: max(clip.raw.clip_frames, _CROP_FRAMES)]
    return np.asarray(dct(np.log1p(energy), norm="ortho"), np.float16)


def _network(frames: Array) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((_CROP_FRAMES, BANDS)),
            layers.Normalization(mean=frames.mean(axis=0), variance=frames.var(axis=0) + 1e-6),
            layers.Reshape((_CROP_FRAMES, BANDS, 1)),
            layers.Conv2D(64, 2, activation="relu"),
            layers.MaxPooling2D((1, 3)),
            layers.Conv2D(64, 2, activation="relu"),
            layers.Conv2D(32, 2, activation="selu"),
            layers.MaxPooling2D(2),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dense(1),
        ]
    )


def fit_cnn(measurements: Sequence[Array], is_attack: Flags, updates: int) -> Scorer:
    """Train on random crops, half of them from attacks."""
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    model = _network(np.concatenate(measurements, dtype=np.float32))
    rate = keras.optimizers.schedules.CosineDecay(2e-3, updates)
    model.compile(keras.optimizers.Adam(rate), keras.losses.BinaryCrossentropy(from_logits=True))
    chances = np.where(is_attack, 0.5 / is_attack.sum(), 0.5 / (~is_attack).sum())
    for _ in range(updates):
        chosen = random.choice(len(measurements), _BATCH, p=chances)
        starts = random.integers([len(measurements[at]) - _CROP_FRAMES + 1 for at in chosen])
        crops = [measurements[at][start:][:_CROP_FRAMES] for at, start in zip(chosen, starts, strict=True)]
        model.train_on_batch(np.array(crops, np.float32), is_attack[chosen, None].astype(np.float32))

    def score(clips: Sequence[Array]) -> Array:
        counts = [len(clip) // _CROP_FRAMES for clip in clips]
        whole = [clip[: count * _CROP_FRAMES] for clip, count in zip(clips, counts, strict=True)]
        crops = np.concatenate(whole, dtype=np.float32).reshape(-1, _CROP_FRAMES, BANDS)
        logits = model.predict(crops, batch_size=_BATCH, verbose=0)
        return np.array([part.mean() for part in np.split(logits, np.cumsum(counts)[:-1])])

    return score


def baselines(updates: int) -> list[Baseline]:
    """The network, trained for that many updates in each fold."""
    fit = partial(fit_cnn, updates=updates)
    return [Baseline("CNN", 0, Measurement("cepstra", _cepstra), fit, fit_recipe=f"cnn-{updates}")]
