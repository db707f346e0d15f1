"""Other voices, rooms, microphones and noise, simulated on coarse energies [clips, steps, COARSE_BANDS]."""

import numpy as np
from keras import ops

from earwitness.arrays import Tensor
from earwitness.features.levels import COARSE_BANDS, TINY
from earwitness_training.dice import Dice

_BAND = np.arange(COARSE_BANDS, dtype=np.float32)
_TILTS = np.cos(np.outer(np.arange(1, 6), np.linspace(0, np.pi, COARSE_BANDS))).astype(np.float32)
_STEP_S = 0.03


def _each(dice: Dice, energy: Tensor, low: float, high: float) -> Tensor:
    return dice.uniform((energy.shape[0], 1, 1), low, high)


def _sometimes(dice: Dice, energy: Tensor, share: float) -> Tensor:
    return ops.cast(_each(dice, energy, 0, 1) < share, "float32")


def _warp(dice: Dice, energy: Tensor) -> Tensor:
    source = ops.clip(_BAND + _each(dice, energy, -0.7, 0.7) * np.minimum(_BAND / 6, 1), 0, COARSE_BANDS - 1)
    return ops.matmul(energy, ops.relu(1 - ops.abs(_BAND[:, None] - source)))


def _reverberate(dice: Dice, energy: Tensor) -> Tensor:
    step = ops.arange(energy.shape[1], dtype="float32")
    lag_s = (step[:, None] - step) * _STEP_S
    decay = ops.where(lag_s >= 0, ops.exp(-13.8 * ops.abs(lag_s) / _each(dice, energy, 0.15, 1.3)), 0.0)
    echo = ops.matmul(decay / ops.sum(decay[:, :, :1], axis=1, keepdims=True), energy)
    gain = 10 ** (_each(dice, energy, -10, 12) / 10) * _sometimes(dice, energy, 0.5)
    return energy + gain * echo * ops.exp(0.45 * dice.normal(tuple(energy.shape)))


def _equalise(dice: Dice, energy: Tensor) -> Tensor:
    nats = ops.matmul(0.45 * dice.normal((energy.shape[0], 1, len(_TILTS))), _TILTS)
    nats += 0.2 * dice.normal((energy.shape[0], 1, COARSE_BANDS))
    nats -= 9 * ops.sigmoid(2 * (_BAND - _each(dice, energy, 13, 19))) * _sometimes(dice, energy, 0.1)
    return energy * ops.exp(nats)


def augment(dice: Dice, speech: Tensor, background: Tensor) -> Tensor:
    """`speech` as some other device might hear it, with `background` behind it."""
    speech = _reverberate(dice, _warp(dice, speech))
    noisy = _sometimes(dice, speech, 0.5)
    snr_db = noisy * _each(dice, speech, 4, 24) + (1 - noisy) * _each(dice, speech, 24, 60)
    ratio = ops.sum(speech, axis=(1, 2), keepdims=True) / (
        ops.sum(background, axis=(1, 2), keepdims=True) + TINY
    )
    return _equalise(dice, speech + background * ratio * 10 ** (-snr_db / 10))
