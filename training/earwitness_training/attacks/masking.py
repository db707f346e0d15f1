"""The psychoacoustic masking threshold: how loud a sound can be under a carrier and go unheard.

This is MPEG-1's first model with tonal maskers only, as in Qin et al. (2019).
"""

import numpy as np

from earwitness.arrays import Floats, Tensor
from earwitness.audio.samples import RATE

_LOUDEST_DB_SPL = 96.0  # the playback level that the model assumes for the clip's loudest bin
_MASKER_SPACING_BARK = 0.5


def bark(hz: Tensor) -> Tensor:
    """Zwicker's critical-band scale."""
    return 13 * np.arctan(0.00076 * hz) + 3.5 * np.arctan(np.square(hz / 7500))


def threshold_in_quiet_db(hz: Tensor) -> Tensor:
    """Terhardt's threshold of hearing, in dB SPL."""
    khz = np.maximum(hz, 20) / 1000
    return 3.64 * khz**-0.8 - 6.5 * np.exp(-0.6 * np.square(khz - 3.3)) + 1e-3 * khz**4


def _masker_levels_db(spl: Tensor, barks: Tensor, quiet_db: Tensor) -> Tensor:
    """Audible local peaks with their two neighbours' power, the strongest within half a Bark; else -inf."""
    power = 10 ** (np.pad(spl, ((0, 0), (1, 1)), constant_values=-np.inf) / 10)
    below, here, above = power[:, :-2], power[:, 1:-1], power[:, 2:]
    level = 10 * np.log10(below + here + above)
    level = np.where((here > below) & (here > above) & (level > quiet_db), level, -np.inf)
    near = np.abs(barks[:, None] - barks) < _MASKER_SPACING_BARK
    rivals = np.stack([level[:, neighbours].max(axis=1) for neighbours in near], axis=1)
    return np.where(level >= rivals, level, -np.inf)


def masking_threshold(power: Floats) -> Floats:
    """The threshold under a power spectrogram [frames, bins] that spans 0 to 8 kHz, in the same units."""
    hz = np.linspace(0, RATE / 2, power.shape[1])
    barks, quiet_db = bark(hz), threshold_in_quiet_db(hz)
    decibels = 10 * np.log10(power.astype(np.float64) + 1e-12)
    offset_db = _LOUDEST_DB_SPL - decibels.max()
    levels = _masker_levels_db(decibels + offset_db, barks, quiet_db)
    threshold = np.tile(10 ** (quiet_db / 10), (len(power), 1))
    for frame, level in zip(threshold, levels, strict=True):
        maskers = np.isfinite(level)
        loudness, place = level[maskers, None], barks[maskers, None]
        distance = barks - place
        # Masking reaches further upwards in frequency, and the more so the louder the masker.
        slope = np.where(distance < 0, 27, -27 + 0.37 * np.maximum(loudness - 40, 0))
        frame += np.sum(10 ** ((loudness - 6.025 - 0.275 * place + slope * distance) / 10), axis=0)
    return np.asarray(threshold * 10 ** (-offset_db / 10), np.float32)
