"""The paper's adversarial degree."""

from earwitness.arrays import Namespace, Tensor


def adversarial_frames(xp: Namespace, energy: Tensor) -> Tensor:
    """Which frames of [..., frames, BANDS] have no negative log filter-bank value."""
    return xp.min(energy, axis=-1) >= 1


def adversarial_degree(xp: Namespace, energy: Tensor, clip_frames: Tensor) -> Tensor:
    """The share of adversarial frames among the first `clip_frames` [...] of [..., frames, BANDS]."""
    inside = xp.arange(energy.shape[-2]) < xp.expand_dims(clip_frames, -1)
    count = xp.sum(xp.where(adversarial_frames(xp, energy) & inside, 1.0, 0.0), axis=-1)
    return count / xp.maximum(1.0, xp.sum(xp.where(inside, 1.0, 0.0), axis=-1))
