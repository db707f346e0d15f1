"""Where gradients are computed: one device, or several GPUs and hosts through tf.distribute."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import keras

from earwitness.arrays import Tensor
from earwitness_training import backend
from earwitness_training.data.batches import Batch


def on_gpu() -> bool:
    """Whether the back end has a GPU."""
    if backend.ON_JAX:
        import jax

        return bool(jax.default_backend() == "gpu")
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


class Replicas:
    """One device. `Distributed` spreads the same calls over many."""

    count = 1
    local: Sequence[int] = (0,)  # the replicas on this host

    def averaged(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Compile `function(batch, *shared)`. The result takes a list of batches, one a local replica."""
        compiled = backend.compiled(function)
        return lambda batches, *shared: compiled(batches[0], *shared)

    def agreed(self, value: Tensor) -> Tensor:
        """The first host's value, on every host."""
        return keras.ops.convert_to_tensor(value)


class Distributed(Replicas):
    """The replicas of a tf.distribute strategy. Each host applies the mean gradient to its own state."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self.count = strategy.num_replicas_in_sync
        numbers = self._each(lambda number: number)
        self.local = [int(number) for number in strategy.experimental_local_results(numbers)]

    def _each(self, value_for: Callable[[int], Any]) -> Any:
        return self._strategy.experimental_distribute_values_from_function(
            lambda context: value_for(context.replica_id_in_sync_group)
        )

    def averaged(self, function: Callable[..., Any]) -> Callable[..., Any]:
        import tensorflow as tf

        compiled = backend.compiled(function)

        def run(batches: list[Batch], *shared: Tensor) -> Any:
            spread = self._each(lambda number: batches[self.local.index(number)])
            results = self._strategy.run(lambda *inputs: compiled(*inputs), (spread, *shared))
            return tf.nest.map_structure(lambda each: self._strategy.reduce("MEAN", each, None), results)

        traced: Callable[..., Any] = tf.function(run, autograph=False)
        return traced

    def agreed(self, value: Tensor) -> Tensor:
        if len(self.local) == self.count:
            return super().agreed(value)
        tensor = keras.ops.convert_to_tensor(value)
        spread = self._each(lambda number: keras.ops.zeros_like(tensor) if number else tensor)
        return self._strategy.reduce("SUM", spread, None)


@functools.cache
def available() -> Replicas:
    """The hosts in TF_CONFIG, or else this host's GPUs. With hosts, call it before any other TensorFlow."""
    if backend.ON_JAX:
        return Replicas()
    import tensorflow as tf

    if "TF_CONFIG" in os.environ:
        return Distributed(tf.distribute.MultiWorkerMirroredStrategy())
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return Distributed(tf.distribute.MirroredStrategy())
    return Replicas()
