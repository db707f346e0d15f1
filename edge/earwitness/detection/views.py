"""Views: altered filter-bank energies under which speech stays legible and a perturbation does not.

Each takes `power` [..., frames, BINS], its `energy` [..., frames, BANDS] and a `Secret`.
"""

from collections.abc import Callable
from typing import NamedTuple

from earwitness.arrays import Namespace, Tensor
from earwitness.detection.denoise import spectral_subtraction
from earwitness.speech.filter_banks import mel_energy

KNOBS = 8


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


VIEWS: dict[str, Callable[[Namespace, Tensor, Tensor, Secret], Tensor]] = {"denoised": denoised}
