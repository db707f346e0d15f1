"""Putting the published weights into the shipped graphs, and rounding matrices to few bits."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.recognisers.mozilla.graph import pack

_TYPES = {8: schema.TensorType.INT8, 4: schema.TensorType.INT4}
_STEPS_TO_THE_LARGEST = {8: 127, 4: 8.5}  # with so few steps, it pays to clip a row's largest values


class Quantised(NamedTuple):
    """A matrix as whole numbers, and a scale for each row."""

    rows: NDArray[np.int8]  # with 4 bits, each byte holds two numbers, the first in its low half
    scales: Floats
    bits: int


def quantised(rows: Iterable[Floats], bits: int = 8) -> Quantised:
    """A matrix in 8 or 4 bits. It is taken row by row, as boards have little memory."""
    content, scales = bytearray(), []
    for row in rows:
        scales.append(max(np.abs(row).max(), 1e-12) / _STEPS_TO_THE_LARGEST[bits])
        whole = np.rint(row / scales[-1]).astype(np.int8)
        if bits == 4:
            whole = whole.clip(-8, 7)
            whole = whole[::2] & 15 | whole[1::2] << 4
        content += whole.data
    return Quantised(np.frombuffer(content, np.int8), np.array(scales, np.float32), bits)


def filled(graph: bytes, weights: Mapping[str, Floats | Quantised]) -> bytes:
    """The model that a weightless graph stands for."""
    model = schema.ModelT.InitFromPackedBuf(graph, 0)
    for tensor in model.subgraphs[0].tensors:
        if (weight := weights.get(tensor.name.decode())) is None:
            continue
        if isinstance(weight, Quantised):
            scales = weight.scales
            tensor.type, tensor.quantization = _TYPES[weight.bits], schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, np.zeros(len(scales), np.int64)
            # Matrices are read only while loading, so they go apart from what stays in memory.
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
        array = weight.rows if isinstance(weight, Quantised) else weight
        model.buffers[tensor.buffer].data = array.reshape(-1).view(np.uint8)
    return pack(model)
