"""Budgets: how a free variable becomes a perturbation that is no louder than allowed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from keras import ops
from scipy.ndimage import uniform_filter, uniform_filter1d

from earwitness.arrays import Floats, Tensor
from earwitness_training.attacks.batch import Batch
from earwitness_training.attacks.masking import masking_threshold

_WINDOW = 512
_HOP = 256


class Budget(Protocol):
    """`limit` is the budget's own state, with one row for each clip."""

    @property
    def shrinks(self) -> bool:
        """Whether each success tightens the limit, so that the search ends at the edge of failure."""

    def begin(self, batch: Batch, start: Floats) -> tuple[Floats, Floats]:
        """The first variable and limit, given a suggested direction."""

    def perturbation(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        """[clips, samples] in 16-bit units."""

    def project(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        """Put the variable back in range after an update."""

    def learning_rate(self, progress: Tensor) -> Tensor:
        """For `progress` from 0 to 1."""


class ShrinkingPeak:
    """Carlini and Wagner's: a bound on every sample."""

    shrinks = True

    def begin(self, batch: Batch, start: Floats) -> tuple[Floats, Floats]:
        return np.zeros_like(start), np.full_like(batch.rms, 2000)

    def perturbation(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        return variable * batch.inside

    def project(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        return ops.clip(variable, -limit, limit) * batch.inside

    def learning_rate(self, progress: Tensor) -> Tensor:
        return 10.0


def _unit_rms(signal: Tensor, batch: Batch) -> Tensor:
    signal = signal * batch.inside
    energy = ops.sum(ops.square(signal), axis=1, keepdims=True)
    return signal * ops.rsqrt(energy / ops.sum(batch.inside, axis=1, keepdims=True) + 1e-20)


def _spectrogram(signal: Tensor) -> tuple[Tensor, Tensor]:
    real, imaginary = ops.stft(signal, _WINDOW, _HOP, _WINDOW)
    return real, imaginary


@dataclass(frozen=True)
class FixedSnr:
    """The job's signal-to-perturbation ratio exactly. `shape` says where to spend it."""

    shape: Callable[[Floats], Floats] | None = None  # a carrier's power [frames, bins] -> amplitude gains
    peak_rate: float = 0.2  # a lower one keeps more of the start
    shrinks = False

    def begin(self, batch: Batch, start: Floats) -> tuple[Floats, Floats]:
        variable = ops.convert_to_numpy(_unit_rms(start, batch))
        if self.shape is None:
            return variable, batch.rms
        real, imaginary = map(ops.convert_to_numpy, _spectrogram(batch.carriers))
        gains = np.stack([self.shape(power) for power in np.square(real) + np.square(imaginary)])
        return variable, gains / gains.max(axis=(1, 2), keepdims=True)

    def perturbation(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        if self.shape is not None:
            real, imaginary = _spectrogram(variable)
            variable = ops.istft((real * limit, imaginary * limit), _WINDOW, _HOP, _WINDOW, variable.shape[1])
        return _unit_rms(variable, batch) * batch.budget_rms

    def project(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        return _unit_rms(variable, batch)

    def learning_rate(self, progress: Tensor) -> Tensor:
        return 0.003 + self.peak_rate / 2 * (1 + ops.cos(np.pi * progress))


def under_mask(power: Floats) -> Floats:
    """Follow the masking threshold, so that the perturbation is equally audible or inaudible everywhere."""
    # The ear is so deaf at the lowest frequencies that they would soak up the whole budget to no effect.
    threshold = np.minimum(masking_threshold(power), uniform_filter(power, (3, 9)).max(axis=1, keepdims=True))
    return np.asarray(np.sqrt(np.maximum(threshold, 0)))


def quiet_pauses(power: Floats) -> Floats:
    """Fade out wherever the carrier does, which keeps the adversarial degree low."""
    loudness = np.sqrt(np.maximum(uniform_filter1d(power.sum(axis=1), 3), 0))
    gain = np.minimum(8 * loudness / np.sqrt(np.mean(np.square(loudness[loudness > 0]))), 1)
    return np.asarray(np.broadcast_to(gain[:, None], power.shape), np.float32)
