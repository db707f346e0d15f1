"""Mozilla's network as plain arrays, and reading it out of a model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc import ALPHABET
from earwitness.recognisers.mozilla.features import FrontEnd
from earwitness.recognisers.mozilla.graph import Graph, Op, Type
from earwitness.recognisers.mozilla.model_file import (
    OUTPUTS,
    Layout,
    ModelFileError,
    damage_reported,
    read_model,
)

RELEASED_WIDTH = 2048
RELEASED_RELU_CAP = 20.0
RELEASED_LAYOUT = Layout(FrontEnd(), tuple(character.encode() for character in ALPHABET))
LSTM = 3  # its place among the layers

_ARITHMETIC = {Op.FULLY_CONNECTED, Op.RELU, Op.MINIMUM, Op.LOGISTIC, Op.TANH, Op.MUL, Op.ADD, Op.SOFTMAX}
_PLUMBING = {
    Op.CONCATENATION, Op.DEQUANTIZE, Op.EXPAND_DIMS, Op.PACK, Op.RESHAPE, Op.SLICE, Op.SPLIT, Op.SPLIT_V,
    Op.SQUEEZE, Op.STRIDED_SLICE, Op.TRANSPOSE, Op.UNPACK,
}  # fmt: skip


class Affine(NamedTuple):
    """One layer's weights."""

    kernel: Floats  # [inputs, outputs]
    bias: Floats  # [outputs]


@dataclass(frozen=True)
class Weights:
    """Three dense layers, the LSTM, a dense layer and the output layer.

    The LSTM's kernel takes its input and then h, and gives the input, candidate, forget and output gates.
    """

    layout: Layout
    layers: tuple[Affine, ...]
    relu_cap: float = RELEASED_RELU_CAP

    @property
    def widths(self) -> list[int]:
        """How many numbers each of the five hidden layers passes on."""
        return [len(layer.bias) // (4 if at == LSTM else 1) for at, layer in enumerate(self.layers[:-1])]


def kernel_shapes(layout: Layout, widths: list[int]) -> list[tuple[int, int]]:
    """The shape of each layer's kernel."""
    inputs, outputs = [layout.front_end.window_features, *widths], [*widths, len(layout.alphabet) + 1]
    inputs[LSTM] += widths[LSTM]
    outputs[LSTM] *= 4
    return list(zip(inputs, outputs, strict=True))


def random_weights(width: int = RELEASED_WIDTH, layout: Layout = RELEASED_LAYOUT, seed: int = 0) -> Weights:
    """An untrained network, by default as large as the released one."""
    rng = np.random.default_rng(seed)

    def draw(inputs: int, outputs: int) -> Affine:
        values = rng.random((outputs, inputs + 1), np.float32) - np.float32(0.5)
        values *= np.sqrt(24 / inputs)
        return Affine(values[:, 1:].T, values[:, 0])

    return Weights(layout, tuple(draw(*shape) for shape in kernel_shapes(layout, [width] * 5)))


def constant(graph: Graph, tensor: int) -> Floats | None:
    """A tensor's real values if the file fixes them, whether as floats or with one scale or one a row."""
    if tensor in graph.makers and graph.kind(graph.makers[tensor]) == Op.DEQUANTIZE:
        tensor = graph.makers[tensor].inputs[0]
    if tensor < 0 or graph.stored(tensor) is None:
        return None
    values: Floats = graph.numbers(tensor).astype(np.float32).reshape(graph.shape(tensor))
    if graph.tensors[tensor].type in (Type.INT8, Type.UINT8):
        scheme = graph.tensors[tensor].quantization
        column = (-1,) + (1,) * (values.ndim - 1)
        values -= np.reshape(0 if scheme.zeroPoint is None else scheme.zeroPoint, column)
        values *= np.reshape(scheme.scale, column)
    return values


def _constant_operands(graph: Graph, operator: Any) -> list[Floats]:
    return [values for at in operator.inputs if (values := constant(graph, at)) is not None]


def _affine(graph: Graph, product: Any, sums: list[Any]) -> Affine:
    """A FULLY_CONNECTED operator's weights. Some converters leave its bias in one of the ADDs after it."""
    kernel, *biases = _constant_operands(graph, product)
    for operator in sums:
        if product.outputs[0] in operator.inputs:
            biases += _constant_operands(graph, operator)
    return Affine(kernel.T, sum((bias.ravel() for bias in biases), np.zeros(len(kernel), np.float32)))


def read_weights(path: Path) -> Weights:
    """The network in a model file. Layers are told by their order, as converters rename their tensors."""

    def other_network(difference: str) -> ModelFileError:
        return ModelFileError(f"{path}: can be run but not imported, as its network has {difference}")

    graph, layout = read_model(path)
    with damage_reported(path):
        operators: dict[int, list[Any]] = {kind: [] for kind in _ARITHMETIC | _PLUMBING}
        for operator in graph.leading_to(graph.names[name] for name in OUTPUTS):
            if (kind := graph.kind(operator)) not in operators:
                name = next(name for name, code in vars(Op).items() if code == kind)
                raise other_network(f"a {name} op, which the mozilla preset lacks")
            operators[kind].append(operator)
        products, sums = operators[Op.FULLY_CONNECTED], operators[Op.ADD]
        if len(products) != 5 + layout.steps_per_call:
            raise other_network("other layers than five dense ones and an LSTM with one kernel")
        made = {int(product.outputs[0]) for product in products}
        if any(c.any() for op in sums if made.isdisjoint(op.inputs) for c in _constant_operands(graph, op)):
            raise other_network("a forget bias or another constant outside its layers")
        caps = {float(c.max()) for op in operators[Op.MINIMUM] for c in _constant_operands(graph, op)}
        if len(caps) != 1:
            raise other_network("no single value at which its ReLUs are clipped")
        layers = tuple(_affine(graph, product, sums) for product in products[: LSTM + 1] + products[-2:])
        weights = Weights(layout, layers, caps.pop())
        if [layer.kernel.shape for layer in layers] != kernel_shapes(layout, weights.widths):
            raise other_network("layers whose sizes don't follow on from each other")
    return weights
