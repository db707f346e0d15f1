import dataclasses
import itertools
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from earwitness.recognisers.mozilla.graph import pack
from earwitness_training.recognisers.mozilla.export import export_weights
from earwitness_training.recognisers.mozilla.weights import RELEASED_LAYOUT, random_weights


@pytest.fixture
def converted():
    """Mozilla's graph with random weights, from the converter that made their releases, TensorFlow 1.15's.

    No size is the usual one, the alphabet is stored backwards, and it has Coqui's extra outputs.
    """
    return Path(__file__).with_name("tensorflow-1.15.tflite")


@pytest.fixture
def save(tmp_path):
    """Write bytes to a new file, and return its path."""
    numbers = itertools.count()

    def write(content, suffix=".tflite"):
        path = tmp_path / f"model-{next(numbers)}{suffix}"
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def narrow():
    """Random weights whose outputs vary, with those fields of the layout changed."""

    def make(**changes):
        weights = random_weights(24, dataclasses.replace(RELEASED_LAYOUT, **changes))
        weights.layers[0].kernel[:] *= 0.3
        weights.layers[-1].kernel[:] *= 12
        return weights

    return make


@pytest.fixture
def edited(save, narrow):
    """A narrow int8 file after `edit(model, tensors by name)` has changed its flatbuffer."""

    def make(edit):
        model = schema.ModelT.InitFromPackedBuf(export_weights(narrow()), 0)
        edit(model, {tensor.name.decode(): tensor for tensor in model.subgraphs[0].tensors})
        return save(pack(model))

    return make
