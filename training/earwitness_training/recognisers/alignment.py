"""What a text costs under CTC, with gradients: by its likeliest alignment, by all of them, or in between."""

from typing import NamedTuple

import numpy as np
from keras import ops

from earwitness.arrays import Tensor
from earwitness.ctc import BLANK, CLASSES
from earwitness_training import backend

_NEVER = -1e4  # a log probability; infinity has no gradient
SILENCE = np.where(np.arange(CLASSES) == BLANK, 0, _NEVER).astype(np.float32)  # a step that costs nothing


class Texts(NamedTuple):
    """One text for each clip."""

    labels: Tensor  # [clips, characters], padded with anything
    counts: Tensor  # [clips], of characters
    steps: Tensor  # [clips], of the audio


def inside(texts: Texts, width: int) -> Tensor:
    """[clips, width, 1]: one at each step of a clip, and zero in the padding after it."""
    return ops.cast(ops.arange(width, dtype="int32") < texts.steps[:, None], "float32")[..., None]


def _later(values: Tensor, states: int, fill: float) -> Tensor:
    return ops.pad(values[:, :-states], ((0, 0), (states, 0)), constant_values=fill)


def text_nats(log_probs: Tensor, texts: Texts, sharpness: float | None = None) -> Tensor:
    """[clips] for log probabilities [clips, steps, CLASSES].

    By default it is the likeliest alignment, as on the device, whose labels are minus the gradient. A
    sharpness of 1 sums over all alignments, which is CTC's loss.
    """
    clips, width, _ = log_probs.shape
    pairs = ops.stack([texts.labels, ops.full_like(texts.labels, BLANK)], axis=-1)
    lattice = ops.pad(ops.reshape(pairs, (clips, -1)), ((0, 0), (1, 0)), constant_values=BLANK)
    skip = ops.where(lattice != _later(lattice, 2, BLANK), 0.0, _NEVER)
    heard = ops.where(inside(texts, width) > 0, log_probs * (sharpness or 1), SILENCE)
    emissions = ops.einsum("ctk,csk->tcs", heard, ops.one_hot(lattice, CLASSES))

    def either(*ways: Tensor) -> Tensor:
        best = ways[0]
        for way in ways[1:]:
            best = ops.where(way > best, way, best)
        if sharpness is None:
            return best
        best = ops.stop_gradient(best)
        return best + ops.log(sum(ops.exp(way - best) for way in ways))

    def step(reached: Tensor, emitted: Tensor) -> Tensor:
        return either(reached, _later(reached, 1, _NEVER), _later(reached, 2, _NEVER) + skip) + emitted

    start = _NEVER * (1 - ops.one_hot(0 * texts.counts, lattice.shape[1]))
    reached = backend.scan(step, start, emissions)[-1]
    ends = (ops.take_along_axis(reached, 2 * texts.counts[:, None] - back, 1)[:, 0] for back in (0, 1))
    return -either(*ends) / (sharpness or 1)
