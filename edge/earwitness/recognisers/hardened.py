"""The hardened listener: a second, small recogniser that a quiet perturbation hardly moves.

It is trained apart from Deep Speech, on a coarse spectrum and against worst-case noise. It spells badly,
but it can tell whether the loud part of an utterance has the shape of a claim.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.features.levels import TINY, loud_mean

Weights = Mapping[str, Tensor]

# A shorter claim is a small change away from many sounds, so the listener is never taught to disbelieve one.
SHORTEST_DISBELIEVED = 7  # characters

_LEAD_IN_STEPS = 10  # of silence
_OWN_BAND_FLOOR = 10 ** (-15 / 10)
_ALL_BANDS_FLOOR = 10 ** (-32 / 10)
_SPARE_CHARACTERS = 4


def load_weights(file: Path | BinaryIO) -> Weights:
    """From an .npz file, in which they are kept at half precision."""
    with np.load(file) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}


def _features(xp: Namespace, coarse: Tensor) -> Tensor:
    """Each cell against its own band, which ignores the microphone, and against the whole sound, which says
    how cheaply an attacker could have forged it. Silence is zero and gain changes nothing."""
    spectrum = loud_mean(xp, coarse, coarse)
    floor = _ALL_BANDS_FLOOR * xp.sum(spectrum, axis=-1, keepdims=True) + TINY
    own_floor = _OWN_BAND_FLOOR * (spectrum + floor)
    return xp.concatenate([xp.log1p(coarse / own_floor), xp.log1p(coarse / floor)], axis=-1) / 2


def _normalised(xp: Namespace, x: Tensor) -> Tensor:
    return x / xp.sqrt(xp.mean(xp.square(x), axis=-1, keepdims=True) + 1e-5)


def _along_time(xp: Namespace, x: Tensor, taps: Tensor) -> Tensor:
    """A centred depthwise convolution of [..., steps, width] with [taps, width]."""
    *batch, steps, width = x.shape
    margin = xp.zeros((*batch, taps.shape[0] // 2, width), "float32")
    padded = xp.concatenate([margin, x, margin], axis=-2)
    return sum(padded[..., tap : tap + steps, :] * taps[tap] for tap in range(taps.shape[0]))


def hardened_logits(xp: Namespace, weights: Weights, coarse: Tensor) -> Tensor:
    """CTC logits [..., steps, CLASSES] for `levels.coarse_energy` [..., steps, COARSE_BANDS]."""
    # Speech that begins at the very first step would look like a forgery, which fills its clip.
    features = _features(xp, coarse)
    *batch, _, width = features.shape
    features = xp.concatenate([xp.zeros((*batch, _LEAD_IN_STEPS, width), "float32"), features], axis=-2)
    x = xp.matmul(features, weights["in"]) + weights["in_bias"]
    for block in range(weights["taps"].shape[0]):
        mixed = _normalised(xp, _along_time(xp, x, weights["taps"][block]))
        hidden = xp.maximum(xp.matmul(mixed, weights["up"][block]) + weights["up_bias"][block], 0.0)
        x = x + xp.matmul(hidden, weights["down"][block])
    return xp.matmul(_normalised(xp, x[..., _LEAD_IN_STEPS:, :]), weights["out"]) + weights["out_bias"]


def disbelief(nats: Tensor, characters: Tensor) -> Tensor:
    """What the veto reads: the cost of a claim's likeliest alignment, for each of its characters.

    A few are added to the count, or one odd sound beside a single word would be enough to refuse it.
    """
    return nats / (characters + _SPARE_CHARACTERS)
