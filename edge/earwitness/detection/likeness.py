"""Whether two clips are the same sound, as two microphones in one room would record it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earwitness.arrays import Floats
from earwitness.features.levels import TINY

_BANDS = 10
_FLOOR_CENTILE, _ABOVE_FLOOR = 20, 4
_REACH_FRAMES = 5  # for the way from one microphone to the other
_LOUD = 10 ** (-12 / 10)  # of a band's peak
_MISSING = 10 ** (-15 / 10)
_CLEAN_RANGE = 10 ** (32 / 10)
# A syllable is about a twentieth of a command. In noise, one microphone has that much clatter of its own.
_MOST_MISSING_IF_CLEAN, _MOST_MISSING = 0.02, 0.15


def _prepared(energy: Floats) -> tuple[Floats, Floats]:
    """Coarse energy, and the part of it that stands above each band's steady noise."""
    coarse = energy.reshape(len(energy), _BANDS, -1).sum(axis=2)
    return coarse, np.maximum(coarse - _ABOVE_FLOOR * np.percentile(coarse, _FLOOR_CENTILE, axis=0), 0)


def _missing_share(energy: Floats, other: Floats) -> float:
    """How much of a clip's sound the other lacks, from 0 to 1."""
    (_, sound), (everything, other_sound) = _prepared(energy), _prepared(other)
    size = np.sqrt(sound)
    gain = np.square(size.sum(axis=0) / (np.sqrt(other_sound).sum(axis=0) + TINY))
    padded = np.pad(everything * gain, ((_REACH_FRAMES, _REACH_FRAMES), (0, 0)))
    nearby = sliding_window_view(padded, 2 * _REACH_FRAMES + 1, axis=0).max(axis=-1)
    size *= sound > _LOUD * np.percentile(sound, 99, axis=0)
    return float(size[nearby < _MISSING * sound].sum() / (size.sum() + TINY))


def _is_clean(energy: Floats) -> bool:
    floor, peak = np.percentile(_prepared(energy)[0], [_FLOOR_CENTILE, 99], axis=0)
    return bool(np.mean(peak > _CLEAN_RANGE * floor) >= 0.5)


def same_sound(first: Floats, second: Floats) -> bool:
    """Both are energy [frames, BANDS], of one length. Gain, tone, steady noise and echo matter little."""
    missing = max(_missing_share(first, second), _missing_share(second, first))
    return missing <= (_MOST_MISSING_IF_CLEAN if _is_clean(first) and _is_clean(second) else _MOST_MISSING)
