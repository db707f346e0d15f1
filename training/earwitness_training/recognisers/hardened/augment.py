"""Other voices, rooms, microphones and noise, simulated on coarse energies [clips, steps, COARSE_BANDS]."""

import numpy as np
from keras import ops

from earwitness.arrays import Tensor
from earwitness.features.levels import COARSE_BANDS, TINY
from earwitness_training.backend import xp
from earwitness_training.dice import Dice
from earwitness_training.recognisers.alignment import inside
from earwitness_training.recognisers.hardened.batches import Scenes
from earwitness_training.recognisers.hardened.sounds import energy_of

_BAND = np.arange(COARSE_BANDS, dtype=np.float32)
_TILTS = np.cos(np.outer(np.arange(1, 6), np.linspace(0, np.pi, COARSE_BANDS))).astype(np.float32)
_STEP_S = 0.03


def _each(dice: Dice, energy: Tensor, low: float, high: float) -> Tensor:
    return dice.uniform((energy.shape[0], 1, 1), low, high)


def _sometimes(dice: Dice, energy: Tensor, share: float) -> Tensor:
    return ops.cast(_each(dice, energy, 0, 1) < share, "float32")


def _warp(dice: Dice, energy: Tensor) -> Tensor:
    source = ops.clip(_BAND + _each(dice, energy, -1, 1) * np.minimum(_BAND / 6, 1), 0, COARSE_BANDS - 1)
    return ops.matmul(energy, ops.relu(1 - ops.abs(_BAND[:, None] - source)))


def _reverberate(dice: Dice, energy: Tensor) -> Tensor:
    step = ops.arange(energy.shape[1], dtype="float32")
    lag_s = (step[:, None] - step) * _STEP_S
    decay = ops.where(lag_s >= 0, ops.exp(-13.8 * ops.abs(lag_s) / _each(dice, energy, 0.15, 1.1)), 0.0)
    echo = ops.matmul(decay / ops.sum(decay[:, :, :1], axis=1, keepdims=True), energy)
    gain = 10 ** (_each(dice, energy, -12, 10) / 10) * _sometimes(dice, energy, 0.5)
    return energy + gain * echo * ops.exp(0.45 * dice.normal(tuple(energy.shape)))


def _equalise(dice: Dice, energy: Tensor) -> Tensor:
    nats = ops.matmul(0.45 * dice.normal((energy.shape[0], 1, len(_TILTS))), _TILTS)
    nats += 0.2 * dice.normal((energy.shape[0], 1, COARSE_BANDS))
    nats -= 9 * ops.sigmoid(2 * (_BAND - _each(dice, energy, 13, 19))) * _sometimes(dice, energy, 0.1)
    nats += _each(dice, energy, 0, 3) * ops.sigmoid(2 - _BAND) * _sometimes(dice, energy, 0.15)  # bass
    return energy * ops.exp(nats)


def _total(energy: Tensor) -> Tensor:
    return ops.sum(energy, axis=(1, 2), keepdims=True) + TINY


def play(dice: Dice, levels: Tensor, scenes: Scenes) -> Tensor:
    """The scenes as some device might hear them. `levels` is `sounds.joined`."""

    def energy(at: Tensor) -> Tensor:
        return energy_of(xp, ops.cast(ops.take(levels, at, axis=0), "float32"))

    share, during = scenes.share[..., None], inside(scenes.texts, scenes.at.shape[1])
    speech = energy(scenes.at) * (1 - share) + energy(scenes.at + ops.sign(scenes.at)) * share
    speech = _reverberate(dice, _warp(dice, speech)) * during
    background = _equalise(dice, energy(scenes.background)) * during
    background *= _total(speech) / _total(background) * 10 ** (-scenes.snr_db[:, None, None] / 10)
    # Two sounds in one cell add up with whatever phases they happen to have.
    beats = dice.uniform(tuple(speech.shape), -1, 1) * ops.sqrt(speech) * ops.sqrt(background)
    return _equalise(dice, speech + background + beats)
