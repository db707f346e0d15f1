"""Samples as sound cards, files and other recognisers take them."""

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.audio.samples import FULL_SCALE


def to_int16(samples: Floats) -> NDArray[np.int16]:
    """Round samples on a scale of ±1 to little-endian 16 bits, clipping at full scale."""
    return np.clip(np.round(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype("<i2")
