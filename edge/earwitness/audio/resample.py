"""Conversion to the pipeline's rate, for whole clips and for streams."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from earwitness.arrays import Floats
from earwitness.audio.samples import FULL_SCALE, RATE, to_16_bit_units
from earwitness.errors import AudioError

MIN_RATE = 8_000
MAX_RATE = 192_000


def require_usable_rate(rate: float) -> None:
    """Refuse a rate that can't carry speech, or that only a damaged header would state."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"the sample rate must be {MIN_RATE} to {MAX_RATE} Hz, not {rate}")


class Resampler:
    """Brings a mono stream to 16 kHz. The result doesn't depend on how the stream is cut into blocks."""

    def __init__(self, rate: float) -> None:
        require_usable_rate(rate)
        self._stream = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)

    def feed(self, samples: ArrayLike, *, last: bool = False) -> Floats:
        """Take the next samples (int16, or float within ±1) and return those that are ready, as float32."""
        block: Floats = to_16_bit_units(samples) / np.float32(FULL_SCALE)
        if self._stream is not None:
            block = self._stream.resample_chunk(block, last=last)
        return block

    def flush(self) -> Floats:
        """End the stream, and return what the filter still holds."""
        return self.feed(np.zeros(0, np.float32), last=True)


def resample(samples: ArrayLike, rate: float) -> Floats:
    """A mono clip at `rate` (int16, or float within ±1) as 16 kHz float32, on a scale of ±1."""
    return Resampler(rate).feed(samples, last=True)
