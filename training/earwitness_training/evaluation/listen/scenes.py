"""Speech and noise at known levels, to build streams from."""

import numpy as np

from earwitness.arrays import Floats
from earwitness_training.data.conditions import rms


def trimmed(samples: Floats) -> Floats:
    """Without the silence at either end."""
    loud = np.flatnonzero(np.abs(samples) >= np.abs(samples).max() / 20)
    return samples[loud[0] : loud[-1] + 1]


def at_level(speech: Floats, level_db: float) -> Floats:
    """With that RMS relative to full scale, not counting the silence at either end."""
    return speech * np.float32(10 ** (level_db / 20) / rms(trimmed(speech)))


def white_noise(length: int, level_db: float, seed: int) -> Floats:
    """With that RMS relative to full scale."""
    return np.random.default_rng(seed).standard_normal(length, np.float32) * np.float32(10 ** (level_db / 20))
