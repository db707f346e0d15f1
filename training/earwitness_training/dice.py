"""Random draws inside a compiled step."""

from keras import ops

from earwitness.arrays import Tensor
from earwitness_training.backend import standard_normal

_DRAWS_PER_STEP = 64


class Dice:
    """Stateless draws that differ from each other and from those of any other step."""

    def __init__(self, step: Tensor) -> None:
        self._step = step
        self._draws = 0

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        """Standard normal values."""
        self._draws += 1
        return standard_normal(shape, self._step * _DRAWS_PER_STEP + self._draws)

    def uniform(self, shape: tuple[int, ...], low: float, high: float) -> Tensor:
        """Values spread evenly over a range."""
        return low + (high - low) * (1 + ops.erf(self.normal(shape) / 2**0.5)) / 2
