"""Writing a model file with the operators, versions and names of Mozilla's own exports.

Today's converter can't: it folds the metadata into bare constants and picks operator versions and
quantisation that Mozilla's client crashes on.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from earwitness.recognisers.mozilla.alphabet import pack_alphabet
from earwitness.recognisers.mozilla.features import FrontEnd
from earwitness.recognisers.mozilla.graph import Op, Type, pack
from earwitness.recognisers.mozilla.model_file import Layout
from earwitness_training.recognisers.mozilla.weights import LSTM, Affine, Weights

_GRAPH_VERSION = 6
_TYPES = {"float32": Type.FLOAT32, "int32": Type.INT32, "int8": Type.INT8}

Shape = Sequence[int]


class _Writer:
    """Collects tensors and operators. Each method returns the index of the tensor that it adds."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.main = schema.SubGraphT(tensors=[], operators=[])
        self.buffers = [schema.BufferT()]
        self.codes: list[tuple[int, int, str | None]] = []

    def tensor(self, shape: Shape, name: str = "", kind: int = Type.FLOAT32, data: bytes = b"") -> int:
        self.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8) if data else None))
        at = len(self.main.tensors)
        self.main.tensors.append(
            schema.TensorT(shape=list(shape), type=kind, buffer=len(self.buffers) - 1, name=name or f"t{at}")
        )
        return at

    def constant(self, values: NDArray[Any]) -> int:
        return self.tensor(values.shape, kind=_TYPES[values.dtype.name], data=values.tobytes())

    def integers(self, values: int | Shape) -> int:
        return self.constant(np.array(values, np.int32))

    def operator(self, kind: int, inputs: list[int], outputs: list[int], options: Any = None) -> None:
        custom, attributes = options if kind == Op.CUSTOM else (None, None)
        code = (kind, 3 if kind == Op.FULLY_CONNECTED and self.int8 else 1, custom)
        if code not in self.codes:
            self.codes.append(code)
        operator = schema.OperatorT(opcodeIndex=self.codes.index(code), inputs=inputs, outputs=outputs)
        if custom:
            operator.customOptions = list(flexbuffers.Dumps(attributes))
        elif options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.main.operators.append(operator)

    def apply(self, kind: int, *inputs: int, shape: Shape = (), options: Any = None, name: str = "") -> int:
        """Add an operator with one output, which by default is like its first input."""
        first = self.main.tensors[inputs[0]]
        output = self.tensor(shape or first.shape, name, first.type)
        self.operator(kind, list(inputs), [output], options)
        return output

    def reshape(self, x: int, shape: Shape, name: str = "") -> int:
        options = schema.ReshapeOptionsT(newShape=list(shape))
        return self.apply(Op.RESHAPE, x, self.integers(shape), shape=shape, options=options, name=name)

    def split(self, x: int, axis: int, pieces: int) -> list[int]:
        shape = list(self.main.tensors[x].shape)
        shape[axis] //= pieces
        outputs = [self.tensor(shape) for _ in range(pieces)]
        self.operator(Op.SPLIT, [self.integers(axis), x], outputs, schema.SplitOptionsT(numSplits=pieces))
        return outputs

    def join(self, parts: list[int], axis: int) -> int:
        shapes = [self.main.tensors[part].shape for part in parts]
        shape = list(shapes[0])
        shape[axis] = sum(other[axis] for other in shapes)
        return self.apply(Op.CONCATENATION, *parts, shape=shape, options=schema.ConcatenationOptionsT(axis))

    def layer(self, layer: Affine) -> tuple[int, int]:
        """A layer's kernel and bias. An int8 kernel has one symmetric scale, as the clients need."""
        kernel, bias = np.asarray(layer.kernel.T, np.float32), self.constant(layer.bias.astype(np.float32))
        if not self.int8:
            return self.constant(kernel), bias
        scale = float(max(kernel.max(), -kernel.min())) / 127 or 1.0
        levels = kernel / scale
        at = self.constant(np.rint(levels, out=levels).astype(np.int8))
        self.main.tensors[at].quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        return at, bias

    def dense(self, x: int, layer: tuple[int, int], rows: int, relu_cap: float | None = None) -> int:
        activation = schema.ActivationFunctionType.RELU if relu_cap else schema.ActivationFunctionType.NONE
        options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation)
        shape = (rows, *self.main.tensors[layer[1]].shape)
        x = self.apply(Op.FULLY_CONNECTED, x, *layer, shape=shape, options=options)
        return self.apply(Op.MINIMUM, x, self.constant(np.array(relu_cap, np.float32))) if relu_cap else x

    def finish(self, inputs: list[int], outputs: list[int]) -> bytes:
        self.main.inputs, self.main.outputs = inputs, outputs
        codes = [
            schema.OperatorCodeT(
                deprecatedBuiltinCode=kind, builtinCode=kind, version=version, customCode=custom
            )
            for kind, version, custom in self.codes
        ]
        return pack(schema.ModelT(3, codes, [self.main], "Exported by Earwitness", self.buffers))


