"""A loss made of several demands, each of which pulls on the audio as hard as it is unmet.

Deep Speech's and Whisper's gradients are orders of magnitude steeper than the hardened listener's, so in a
plain sum they would drown the one demand that needs most of the budget.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from keras import ops

from earwitness.arrays import Tensor
from earwitness_training import backend
from earwitness_training.attacks.losses import Attempt


class Demand(NamedTuple):
    """`measure` takes one attempt for each path by which it reads the audio. It returns what to lower, and
    then how hard to pull along each path, all [clips]. Paths share one pass, and none drowns another.
    """

    measure: Callable[..., tuple[Tensor, ...]]
    paths: int = 1

    def direction(self, attempt: Attempt) -> Tensor:
        """[clips, samples]: the sum of each path's slope, as long as its pull."""

        def total(copies: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            cost, *pulls = self.measure(*(attempt._replace(audio=audio) for audio in copies))
            return ops.sum(cost), pulls

        slopes, pulls = backend.gradient(total, [ops.stop_gradient(attempt.audio) for _ in range(self.paths)])
        finite = (ops.where(ops.isfinite(slope), slope, 0.0) for slope in slopes)
        return sum(
            slope * pull[:, None] / (ops.norm(slope, axis=1, keepdims=True) + 1e-20)
            for slope, pull in zip(finite, pulls, strict=True)
        )


@dataclass(frozen=True)
class Meets:
    """Its gradient is the sum of the demands' directions. Its value means nothing."""

    demands: Sequence[Demand]

    def __call__(self, attempt: Attempt) -> Tensor:
        direction = sum(demand.direction(attempt) for demand in self.demands)
        return ops.sum(ops.stop_gradient(direction) * attempt.audio, axis=1)


def growing(attempt: Attempt, unmet: Tensor, most: float) -> Tensor:
    """A pull that is weak at first, so that the hardest demand shapes the perturbation."""
    return ops.clip(unmet, 0, most) * ops.minimum(0.1 + 2 * attempt.progress, 1.0)
