"""How loud each channel of a microphone is, and what is wrong with that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earwitness.audio.samples import FULL_SCALE

SILENT_DB = -80.0  # a few least bits
FAINT_DB = -45.0
_CLIPPED_LEVEL = 0.99 * FULL_SCALE
_CLIPPED_SHARE = 0.001


@dataclass(frozen=True)
class Level:
    """One channel's level, relative to full scale and without any constant offset."""

    rms_db: float
    peak_db: float
    clipping: bool


def _decibels(amplitude: float) -> float:
    return 20 * float(np.log10(max(amplitude, 0.5) / FULL_SCALE))


def level_of(samples: NDArray[np.int16]) -> Level:
    """Of one channel's samples."""
    values = samples.astype(np.float64)
    swing = np.abs(values - values.mean())
    clipping = np.mean(np.abs(values) >= _CLIPPED_LEVEL) > _CLIPPED_SHARE
    return Level(_decibels(values.std()), _decibels(swing.max()), bool(clipping))