def _features(writer: _Writer, front: FrontEnd, samples: int) -> int:
    """The ops that Mozilla's client runs on each frame."""
    spectrogram = {"window_size": front.frame_samples, "stride": front.hop_samples, "magnitude_squared": True}
    mfcc = {
        "lower_frequency_limit": float(front.low_hz),
        "upper_frequency_limit": float(front.high_hz),
        "filterbank_channel_count": front.bands,
        "dct_coefficient_count": front.coefficients,
    }
    x = writer.reshape(samples, (front.frame_samples, 1))
    x = writer.apply(Op.CUSTOM, x, shape=(1, 1, front.bins), options=("AudioSpectrogram", spectrogram))
    rate = writer.integers(front.rate)
    x = writer.apply(Op.CUSTOM, x, rate, shape=(1, 1, front.coefficients), options=("Mfcc", mfcc))
    return writer.reshape(x, (1, front.coefficients), "mfccs")


def _lstm_step(writer: _Writer, layer: tuple[int, int], x: int, cell: int, hidden: int) -> tuple[int, int]:
    def gated(gate: int, values: int) -> int:
        return writer.apply(Op.MUL, writer.apply(Op.LOGISTIC, gate), values, options=schema.MulOptionsT())

    admit, candidate, keep, emit = writer.split(writer.dense(writer.join([x, hidden], 1), layer, 1), 1, 4)
    kept, admitted = gated(keep, cell), gated(admit, writer.apply(Op.TANH, candidate))
    cell = writer.apply(Op.ADD, kept, admitted, options=schema.AddOptionsT())
    return cell, gated(emit, writer.apply(Op.TANH, cell))


def _network(writer: _Writer, weights: Weights, x: int, cell: int, hidden: int) -> list[int]:
    """The probabilities and the new state."""
    steps, layers = weights.layout.steps_per_call, [writer.layer(layer) for layer in weights.layers]
    for layer in layers[:LSTM]:
        x = writer.dense(x, layer, steps, weights.relu_cap)
    outputs = []
    for at in range(steps):
        width = weights.widths[LSTM - 1]
        bounds = map(writer.integers, [(at, 0), (at + 1, width), (1, 1)])
        row = writer.apply(
            Op.STRIDED_SLICE, x, *bounds, shape=(1, width), options=schema.StridedSliceOptionsT()
        )
        cell, hidden = _lstm_step(writer, layers[LSTM], row, cell, hidden)
        outputs.append(hidden)
    writer.main.tensors[cell].name, writer.main.tensors[hidden].name = "new_state_c", "new_state_h"
    x = writer.dense(writer.join(outputs, 0), layers[-2], steps, weights.relu_cap)
    x = writer.dense(x, layers[-1], steps)
    return [
        writer.apply(Op.SOFTMAX, x, options=schema.SoftmaxOptionsT(beta=1.0), name="logits"),
        cell,
        hidden,
    ]


def _metadata(writer: _Writer, layout: Layout) -> list[int]:
    """The client runs the operator behind each of these outputs, so each constant goes through a RESHAPE."""
    front, alphabet = layout.front_end, pack_alphabet(layout.alphabet)
    if front.frame_samples * 1000 % front.rate or front.hop_samples * 1000 % front.rate:
        raise ValueError("Mozilla's format needs frames and hops of whole milliseconds")
    numbers = {
        "version": _GRAPH_VERSION,
        "sample_rate": front.rate,
        "feature_win_len": front.frame_samples * 1000 // front.rate,
        "feature_win_step": front.hop_samples * 1000 // front.rate,
        "beam_width": layout.beam_width,
    }
    constants = {name: writer.integers([value]) for name, value in numbers.items()}
    one_string = struct.pack("<3i", 1, 12, 12 + len(alphabet)) + alphabet  # the count, its start and its end
    constants["alphabet"] = writer.tensor([1], kind=Type.STRING, data=one_string)
    return [writer.reshape(constant, [1], f"metadata_{name}") for name, constant in constants.items()]


def export_weights(weights: Weights, int8: bool = True) -> bytes:
    """A file that Mozilla's and Coqui's clients load, and `MozillaRecogniser` too."""
    writer, layout, front = _Writer(int8), weights.layout, weights.layout.front_end
    windows = writer.tensor((1, layout.steps_per_call, front.window_frames, front.coefficients), "input_node")
    cell, hidden = (writer.tensor((1, weights.widths[LSTM]), f"previous_state_{part}") for part in "ch")
    samples = writer.tensor([front.frame_samples], "input_samples")
    mfccs = _features(writer, front, samples)
    outputs = [*_network(writer, weights, windows, cell, hidden), mfccs, *_metadata(writer, layout)]
    return writer.finish([windows, cell, hidden, samples], outputs)
