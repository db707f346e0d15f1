"""Putting the published weights into the shipped graphs, matrices in 8 bits."""

from collections.abc import Mapping

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.recognisers.mozilla.graph import pack


def quantised(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """A matrix as whole numbers, and a scale for each row."""
    scales = np.maximum(np.maximum(matrix.max(1), -matrix.min(1)), np.float32(1e-12)) / np.float32(127)
    whole = np.empty(matrix.shape, np.int8)
    for row, scale, out in zip(matrix, scales, whole, strict=True):  # by rows, as boards have little memory
        out[:] = np.rint(row / scale)
    return whole, scales


def filled(graph: bytes, weights: Mapping[str, Floats], *, int8: bool = True) -> bytes:
    """The model that a weightless graph stands for."""
    model = schema.ModelT.InitFromPackedBuf(graph, 0)
    for tensor in model.subgraphs[0].tensors:
        if (array := weights.get(tensor.name.decode())) is None:
            continue
        if int8 and array.ndim == 2:
            array, scales = quantised(array)
            tensor.type, tensor.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, np.zeros(len(scales), np.int64)
            # Matrices are read only while loading, so they go apart from what stays in memory.
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
        model.buffers[tensor.buffer].data = array.reshape(-1).view(np.uint8)
    return pack(model)
