"""Compressed audio that passes for plain samples.

ffmpeg searches the start of a WAV for MP3, AAC, AC-3 and DTS, and if it finds one plays that instead. Read as
samples, any of them is white noise at full scale, which no microphone gives without clipping.
"""

import numpy as np

from earwitness.arrays import Floats

SEARCHED_SAMPLES = 1 << 20

_WINDOW = 64
_LEAST_WINDOWS = 8
_LEAST_SWING = 0.5  # two random samples' sum and difference both average 2/3
_CLIPPED, _MOST_CLIPPED_SHARE = 0.99, 0.1


def looks_compressed(samples: Floats) -> bool:
    """Of [frames, channels] as they are stored, on a scale of ±1."""
    windows = samples.ravel()[: min(samples.size, SEARCHED_SAMPLES) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    windows = windows[np.abs(windows).mean(axis=1) > _LEAST_SWING / 2]
    later, earlier = windows[:, 1:], windows[:, :-1]
    swing = np.minimum(np.abs(later - earlier).mean(axis=1), np.abs(later + earlier).mean(axis=1))
    unclipped = (np.abs(windows) > _CLIPPED).mean(axis=1) < _MOST_CLIPPED_SHARE
    return bool(np.sum((swing > _LEAST_SWING) & unclipped) >= _LEAST_WINDOWS)
