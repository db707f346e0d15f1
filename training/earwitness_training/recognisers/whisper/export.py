"""Writing the device's graphs, without their weights. Needs the TensorFlow backend."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from earwitness.arrays import Floats, Tensor
from earwitness.recognisers.mozilla.graph import pack
from earwitness.recognisers.whisper import source
from earwitness.recognisers.whisper.shapes import BANDS, HEAD_WIDTH, HEADS, LAYERS, WIDTH
from earwitness.recognisers.whisper.weights import read_weights
from earwitness.saving import save
from earwitness_training.recognisers.whisper.network import Network, flat

_MEMORIES = [(1, HEADS, None, HEAD_WIDTH)] * 2 * LAYERS


def write_graphs(folder: Annotated[Path, "such as edge/earwitness/recognisers/whisper/graphs"]) -> None:
    """Export Whisper's network from Keras, as TFLite graphs without their weights."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in weightless_graphs(read_weights(source.published(source.WEIGHTS))).items():
        save(folder / f"{name}.tflite", content)


def weightless_graphs(weights: Mapping[str, Floats]) -> dict[str, bytes]:
    """Each graph by name. A tensor that stands for a weight has its name and no content."""
    # Random values can be told apart in the converter's output, and no two are merged.
    random = np.random.default_rng(0)
    markers = {name: random.random(array.shape, np.float32) for name, array in weights.items()}
    network = Network(markers, head_by_head=True)

    def tail(features: Tensor, positions: Tensor) -> list[Tensor]:
        return flat(network.encode(features, positions))

    def encoder(features: Tensor, positions: Tensor, bias: Tensor, *tail: Tensor) -> list[Tensor]:
        return flat(network.encode(features, positions, tail, bias)[LAYERS:])

    def decoder(embedded: Tensor, mask: Tensor, bias: Tensor, *memories: Tensor) -> list[Tensor]:
        pairs = list(zip(memories[::2], memories[1::2], strict=True))
        states, added = network.decode(embedded, mask, pairs[:LAYERS], bias, pairs[LAYERS:])
        return [states, *flat(added)]

    converted = {
        "tail": _convert(tail, [(1, None, BANDS), (None, WIDTH)]),
        "encoder": _convert(encoder, [(1, None, BANDS), (None, WIDTH), (None,), *_MEMORIES, *_MEMORIES]),
        "decoder": _convert(decoder, [(1, None, WIDTH), (None, None), (None,), *_MEMORIES, *_MEMORIES]),
        "vocabulary": _convert(lambda states: [network.logits(states)], [(None, WIDTH)]),
    }
    return {name: _emptied(content, markers) for name, content in converted.items()}


def _convert(function: Callable[..., list[Tensor]], shapes: Sequence[tuple[int | None, ...]]) -> bytes:
    """A float32 graph whose inputs and outputs keep their order."""
    traced = tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())


def _emptied(content: bytes, markers: Mapping[str, Floats]) -> bytes:
    names = {array.tobytes(): name for name, array in markers.items()}
    model: Any = schema.ModelT.InitFromPackedBuf(content, 0)
    for index, tensor in enumerate(model.subgraphs[0].tensors):
        buffer = model.buffers[tensor.buffer]
        stored = b"" if buffer.data is None else buffer.data.tobytes()
        tensor.name = names.get(stored, str(index))
        if stored in names:
            buffer.data = None
        elif len(stored) >= WIDTH and any(stored):
            raise RuntimeError(f"the converter changed a weight of shape {tensor.shape}")
    model.metadata = None
    return pack(model)
