"""Levels over time and frequency, taken so that silence around an utterance changes nothing."""

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.audio.samples import RATE
from earwitness.features import filter_banks as banks

_RUMBLE_HZ = 200  # rooms are full of sound below this that nobody hears, so it isn't boosted any further
_RADIANS = np.maximum(np.linspace(0, np.pi, banks.BINS), 2 * np.pi * _RUMBLE_HZ / RATE)
_EMPHASIS = np.abs(1 - banks.PRE_EMPHASIS * np.exp(-1j * _RADIANS)) ** 2
# Undoes pre-emphasis, band by band: energy times this is what the air carried.
FLATTEN = (banks.MEL_FILTERS.sum(axis=0) / (_EMPHASIS @ banks.MEL_FILTERS)).astype(np.float32)
COARSE_BANDS = banks.BANDS // 2
_COARSEN = FLATTEN[:, None] * np.eye(COARSE_BANDS, dtype=np.float32).repeat(2, axis=0)

_QUIET = 10 ** (-15 / 10)  # a frame this far below the typical loud one counts half
TINY = 1e-3  # far below the energy of one bit of noise


def coarse_energy(xp: Namespace, energy: Tensor) -> Tensor:
    """[..., steps, COARSE_BANDS] without pre-emphasis, at the middle of each recogniser step."""
    pooled = xp.matmul(energy, _COARSEN)
    end = banks.STEP_FRAMES * (energy.shape[-2] // banks.STEP_FRAMES)
    return sum(
        pooled[..., banks.STEP_FRAMES + k : end : banks.STEP_FRAMES, :] for k in range(banks.STEP_FRAMES)
    )


def loud_mean(xp: Namespace, values: Tensor, energy: Tensor) -> Tensor:
    """The mean [..., 1, n] of [..., frames, n] where `energy` [..., frames, bands] is loud."""
    level = xp.expand_dims(xp.sum(energy, axis=-1), -2) + TINY
    amplitude = xp.sqrt(level)
    typical = xp.sum(level * amplitude, axis=-1, keepdims=True) / xp.sum(amplitude, axis=-1, keepdims=True)
    weight = level / (level + _QUIET * typical)
    return xp.matmul(weight / xp.sum(weight, axis=-1, keepdims=True), values)


def moving_sum(xp: Namespace, values: Tensor, first: int, last: int) -> Tensor:
    """Step t of the result adds up steps t + first to t + last of [..., steps, n]."""
    *batch, steps, n = values.shape
    reach = max(abs(first), abs(last)) + 1
    margin = xp.zeros((*batch, reach, n), "float32")
    padded = xp.concatenate([margin, values, margin], axis=-2)
    if last - first < 4:
        return sum(padded[..., reach + at : reach + at + steps, :] for at in range(first, last + 1))
    total = xp.cumsum(padded, axis=-2)
    end, start = reach + last, reach + first - 1
    return total[..., end : end + steps, :] - total[..., start : start + steps, :]
