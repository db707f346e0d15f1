"""The one place that knows whether Keras runs on TensorFlow or JAX: gradients, compilation, FFTs."""

import importlib
from collections.abc import Callable
from typing import Any

import keras

from earwitness.arrays import Tensor

ON_JAX: bool = keras.backend.backend() == "jax"
_framework: Any = importlib.import_module("jax" if ON_JAX else "tensorflow")


class _Fft:
    """NumPy's real FFT along the last axis. `keras.ops` has no complex tensors."""

    @staticmethod
    def rfft(signal: Tensor, size: int) -> Tensor:
        if ON_JAX:
            return _framework.numpy.fft.rfft(signal, size)
        return _framework.signal.rfft(signal, [size])

    @staticmethod
    def irfft(spectrum: Tensor, size: int) -> Tensor:
        if ON_JAX:
            return _framework.numpy.fft.irfft(spectrum, size)
        return _framework.signal.irfft(spectrum, [size])


class _Namespace:
    """`keras.ops` in the shape of NumPy, for the signal code that the device shares with training."""

    fft = _Fft

    def __getattr__(self, name: str) -> Any:
        return getattr(keras.ops, name)


xp = _Namespace()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of tensors with XLA, once for each set of shapes."""
    result: Callable[..., Any] = (
        _framework.jit(function)
        if ON_JAX
        else _framework.function(function, jit_compile=True, autograph=False)
    )
    return result


def gradient(function: Callable[[Any], tuple[Tensor, Any]], at: Any) -> tuple[Any, Any]:
    """For `function(at) -> (scalar, extras)`, the gradient at that tensor or nest of them, and the extras."""
    if ON_JAX:
        slope, extras = _framework.grad(function, has_aux=True)(at)
        return slope, extras
    with _framework.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(at)
        value, extras = function(at)
    return tape.gradient(value, at), extras


def scan(step: Callable[[Any, Any], Any], carry: Any, sequence: Any) -> Any:
    """Every carry that `step(carry, item)` gives along the first axis of `sequence`, stacked."""
    if ON_JAX:
        return _framework.lax.scan(lambda old, item: (step(old, item),) * 2, carry, sequence, unroll=2)[1]
    return _framework.scan(step, sequence, carry)


def standard_normal(shape: tuple[int, ...], counter: Tensor) -> Tensor:
    """Draws that depend only on an int32 tensor, so that a compiled function needs no random state."""
    if ON_JAX:
        return _framework.random.normal(_framework.random.key(counter), shape)
    return _framework.random.stateless_normal(shape, _framework.stack([counter, 0]))


def device_name() -> str:
    """What training runs on, for the log."""
    if ON_JAX:
        return f"JAX on {', '.join(device.device_kind for device in _framework.devices())}"
    config = _framework.config
    gpus = [config.experimental.get_device_details(gpu) for gpu in config.list_physical_devices("GPU")]
    return f"TensorFlow on {', '.join(gpu.get('device_name', 'GPU') for gpu in gpus) or 'the CPU'}"
