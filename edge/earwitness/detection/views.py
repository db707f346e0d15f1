"""Views: altered filter-bank energies under which speech stays legible and a perturbation does not.

Each takes `power` [..., frames, BINS], its `energy` [..., frames, BANDS] and a `Secret`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.detection.denoise import spectral_subtraction, subtract
from earwitness.detection.levels import FLATTEN, loud_mean
from earwitness.speech.filter_banks import BANDS, mel_energy, mel_filters

_TILTS = 5
KNOBS = 3 + _TILTS

_WARPED_FILTERS = np.stack([mel_filters(warp) for warp in np.linspace(0.88, 1.12, 13)])
_TILT_SHAPES = np.cos(np.outer(np.arange(1, _TILTS + 1), np.linspace(0, np.pi, BANDS))).astype(np.float32)
_TILT_NATS = 0.35
_GRAIN_NATS = 0.5
_FLOOR = 10 ** (-10 / 10)
_GATE = 10 ** (-22 / 10)


class Secret(NamedTuple):
    """Standard normal draws that the attacker can't know."""

    knobs: Tensor  # [..., KNOBS]
    grain: Tensor  # [..., frames, BANDS]


def draw_secret(normal: Callable[[tuple[int, ...]], Tensor], energy: Tensor) -> Secret:
    """A fresh secret for that energy. `normal(shape)` gives standard normal values."""
    return Secret(normal((*energy.shape[:-2], KNOBS)), normal(tuple(energy.shape)))


def denoised(xp: Namespace, power: Tensor, energy: Tensor, secret: Secret) -> Tensor:
    """The paper's view. Leading silence empties its noise estimate, so only the paper's detectors use it."""
    return mel_energy(xp, spectral_subtraction(xp, power))


def gated(xp: Namespace, power: Tensor, energy: Tensor, secret: Secret) -> Tensor:
    """Spectral subtraction of a share of the speech's own spectrum, which no padding can change."""
    return mel_energy(xp, subtract(xp, power, _GATE * loud_mean(xp, power, energy * FLATTEN)))


def _delayed(xp: Namespace, energy: Tensor, frames: int) -> Tensor:
    return xp.concatenate([0 * energy[..., :frames, :], energy[..., :-frames, :]], axis=-2)


def scrambled(xp: Namespace, power: Tensor, energy: Tensor, secret: Secret) -> Tensor:
    """Warp, delay, smear and tilt the audio at random, and bury its quiet parts under a random floor."""
    even = 1 / (1 + xp.exp(-1.7 * secret.knobs[..., :3]))  # close to uniform from 0 to 1
    warp, delay, smear = even[..., 0], even[..., 1, None, None], even[..., 2, None, None]
    choice = xp.sum(xp.expand_dims(warp, -1) * 13 > xp.arange(1, 13, dtype="float32"), axis=-1)
    heard = xp.matmul(power, xp.take(_WARPED_FILTERS, choice, axis=0))
    heard = xp.where(
        delay < 1 / 3, heard, xp.where(delay < 2 / 3, _delayed(xp, heard, 1), _delayed(xp, heard, 2))
    )
    echo = _delayed(xp, heard, 1)
    for frames in (1, 2, 4):
        echo = (echo + _delayed(xp, echo, frames)) / 2
    floor = _FLOOR * loud_mean(xp, heard, energy * FLATTEN) * xp.exp(_GRAIN_NATS * secret.grain)
    tilt = xp.exp(xp.matmul(_TILT_NATS * secret.knobs[..., None, 3:], _TILT_SHAPES))
    return (heard + 0.15 * smear * echo + floor) * tilt


VIEWS: dict[str, Callable[[Namespace, Tensor, Tensor, Secret], Tensor]] = {
    "denoised": denoised,
    "gated": gated,
    "scrambled": scrambled,
}
