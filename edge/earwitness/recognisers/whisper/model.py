"""The prepared network on LiteRT: arrays in, arrays out."""

import math
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.arrays import Floats, Ints
from earwitness.recognisers.whisper import store
from earwitness.recognisers.whisper.shapes import (
    HEAD_WIDTH,
    HEADS,
    LAYERS,
    MOST_STEPS,
    VOCABULARY,
    WIDTH,
)
from earwitness.recognisers.whisper.tail import TAIL_STEPS, tail_after
from earwitness.recognisers.whisper.tokens import Tokenizer
from earwitness.recognisers.whisper.vocabulary import Vocabulary
from earwitness.runtime.elastic import ElasticNetwork, Held

_TAIL_SHAPE = (4 * LAYERS, 1, HEADS, len(TAIL_STEPS), HEAD_WIDTH)

# A fork waits for the running call, so that the child gets neither a held lock nor half a call.
_running = threading.Lock()
os.register_at_fork(
    before=_running.acquire, after_in_parent=_running.release, after_in_child=_running.release
)


@dataclass(frozen=True)
class Encoding:
    """What the decoder attends to."""

    memories: Sequence[Held]  # each layer's keys and values
    bias: Floats


class Model:
    """Thread-safe and fork-safe."""

    def __init__(self, files: Mapping[str, store.OpenFile]) -> None:
        self._files = files
        self._networks = {name: ElasticNetwork(files[name].file) for name in store.MODELS}
        with np.load(files[store.TABLES].file) as tables:
            self.tokenizer = Tokenizer(tables["spellings"], tables["starts"], tables["alphabetical"])
            self.vocabulary = Vocabulary(self._rough, files[store.EMBEDDING], tables, self.tokenizer)
        for file in files.values():
            file.require_unchanged()

    def encode(self, features: Floats) -> Encoding:
        """Hear [2 * steps, BANDS], and the tail."""
        steps = len(features) // 2
        tail, bias = tail_after(steps, self._tail())
        _, memories = self._run(store.ENCODER, [features[None], self._positions(0, steps), bias, *tail], [])
        return Encoding(memories, bias)

    def decode(
        self, encoding: Encoding, embedding: Floats, depths: Ints, mask: Floats, past: Floats
    ) -> tuple[Floats, Floats]:
        """The states [n, WIDTH] of tokens at those depths in their texts, and their keys and values.

        Those and `past` are [2 * LAYERS, HEADS, tokens, HEAD_WIDTH].
        `mask` [n, past + n] is 0 for what each token sees.
        """
        count, first = len(depths), int(depths.min())
        positions = self._positions(MOST_STEPS + first, int(depths.max()) + 1 - first)[depths - first]
        embedded = (embedding + self.vocabulary.mean + positions)[None]
        inputs = [embedded, mask, encoding.bias, *encoding.memories, *past[:, None]]
        shapes = [(count, WIDTH), *[(HEADS, count, HEAD_WIDTH)] * 2 * LAYERS]
        (states, *added), _ = self._run(store.DECODER, inputs, shapes)
        return states, np.stack(added)

    def _rough(self, states: Floats) -> Floats:
        (logits,), _ = self._run(store.VOCABULARY, [states], [(len(states), VOCABULARY)])
        return logits

    def _tail(self) -> Floats:
        content = self._files[store.TAIL].read([0], 4 * math.prod(_TAIL_SHAPE))
        return np.frombuffer(content, "<f4").reshape(_TAIL_SHAPE)

    def _positions(self, first: int, count: int) -> Floats:
        content = self._files[store.POSITIONS].read([2 * WIDTH * first], 2 * WIDTH * count)
        return np.frombuffer(content, "<f2").reshape(count, WIDTH).astype(np.float32)

    def _run(
        self, name: str, inputs: Sequence[Floats | Held], shapes: Sequence[tuple[int, ...]]
    ) -> tuple[list[Floats], list[Held]]:
        with _running:
            self._files[name].require_unchanged()  # LiteRT reads biases from the file
            outputs = self._networks[name](inputs, shapes)
            self._files[name].require_unchanged()
            return outputs
