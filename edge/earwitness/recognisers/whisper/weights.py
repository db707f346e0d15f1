"""The published weights, in the shapes that our network uses."""

import json
import math

import numpy as np

from earwitness.arrays import Floats
from earwitness.recognisers.whisper.shapes import HEAD_WIDTH

EMBEDDING = "decoder.embed_tokens.weight"
ENCODER_POSITIONS = "encoder.embed_positions.weight"
DECODER_POSITIONS = "decoder.embed_positions.weight"


def read_weights(content: memoryview) -> dict[str, Floats]:
    """Every array of the verified model.safetensors. Matrices are [outputs, inputs], and most are views."""
    start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(bytes(content[8:start])).items():
        if name.startswith("model."):
            shape = entry["shape"]
            array = np.frombuffer(content, "<f4", math.prod(shape), start + entry["data_offsets"][0])
            weights[name.removeprefix("model.")] = _adapted(name, array.reshape(shape))
    return weights


def _adapted(name: str, array: Floats) -> Floats:
    if ".q_proj." in name:  # attention's scale, applied once
        return array * np.float32(HEAD_WIDTH**-0.5)
    if array.ndim == 3:  # a convolution, as a product with three frames side by side
        return array.transpose(0, 2, 1).reshape(len(array), -1)
    return array
