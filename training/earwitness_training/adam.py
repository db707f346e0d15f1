"""Adam as a pure function, for loops that differentiate with respect to plain tensors."""

from typing import NamedTuple

from keras import ops

from earwitness.arrays import Tensor

_MOMENTUM_DECAY = 0.9
_VARIANCE_DECAY = 0.99


class Adam(NamedTuple):
    """A variable and its running moments. These start at zero uncorrected, so early steps are bolder."""

    variable: Tensor
    momentum: Tensor
    variance: Tensor

    @classmethod
    def at(cls, start: Tensor) -> "Adam":
        """Begin from a value."""
        return cls(ops.convert_to_tensor(start), ops.zeros_like(start), ops.zeros_like(start))

    def descend(self, slope: Tensor, rate: Tensor) -> "Adam":
        """One update. Parts of the slope that aren't numbers count as zero."""
        slope = ops.where(ops.isfinite(slope), slope, 0.0)
        momentum = _MOMENTUM_DECAY * self.momentum + (1 - _MOMENTUM_DECAY) * slope
        variance = _VARIANCE_DECAY * self.variance + (1 - _VARIANCE_DECAY) * ops.square(slope)
        return Adam(self.variable - rate * momentum / (ops.sqrt(variance) + 1e-12), momentum, variance)
