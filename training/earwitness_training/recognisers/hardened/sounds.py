"""What the hardened listener is trained on, as 8-bit levels: 2.4 MB an hour, so all of it fits on a GPU."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats, Namespace, Tensor
from earwitness.audio.samples import to_16_bit_units
from earwitness.features import filter_banks as banks
from earwitness.features.levels import TINY, coarse_energy

Levels = NDArray[np.uint8]  # [steps, COARSE_BANDS] in whole dB, with the loudest cell at `_RANGE_DB`

_RANGE_DB = 75
_SPEECH_DB = 30  # a step this far below the loudest is a pause
_MARGIN_STEPS = 6


class Sound(NamedTuple):
    """One recording. Only speech has a text."""

    kind: Literal["speech", "noise", "music"]
    levels: Levels
    text: str = ""
    weight: float = 1.0  # how often it is drawn, against others of its kind


def levels_of(samples: Floats) -> Levels:
    """For 16 kHz mono within ±1."""
    padded = np.pad(to_16_bit_units(samples), 2 * banks.STEP_SAMPLES)
    coarse = coarse_energy(np, banks.mel_energy(np, banks.power_spectrogram(np, padded))) + TINY
    return np.asarray(np.maximum(10 * np.log10(coarse / coarse.max()) + _RANGE_DB, 0).round(), np.uint8)


def energy_of(xp: Namespace, levels: Tensor) -> Tensor:
    """Coarse energies for levels as floats."""
    return xp.where(levels > 0, 100 * 10 ** (levels / 10), 0.0)


def trimmed(levels: Levels) -> Levels:
    """Without the long pauses before and after the speech."""
    loudness = energy_of(np, levels.astype(np.float32)).sum(axis=1)
    loud = np.flatnonzero(loudness >= loudness.max() * 10 ** (-_SPEECH_DB / 10))
    return levels[max(0, loud[0] - _MARGIN_STEPS) : loud[-1] + _MARGIN_STEPS + 1]


def joined(sounds: Sequence[Sound]) -> Levels:
    """All the levels end to end, between two steps of silence."""
    silence = 0 * sounds[0].levels[:1]
    return np.concatenate([silence, *(sound.levels for sound in sounds), silence])
