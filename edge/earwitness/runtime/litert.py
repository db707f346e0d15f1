"""Running a TFLite file on one CPU thread."""

import ctypes
import functools
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Environment, Options, TensorBuffer
from ai_edge_litert.cpu_kernel_mode import CpuKernelMode

from earwitness.arrays import Floats
from earwitness.errors import BundleError
from earwitness.runtime.no_gpu import keep_gpu_plugin_out

_STDERR = 2
_loading = threading.Lock()


@contextmanager
def native_log_muted() -> Iterator[None]:
    """Drop what LiteRT's C++ side prints while it loads a model. It has no setting for that."""
    with _loading, Path(os.devnull).open("wb") as nowhere:
        original = os.dup(_STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


@functools.cache
def shared_environment() -> Environment:
    """The process's one LiteRT environment. It is never destroyed, as its destructor logs too."""
    environment = Environment.create(runtime_path=keep_gpu_plugin_out())
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(environment.capsule))
    return environment


@functools.cache
def mute_exit() -> None:
    """Silence the destructor of a static environment that LiteRT makes when a buffer is first used.

    Exit handlers run newest first and after Python has finished, so nothing of ours is lost.
    """
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc.close, ctypes.c_void_p(_STDERR), None)


class Network:
    """A TFLite model with one signature, whose tensors are float32 and of fixed shape. Thread-safe.

    The file is mapped, not read, so it must be one that nothing will change: see `verified.PrivateCopy`.
    """

    def __init__(self, path: Path, *, xnnpack: bool = True) -> None:
        # The weight cache makes the unrolled LSTM steps share one packed copy of their weights,
        # which halves both time and memory.
        kernels = None if xnnpack else CpuKernelMode.BUILTIN
        options = Options(
            cpu_options=CpuOptions(num_threads=1, kernel_mode=kernels, xnnpack_weight_cache_path=":memory")
        )
        try:
            with native_log_muted():
                self._model = CompiledModel.from_file(
                    str(path), environment=shared_environment(), options=options
                )
                self._inputs = self._model.create_input_buffers(0)
                self._outputs = self._model.create_output_buffers(0)
                signature = self._model.get_signature_by_index(0)
                self.input_shapes = self._shapes(signature["inputs"], self._inputs)
                self.output_shapes = self._shapes(signature["outputs"], self._outputs)
                mute_exit()
        except RuntimeError as error:
            raise BundleError(f"{path}: LiteRT can't load it: {' '.join(str(error).split())}") from error
        self._running = threading.Lock()

    @staticmethod
    def _shapes(names: list[str], buffers: list[TensorBuffer]) -> dict[str, tuple[int, ...]]:
        return {name: tuple(b.get_tensor_details()["shape"]) for name, b in zip(names, buffers, strict=True)}

    def __call__(self, **inputs: Floats) -> dict[str, Floats]:
        """Run once. Inputs and outputs go by their names in the signature."""
        with self._running:
            for name, buffer in zip(self.input_shapes, self._inputs, strict=True):
                buffer.write(inputs[name])
            self._model.run_by_index(0, self._inputs, self._outputs)
            return {
                name: buffer.read(math.prod(shape), np.float32).reshape(shape)
                for (name, shape), buffer in zip(self.output_shapes.items(), self._outputs, strict=True)
            }
