"""Converting a TensorFlow function to a TFLite file with named inputs and outputs."""

import tempfile
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def convert(
    model: keras.Model,
    function: Callable[..., dict[str, Any]],
    shapes: dict[str, tuple[int, ...]],
    int8: bool,
) -> bytes:
    """Freeze `function`, which uses `model` and takes float32 tensors of those names and shapes.

    With `int8`, weights are stored in 8 bits and activations are quantised row by row as the model runs.
    """
    archive = keras.export.ExportArchive()
    archive.track(model)
    signature = [tf.TensorSpec(shape, tf.float32, name) for name, shape in shapes.items()]
    archive.add_endpoint("serving_default", function, signature)
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
        return bytes(converter.convert())
