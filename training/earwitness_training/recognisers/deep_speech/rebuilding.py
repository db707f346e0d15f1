"""The `edge` preset's float weights, from its int8 file and the few weights that aren't matrices in it."""

import io

import keras
import numpy as np

from earwitness.features.filter_banks import CONTEXT_FRAMES
from earwitness.recognisers.mozilla.graph import Graph, Op
from earwitness_training.recognisers.deep_speech.edge import EdgeDeepSpeech
from earwitness_training.recognisers.mozilla.weights import constant


def _matrices(model: EdgeDeepSpeech) -> list[keras.Variable]:
    """In the order that the exported file last uses them."""
    blocks = ([b.gates.kernel, b.recurrent_kernel, b.up.kernel, b.down.kernel] for b in model.blocks)
    inner = (matrix for block in blocks for matrix in block)
    return [*(layer.kernel for layer in model.front), *inner, model.back.kernel, model.out.kernel]


def small_weights(model: EdgeDeepSpeech) -> bytes:
    """A checkpoint with zeros for the exported matrices, which then take no room."""
    exported = set(map(id, _matrices(model)))
    arrays = [np.zeros(w.shape, np.int8) if id(w) in exported else w.numpy() for w in model.weights]
    np.savez_compressed(file := io.BytesIO(), *arrays, model=model.recipe)
    return file.getvalue()


def fill_matrices(model: EdgeDeepSpeech, exported: bytes) -> None:
    """Give a model that `small_weights` wrote the matrices of its exported file."""
    graph = Graph(exported)
    products = (
        operator for operator in reversed(graph.operators) if graph.kind(operator) == Op.FULLY_CONNECTED
    )
    tensors = dict.fromkeys(int(product.inputs[1]) for product in products)
    for matrix, tensor in zip(reversed(_matrices(model)), tensors, strict=True):
        matrix.assign(np.asarray(constant(graph, tensor)).T)
    # The converter folds the division by the features' spread into the first matrix.
    first = model.front[0].kernel
    first.assign(first.numpy() * np.tile(model.standardise.std.numpy(), CONTEXT_FRAMES)[:, None])
