"""Mixing a file's channels to one. A microphone's channels are chosen, never mixed."""

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.audio.samples import to_16_bit_units

_MEMORY_S = 5.0


class Mixer:
    """Weighs each channel by its recent level, and inverts those that would cancel the loudest.

    A plain mean would halve speech that stands beside a silent channel, and erase it beside a miswired one.
    """

    def __init__(self, rate: int, memory_s: float = _MEMORY_S) -> None:
        self._memory_frames = memory_s * rate
        self._covariance = np.zeros((1, 1))
        self.weights = np.ones(1)

    def observe(self, block: Floats) -> None:
        """Take the levels of the next [frames, channels] into account."""
        if block.shape[1] == 1 or not len(block):
            return
        to_16_bit_units(block.ravel())  # refuses NaN and wrong units before they reach the weights
        kept = np.exp(-len(block) / self._memory_frames)
        self._covariance = kept * self._covariance + len(block) * np.cov(block, rowvar=False, bias=True)
        levels = np.sqrt(np.diag(self._covariance))
        if not levels.any():
            self.weights = np.eye(len(levels))[0]
            return
        loudest = levels.argmax()
        opposed = self._covariance[loudest] < -0.5 * levels[loudest] * levels
        weights = np.where(opposed, -levels, levels) / levels.sum()
        # Keep the last block's polarity when another channel becomes the loudest.
        self.weights = -weights if np.sum(weights * self.weights) < -1e-9 else weights

    def feed(self, block: Floats) -> Floats:
        """[frames, channels] to [frames]. Copies of one signal, and silent channels, leave it as it is."""
        self.observe(block)
        return mixed(block, self.weights)


def mixed(block: Floats, weights: NDArray[np.float64]) -> Floats:
    """The weighted sum of [frames, channels]."""
    return block[:, 0] if len(weights) == 1 else np.asarray(block @ weights, np.float32)
