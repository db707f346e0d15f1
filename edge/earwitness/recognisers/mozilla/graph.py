"""A TFLite flatbuffer as a graph: finding tensors and constants, and writing a part of it out."""

import copy
import mmap
import struct
from collections.abc import Iterable, Mapping
from typing import IO, Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import NDArray

IDENTIFIER = b"TFL3"
Op = schema.BuiltinOperator
Type = schema.TensorType

_DTYPES = {
    Type.FLOAT32: "<f4",
    Type.FLOAT16: "<f2",
    Type.INT32: "<i4",
    Type.INT64: "<i8",
    Type.INT8: "i1",
    Type.UINT8: "u1",
}
_VALUE_KEEPING = {Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS, Op.CAST}
_GRAPH_ROOM = 1 << 26  # a hole in the written file, before the weights; graphs take under a thousandth of it
_ALIGNMENT = 64


def pack(model: Any) -> bytes:
    """The file of a `schema.ModelT`."""
    builder = flatbuffers.Builder(sum(len(b.data) for b in model.buffers if b.data is not None) + (1 << 18))
    builder.Finish(model.Pack(builder), IDENTIFIER)
    return bytes(builder.Output())


class Graph:
    """A model's main subgraph. Tensors go by index, and constants stay views of `content`."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(content, 0)
        for buffer in self._model.buffers:
            if buffer.offset > 1:
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
        main = self._model.subgraphs[0]
        self.tensors: list[Any] = main.tensors
        self.operators: list[Any] = main.operators or []
        self.names: dict[str, int] = {
            (self.tensors[at].name or b"").decode(errors="replace"): int(at)
            for at in (*main.inputs, *main.outputs)
        }
        for signature in (self._model.signatureDefs or [])[:1]:
            self.names |= {end.name.decode(): end.tensorIndex for end in signature.inputs + signature.outputs}
        self.makers: dict[int, Any] = {int(at): op for op in self.operators for at in op.outputs}

    def kind(self, operator: Any) -> int:
        """An operator's `Op`. Old files have it in another field than new ones."""
        code = self._model.operatorCodes[operator.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def shape(self, tensor: int) -> tuple[int, ...]:
        """Empty for a scalar, and where the file leaves the shape open."""
        shape = self.tensors[tensor].shape
        return () if shape is None else tuple(shape.tolist())

    def custom_options(self, name: str) -> dict[str, Any]:
        """The attributes of the first custom operator of that name, or none."""
        for operator in self.operators:
            if self._model.operatorCodes[operator.opcodeIndex].customCode == name.encode():
                return dict(flexbuffers.Loads(operator.customOptions.tobytes()))
        return {}

    def stored(self, tensor: int) -> NDArray[np.uint8] | None:
        """The bytes that the file holds for a tensor, or None if it is computed."""
        data = self._model.buffers[self.tensors[tensor].buffer].data
        return data if data is not None and len(data) else None

    def _source(self, tensor: int) -> tuple[int, NDArray[np.uint8]]:
        """The stored tensor that this one is a copy of, and its bytes."""
        for _ in self.tensors:  # bounded, as a damaged file could have a cycle
            if (data := self.stored(tensor)) is not None:
                return tensor, data
            if tensor not in self.makers or self.kind(self.makers[tensor]) not in _VALUE_KEEPING:
                break
            tensor = int(self.makers[tensor].inputs[0])
        raise ValueError(f"its tensor {self.tensors[tensor].name.decode()} is not a constant")

    def numbers(self, tensor: int) -> NDArray[Any]:
        """A constant's values as stored, in one dimension."""
        source, data = self._source(tensor)
        return data.view(_DTYPES[self.tensors[source].type])

    def string(self, tensor: int) -> bytes:
        """A string constant's first element."""
        data = self._source(tensor)[1].tobytes()
        _, start, end = struct.unpack_from("<3i", data)
        return data[start:end]

    def leading_to(self, tensors: Iterable[int]) -> list[Any]:
        """The operators that those tensors depend on, in the order that they run."""
        wanted, operators = set(tensors), []
        for operator in reversed(self.operators):
            if wanted.intersection(operator.outputs.tolist()):
                wanted.update(operator.inputs.tolist())
                operators.append(operator)
        return operators[::-1]

    def write_part(self, file: IO[bytes], inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        """Write a model that only computes `outputs` from `inputs`, and calls them by those names.

        The weights follow the flatbuffer rather than lie in it, so they are never copied in memory.
        """
        model, main = copy.copy(self._model), copy.copy(self._model.subgraphs[0])
        model.subgraphs, model.signatureDefs, model.metadata = [main, *model.subgraphs[1:]], None, None
        main.inputs, main.outputs = list(inputs.values()), list(outputs.values())
        main.operators, main.tensors = self.leading_to(main.outputs), list(map(copy.copy, self.tensors))
        for name, at in (*inputs.items(), *outputs.items()):
            main.tensors[at].name = name
        model.buffers = [schema.BufferT() for _ in model.buffers]
        file.seek(_GRAPH_ROOM)
        for old, new in zip(self._model.buffers, model.buffers, strict=True):
            if old.data is not None and len(old.data):
                new.offset = file.seek(-file.tell() % _ALIGNMENT, 1)
                new.size = file.write(old.data)
        file.write(bytes(_ALIGNMENT))  # XNNPACK may read a little past a tensor's end
        file.seek(0)
        file.write(pack(model))
        file.flush()
