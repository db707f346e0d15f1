"""Mixing a file's channels to one. A microphone's channels are chosen, never mixed."""

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.samples import to_16_bit_units

_MEMORY_S = 5.0


class Mixer:
    """Weighs each channel by its recent level, and inverts those that would cancel the loudest.

    A plain mean would halve speech that stands beside a silent channel, and erase it beside a miswired one.
    """

    def __init__(self, rate: int) -> None:
        self._memory_frames = _MEMORY_S * rate
        self._covariance = np.zeros((1, 1))
        self._weights = np.ones(1)

    def feed(self, block: Floats) -> Floats:
        """[frames, channels] to [frames]. Copies of one signal, and silent channels, leave it as it is."""
        if block.shape[1] == 1:
            return block[:, 0]
        to_16_bit_units(block.ravel())  # refuses NaN and wrong units before they reach the weights
        kept = np.exp(-len(block) / self._memory_frames)
        self._covariance = kept * self._covariance + len(block) * np.cov(block, rowvar=False, bias=True)
        levels = np.sqrt(np.diag(self._covariance))
        if not levels.any():
            return block[:, 0]
        loudest = levels.argmax()
        opposed = self._covariance[loudest] < -0.5 * levels[loudest] * levels
        weights = np.where(opposed, -levels, levels) / levels.sum()
        # Keep the last block's polarity when another channel becomes the loudest.
        self._weights = -weights if np.sum(weights * self._weights) < -1e-9 else weights
        mixed: Floats = (block @ self._weights).astype(np.float32)
        return mixed
