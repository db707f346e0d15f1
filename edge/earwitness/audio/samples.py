"""What the pipeline takes in: 16 kHz mono samples, checked and put in 16-bit units."""

import numpy as np
from numpy.typing import ArrayLike

from earwitness.arrays import Floats
from earwitness.errors import AudioError

RATE = 16_000
FULL_SCALE = 32_768
MAX_UTTERANCE_S = 60

# Lossy decoders and resamplers overshoot full scale a little. Far beyond it, the units are wrong.
_MAX_FLOAT_PEAK = 8.0


def to_16_bit_units(audio: ArrayLike) -> Floats:
    """Check mono audio [samples], int16 or float within ±1, and scale it so that full scale is 32768."""
    samples = np.asarray(audio)
    if samples.ndim != 1:
        raise AudioError(f"audio must be a mono array of one dimension, not of shape {samples.shape}")
    if samples.dtype.kind == "i" and samples.dtype.itemsize == 2:
        return samples.astype(np.float32)
    if samples.dtype.kind != "f":
        raise AudioError(f"audio must be int16, or float within ±1, not {samples.dtype}")
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        raise AudioError("audio has NaN or infinite samples")
    if peak > _MAX_FLOAT_PEAK:
        raise AudioError(f"float audio must lie within ±1, but peaks at {peak:.4g}; scale it or pass int16")
    return samples.astype(np.float32) * np.float32(FULL_SCALE)


def require_within_limit(seconds: float) -> None:
    """Refuse an utterance that is too long to judge."""
    if seconds > MAX_UTTERANCE_S:
        raise AudioError(
            f"audio is longer than the limit of {MAX_UTTERANCE_S} s; "
            "cut it, or use `earwitness listen --input`"
        )
