"""Views: altered filter-bank energies under which speech stays legible and a perturbation does not.

Each turns `power` [..., frames, BINS] into [..., frames, BANDS]. `normal(shape)` gives it standard normal
draws, which are the secret that an attacker can't know.
"""

from collections.abc import Callable

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.detection.paper.denoise import spectral_subtraction
from earwitness.features.filter_banks import BANDS, mel_energy, mel_filters
from earwitness.features.levels import FLATTEN, loud_mean

Normal = Callable[[tuple[int, ...]], Tensor]

_WARPS = 13
_WARPED_FILTERS = np.stack([mel_filters(warp) for warp in np.linspace(0.88, 1.12, _WARPS)])
_TILT_SHAPES = np.cos(np.outer(np.arange(1, 6), np.linspace(0, np.pi, BANDS))).astype(np.float32)
_TILT_NATS = 0.35
_LOUDEST_ECHO = 0.15
_FLOOR = 10 ** (-10 / 10)  # of each band's mean over the loud frames
_GRAIN_NATS = 0.5


def denoised(xp: Namespace, power: Tensor, normal: Normal) -> Tensor:
    """The paper's view. Leading silence empties its noise estimate, so only the paper's detectors use it."""
    return mel_energy(xp, spectral_subtraction(xp, power))


def _delayed(xp: Namespace, energy: Tensor, frames: int) -> Tensor:
    return xp.concatenate([0 * energy[..., :frames, :], energy[..., :-frames, :]], axis=-2)


def scrambled(xp: Namespace, power: Tensor, normal: Normal) -> Tensor:
    """Warp, delay, smear and tilt the audio at random, and bury its quiet parts under a random floor."""
    batch = tuple(power.shape[:-2])
    even = 1 / (1 + xp.exp(-1.7 * normal((3, *batch, 1, 1))))  # close to uniform from 0 to 1
    warp, delay, smear = even[0], even[1], even[2]
    choice = xp.sum(xp.where(warp * _WARPS > xp.arange(1, _WARPS, dtype="float32"), 1, 0), axis=(-2, -1))
    heard = xp.matmul(power, xp.take(_WARPED_FILTERS, choice, axis=0))
    later = xp.where(delay < 2 / 3, _delayed(xp, heard, 1), _delayed(xp, heard, 2))
    heard = xp.where(delay < 1 / 3, heard, later)
    echo = _delayed(xp, heard, 1)
    for frames in (1, 2, 4):  # the mean of the last eight frames
        echo = (echo + _delayed(xp, echo, frames)) / 2
    floor = _FLOOR * loud_mean(xp, heard, heard * FLATTEN) * xp.exp(_GRAIN_NATS * normal(tuple(heard.shape)))
    tilt = xp.exp(xp.matmul(_TILT_NATS * normal((*batch, 1, len(_TILT_SHAPES))), _TILT_SHAPES))
    return (heard + _LOUDEST_ECHO * smear * echo + floor) * tilt


VIEWS: dict[str, Callable[[Namespace, Tensor, Normal], Tensor]] = {
    "denoised": denoised,
    "scrambled": scrambled,
}
