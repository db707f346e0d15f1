"""A loss made of several demands, each of which pulls on the audio as hard as it is unmet.

Deep Speech's and Whisper's gradients are orders of magnitude steeper than the hardened listener's, so in a
plain sum they would drown the one demand that needs most of the budget.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from keras import ops

from earwitness.arrays import Tensor
from earwitness_training import backend
from earwitness_training.attacks.losses import Attempt

# What to lower, and how hard to pull on it, each [clips].
Demand = Callable[[Attempt], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Meets:
    """Its gradient is the sum of the demands' directions, each times its pull. Its value means nothing."""

    demands: Sequence[Demand]

    def __call__(self, attempt: Attempt) -> Tensor:
        def direction(demand: Demand) -> Tensor:
            def total(audio: Tensor) -> tuple[Tensor, Tensor]:
                cost, pull = demand(attempt._replace(audio=audio))
                return ops.sum(cost), pull

            slope, pull = backend.gradient(total, ops.stop_gradient(attempt.audio))
            slope = ops.where(ops.isfinite(slope), slope, 0.0)
            return slope * pull[:, None] / (ops.norm(slope, axis=1, keepdims=True) + 1e-20)

        return ops.sum(ops.stop_gradient(sum(map(direction, self.demands))) * attempt.audio, axis=1)


def growing(attempt: Attempt, unmet: Tensor, most: float) -> Tensor:
    """A pull that is weak at first, so that the hardest demand shapes the perturbation."""
    return ops.clip(unmet, 0, most) * ops.minimum(0.1 + 2 * attempt.progress, 1.0)
