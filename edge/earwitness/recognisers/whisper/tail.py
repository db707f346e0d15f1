"""The constant tail that stands in for the silence after an utterance.

Whisper was trained on 30 s at a time. Given only the utterance, its encoder mishears and its decoder loops.
So every layer of both also attends to the keys and values that 30 s of silence leave at some of the later
steps, each of which counts for its neighbours too.
"""

import numpy as np

from earwitness.arrays import Floats, Tensor
from earwitness.recognisers.whisper.shapes import BANDS, MOST_STEPS

_STRIDE = 24
TAIL_STEPS = np.arange(_STRIDE // 2, MOST_STEPS, _STRIDE)

_SILENCE = -0.6  # what padding becomes in `log_mel`, beside speech


def silence() -> Floats:
    """The input [1, 2 * MOST_STEPS, BANDS] that the tail is taken from."""
    return np.full((1, 2 * MOST_STEPS, BANDS), _SILENCE, np.float32)


def tail_after(steps: int, tail: Tensor) -> tuple[Tensor, Floats]:
    """The part of a tail [..., TAIL_STEPS, HEAD_WIDTH] that follows an utterance of that many steps.

    With it comes what attention adds to its scores for the utterance's steps and that part's.
    """
    first = min(int(np.searchsorted(TAIL_STEPS, steps)), len(TAIL_STEPS) - 1)
    bias = np.repeat(np.array([0, np.log(_STRIDE)], np.float32), [steps, len(TAIL_STEPS) - first])
    return tail[..., first:, :], bias
