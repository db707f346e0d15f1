"""The prepared network on LiteRT: arrays in, arrays out."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.arrays import Floats, Ints
from earwitness.recognisers.whisper import store
from earwitness.recognisers.whisper.shapes import (
    END,
    HEAD_WIDTH,
    HEADS,
    LAYERS,
    MOST_STEPS,
    VOCABULARY,
    WIDTH,
)
from earwitness.recognisers.whisper.tail import tail_after
from earwitness.recognisers.whisper.tokens import Tokenizer
from earwitness.runtime.elastic import ElasticNetwork, Held

_ROWS_AT_ONCE = 16  # each row of logits takes 0.2 MB, and more at once would be little faster
_UNHEARD_STEPS = 300
_NEGLIGIBLE_NATS = 14  # tokens this far below the likeliest are left out of the sum of probabilities

# A fork waits for the running call, so that the child gets neither a held lock nor half a call.
_running = threading.Lock()
os.register_at_fork(
    before=_running.acquire, after_in_parent=_running.release, after_in_child=_running.release
)


@dataclass(frozen=True)
class Encoding:
    """What the decoder attends to."""

    memories: Sequence[Floats | Held]  # each layer's keys and values
    bias: Floats


@dataclass(frozen=True)
class Prediction:
    """What the decoder expects after a token."""

    likeliest: int
    log_prob: float  # of the likeliest
    spoken: int  # the likeliest that a transcript may hold


class Model:
    """Thread-safe and fork-safe."""

    def __init__(self, files: Mapping[str, store.OpenFile]) -> None:
        self._files = files
        self._networks = {name: ElasticNetwork(files[name].file) for name in store.MODELS}
        with np.load(files[store.TABLES].file) as tables:
            self.tokenizer = Tokenizer(tables["spellings"], tables["starts"], tables["alphabetical"])
            self._tail = tables["tail"]
            self._embedding_start = int(tables["embedding_start"])
            self._embedding_mean, self._embedding_scales = (
                tables["embedding_mean"],
                tables["embedding_scales"],
            )
        for file in files.values():
            file.require_unchanged()

    def encode(self, features: Floats) -> Encoding:
        """Hear [2 * steps, BANDS], and the tail."""
        steps = len(features) // 2
        tail, bias = tail_after(steps, self._tail)
        _, memories = self._run(store.ENCODER, [features[None], self._positions(0, steps), bias, *tail], [])
        return Encoding(memories, bias)

    def no_audio(self) -> Encoding:
        """Only the tail, from far enough in that it doesn't pass for a silent utterance."""
        tail, bias = tail_after(_UNHEARD_STEPS, self._tail)
        return Encoding(list(tail[2 * LAYERS :]), bias[_UNHEARD_STEPS:])

    def embedding(self, tokens: Sequence[int]) -> Floats:
        """Rows [n, WIDTH] less their mean, from the vocabulary's file, so that no second copy is needed."""
        file = self._files[store.VOCABULARY]
        rows = b"".join(file.read(self._embedding_start + token * WIDTH, WIDTH) for token in tokens)
        scaled: Floats = (
            np.frombuffer(rows, np.int8).reshape(-1, WIDTH) * self._embedding_scales[tokens, None]
        )
        return scaled

    def decode(
        self, encoding: Encoding, embedding: Floats, depths: Ints, mask: Floats, past: Floats
    ) -> tuple[Floats, Floats]:
        """The states [n, WIDTH] of tokens at those depths in their texts, and their keys and values.

        Those and `past` are [2 * LAYERS, HEADS, tokens, HEAD_WIDTH].
        `mask` [n, past + n] is 0 for what each token sees.
        """
        count, first = len(depths), int(depths.min())
        positions = self._positions(MOST_STEPS + first, int(depths.max()) + 1 - first)[depths - first]
        embedded = (embedding + self._embedding_mean + positions)[None]
        inputs = [embedded, mask, encoding.bias, *encoding.memories, *past[:, None]]
        shapes = [(count, WIDTH), *[(HEADS, count, HEAD_WIDTH)] * 2 * LAYERS]
        (states, *added), _ = self._run(store.DECODER, inputs, shapes)
        return states, np.stack(added)

    def predict(self, states: Floats) -> list[Prediction]:
        """What each of the states [n, WIDTH] expects."""
        predictions: list[Prediction] = []
        for some in np.array_split(states, -(-len(states) // _ROWS_AT_ONCE)):
            (logits,), _ = self._run(store.VOCABULARY, [some], [(len(some), VOCABULARY)])
            predictions += map(self._prediction, logits)
            del logits  # before the next are made
        return predictions

    def _prediction(self, logits: Floats) -> Prediction:
        likeliest = spoken = int(logits.argmax())
        top = logits[likeliest]
        log_prob = -float(np.log(np.exp(logits[logits > top - _NEGLIGIBLE_NATS] - top).sum()))
        while not self.tokenizer.is_speech(spoken):
            logits[spoken] = -np.inf
            spoken = int(logits[: END + 1].argmax())
        return Prediction(likeliest, log_prob, spoken)

    def _positions(self, first: int, count: int) -> Floats:
        content = self._files[store.POSITIONS].read(2 * WIDTH * first, 2 * WIDTH * count)
        return np.frombuffer(content, "<f2").reshape(count, WIDTH).astype(np.float32)

    def _run(
        self, name: str, inputs: Sequence[Floats | Held], shapes: Sequence[tuple[int, ...]]
    ) -> tuple[list[Floats], list[Held]]:
        with _running:
            self._files[name].require_unchanged()  # LiteRT reads biases from the file
            return self._networks[name](inputs, shapes)
