"""Putting the published weights into the shipped graphs, matrices in 8 bits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.recognisers.mozilla.graph import pack


class Quantised(NamedTuple):
    """A matrix as whole numbers, and a scale for each row."""

    rows: NDArray[np.int8]
    scales: Floats


def quantised(matrix: Floats, less: Floats | float = 0.0) -> Quantised:
    """The matrix in 8 bits, with `less` taken from each row. Row by row, as boards have little memory."""
    rows, scales = np.empty(matrix.shape, np.int8), np.empty(len(matrix), np.float32)
    for at, row in enumerate(matrix):
        scales[at] = max(np.abs(row - less).max(), 1e-12) / 127
        rows[at] = np.rint((row - less) / scales[at])
    return Quantised(rows, scales)


def filled(graph: bytes, weights: Mapping[str, Floats | Quantised]) -> bytes:
    """The model that a weightless graph stands for."""
    model = schema.ModelT.InitFromPackedBuf(graph, 0)
    for tensor in model.subgraphs[0].tensors:
        if (weight := weights.get(tensor.name.decode())) is None:
            continue
        if isinstance(weight, Quantised):
            scales = weight.scales
            tensor.type, tensor.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, np.zeros(len(scales), np.int64)
            # Matrices are read only while loading, so they go apart from what stays in memory.
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
        array = weight.rows if isinstance(weight, Quantised) else weight
        model.buffers[tensor.buffer].data = array.reshape(-1).view(np.uint8)
    return pack(model)
