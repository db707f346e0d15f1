"""Muon for the large matrices and AdamW for the rest, as a pure function of one flat vector of weights.

One vector makes one all-reduce, one small compilation and a state that is simple to save.
"""

import collections
import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.ctc import CLASSES

State = dict[str, Tensor]

_MAX_GRADIENT_NORM = 1.5
_MUON_MOMENTUM, _MUON_DECAY = 0.95, 0.08
_ADAM_MOMENTUM, _ADAM_MEMORY, _ADAM_DECAY = 0.9, 0.98, 0.01
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's quintic
_FIRST_LOSS_SCALE = 1024.0
_SCALE_DOUBLES_IN_STEPS = 1000


def orthogonalised(matrices: Tensor, dtype: str) -> Tensor:
    """[count, rows, columns] with their singular values brought close to 1, working in `dtype`."""
    if matrices.shape[1] > matrices.shape[2]:
        return ops.swapaxes(orthogonalised(ops.swapaxes(matrices, 1, 2), dtype), 1, 2)
    norms = ops.sqrt(ops.sum(ops.square(matrices), axis=(1, 2), keepdims=True))
    x = ops.cast(matrices / (norms + 1e-12), dtype)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(5):
        gram = ops.matmul(x, ops.swapaxes(x, 1, 2))
        x = linear * x + ops.matmul(cubic * gram + quintic * ops.matmul(gram, gram), x)
    return ops.cast(x, "float32")


class Optimiser:
    """Lays variables out in a vector, matrices of one shape side by side, and updates that vector."""

    def __init__(self, variables: Sequence[keras.Variable], dtype: str) -> None:
        shapes = [tuple(variable.shape) for variable in variables]
        self._stacks = collections.Counter(s for s in shapes if len(s) == 2 and min(s) > CLASSES)
        rank = {shape: at for at, shape in enumerate(self._stacks)}
        self.variables = sorted(variables, key=lambda variable: rank.get(tuple(variable.shape), len(rank)))
        self._dtype = dtype

    def start(self) -> dict[str, Floats]:
        """The state before the first update, from the variables' present values."""
        weights = np.concatenate([variable.numpy().ravel() for variable in self.variables])
        in_matrices = sum(count * math.prod(shape) for shape, count in self._stacks.items())
        return {
            "weights": weights,
            "average": weights,
            "matrix_momentum": np.zeros(in_matrices, np.float32),
            "momentum": np.zeros(len(weights) - in_matrices, np.float32),
            "variance": np.zeros(len(weights) - in_matrices, np.float32),
            "updates": np.zeros((), np.float32),
            "loss_scale": np.array(_FIRST_LOSS_SCALE, np.float32),
        }

    def unpack(self, vector: Tensor) -> list[tuple[keras.Variable, Tensor]]:
        """Each variable with its part of a vector."""
        ends = np.cumsum([math.prod(variable.shape) for variable in self.variables])
        parts = zip(self.variables, ops.split(vector, ends[:-1].tolist()), strict=True)
        return [(variable, ops.reshape(part, variable.shape)) for variable, part in parts]

    def _muon(self, direction: Tensor) -> list[Tensor]:
        steps, start = [], 0
        for shape, count in self._stacks.items():
            end = start + count * math.prod(shape)
            stack = orthogonalised(ops.reshape(direction[start:end], (count, *shape)), self._dtype)
            # Scaled to the size of a typical Adam step, so that one learning rate serves both.
            steps.append(ops.reshape(stack, [-1]) * 0.2 * math.sqrt(max(shape)))
            start = end
        return steps

    def update(self, state: State, scaled_gradient: Tensor, rate: Tensor) -> State:
        """One step. A gradient that overflowed changes nothing but the loss scale, which halves."""
        gradient = scaled_gradient / state["loss_scale"]
        norm = ops.sqrt(ops.sum(ops.square(gradient)))
        gradient = gradient * _MAX_GRADIENT_NORM / ops.maximum(norm, _MAX_GRADIENT_NORM)
        cut, updates = state["matrix_momentum"].shape[0], state["updates"] + 1
        of_matrices, of_rest = gradient[:cut], gradient[cut:]
        matrix_momentum = _blend(of_matrices, state["matrix_momentum"], _MUON_MOMENTUM)
        momentum = _blend(of_rest, state["momentum"], _ADAM_MOMENTUM)
        variance = _blend(ops.square(of_rest), state["variance"], _ADAM_MEMORY)
        spread = ops.sqrt(variance / (1 - _ADAM_MEMORY**updates)) + 1e-8
        adam = momentum / (1 - _ADAM_MOMENTUM**updates) / spread
        muon = self._muon(_blend(of_matrices, matrix_momentum, _MUON_MOMENTUM))
        decay = ops.concatenate([_MUON_DECAY * state["weights"][:cut], _ADAM_DECAY * state["weights"][cut:]])
        weights = state["weights"] - rate * (ops.concatenate([*muon, adam]) + decay)
        after = {
            "weights": weights,
            "average": _blend(state["average"], weights, ops.maximum(0.002, 10 / (updates + 9))),
            "matrix_momentum": matrix_momentum,
            "momentum": momentum,
            "variance": variance,
            "updates": updates,
            "loss_scale": ops.minimum(state["loss_scale"] * 2 ** (1 / _SCALE_DOUBLES_IN_STEPS), 2.0**15),
        }
        skipped = state | {"loss_scale": state["loss_scale"] / 2}
        return {name: ops.where(ops.isfinite(norm), after[name], skipped[name]) for name in after}


def _blend(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return start + share * (end - start)
