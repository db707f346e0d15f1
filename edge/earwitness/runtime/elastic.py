"""Running a large TFLite file whose shapes change from call to call, on one CPU thread."""

import ctypes
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Options, TensorBuffer

from earwitness.arrays import Floats
from earwitness.errors import BundleError
from earwitness.runtime.litert import mute_exit, native_log_muted, shared_environment

Held: TypeAlias = TensorBuffer  # an output that stays with LiteRT, to be another call's input without a copy

_NO_HUGE_PAGES, _DONT_NEED = 15, 4  # for madvise; Pythons built for old systems lack their names
_ALIGNMENT = 64
_OVERRUN = 16  # bytes that XNNPACK may read past a tensor's end


class ElasticNetwork:
    """A model with float32 inputs and outputs, which go by position. Calls must not overlap."""

    def __init__(self, file: BinaryIO) -> None:
        # With a weight cache, LiteRT gives back most of the file's pages as it packs them.
        options = Options(cpu_options=CpuOptions(num_threads=1, xnnpack_weight_cache_path=":memory"))
        try:
            with native_log_muted():
                path = f"/proc/self/fd/{file.fileno()}"  # the name may lead to another file by now
                self._model = CompiledModel.from_file(path, environment=shared_environment(), options=options)
                _lent(_aligned((1,))).get_tensor_details()  # LiteRT logs as it first takes an array
                mute_exit()
        except RuntimeError as error:
            raise BundleError(f"{file.name}: LiteRT can't load it: {' '.join(str(error).split())}") from error
        signature = self._model.get_signature_by_index(0)
        self._key, self._inputs, self._outputs = signature["key"], signature["inputs"], signature["outputs"]
        _release_pages(file)

    def __call__(
        self, inputs: Sequence[Floats | Held], shapes: Sequence[tuple[int, ...]]
    ) -> tuple[list[Floats], list[Held]]:
        """Run once. The first outputs come as arrays of those `shapes`, and the others are held."""
        model = self._model
        for index, given in enumerate(inputs):
            shape = given.shape if isinstance(given, np.ndarray) else given.get_tensor_details()["shape"]
            model.resize_input_tensor(index, shape)
        buffers = [self._buffer(name, given) for name, given in zip(self._inputs, inputs, strict=True)]
        arrays = [_aligned(shape) for shape in shapes]
        held = [model.create_output_buffer_by_name(self._key, name) for name in self._outputs[len(shapes) :]]
        model.run_by_index(0, buffers, [*map(_lent, arrays), *held])
        return arrays, held

    def _buffer(self, name: str, given: Floats | Held) -> TensorBuffer:
        if not isinstance(given, np.ndarray):
            return given
        buffer = self._model.create_input_buffer_by_name(self._key, name)
        buffer.write(given)
        return buffer


_lent = TensorBuffer.create_from_host_memory


def _aligned(shape: tuple[int, ...]) -> Floats:
    """An array that LiteRT can write in place."""
    size = 4 * math.prod(shape)
    room = np.empty(size + _ALIGNMENT + _OVERRUN, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(np.float32).reshape(shape)


def _release_pages(file: BinaryIO) -> None:
    """Give back the rest of LiteRT's mapping of a file. The few pages that it still reads return singly.

    Where the system caches the file in huge pages, nearly all of it would otherwise stay in our memory.
    """
    name, advise = os.fsencode(Path(f"/proc/self/fd/{file.fileno()}").readlink()), ctypes.CDLL(None).madvise
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, *_, path = line.split(maxsplit=5)
        if path == name and b"w" not in permissions:
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            for advice in (_NO_HUGE_PAGES, _DONT_NEED):
                advise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), advice)
