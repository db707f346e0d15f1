"""Removing the constant or drifting offset that a cheap microphone adds to its samples."""

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats

_WINDOW_SAMPLES = 1600
_IGNORED = 128.0  # in 16-bit units, 0.4% of full scale. An offset twice as large is removed whole


class _MovingMean:
    """The mean of the last `_WINDOW_SAMPLES`, or of all so far. Whole numbers keep it free of rounding."""

    def __init__(self) -> None:
        self._totals = np.zeros(_WINDOW_SAMPLES, np.int64)  # running totals, up to the last sample
        self._seen = 0

    def feed(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        totals = np.concatenate([self._totals, self._totals[-1] + np.cumsum(values)])
        sums = totals[_WINDOW_SAMPLES:] - totals[:-_WINDOW_SAMPLES]
        means = sums // _WINDOW_SAMPLES
        early = sums[: max(0, _WINDOW_SAMPLES - self._seen)]
        means[: len(early)] = early // np.arange(self._seen + 1, self._seen + 1 + len(early))
        self._totals, self._seen = totals[-_WINDOW_SAMPLES:], self._seen + len(values)
        return means


class OffsetRemover:
    """Subtracts the recent mean where it is large. It adds no delay, and no result depends on the blocks.

    A plain high-pass filter would change every clip, and the guard must judge the very samples that another
    recogniser hears. Two means in turn let hardly any of a voice into the estimate.
    """

    def __init__(self) -> None:
        self._first, self._second = _MovingMean(), _MovingMean()

    def feed(self, samples: Floats) -> Floats:
        """[samples] in 16-bit units, in and out."""
        offset = self._second.feed(self._first.feed(np.rint(samples).astype(np.int64))).astype(np.float32)
        size = np.abs(offset)
        if size.max(initial=0) <= _IGNORED:
            return samples
        centred: Floats = samples - offset * np.clip(size / _IGNORED - 1, 0, 1)
        return centred
