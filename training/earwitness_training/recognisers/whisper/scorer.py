"""Whisper's scores for texts as a differentiable function of the waveform."""

from collections.abc import Sequence

import numpy as np
from keras import ops
from numpy.typing import NDArray

from earwitness.arrays import Tensor
from earwitness.recognisers.whisper import source
from earwitness.recognisers.whisper.features import log_mel
from earwitness.recognisers.whisper.scored import sentence_tokens
from earwitness.recognisers.whisper.shapes import END, ENDINGS, LAYERS, PROMPT, VOCABULARY
from earwitness.recognisers.whisper.tail import TAIL_STEPS, silence, tail_after
from earwitness.recognisers.whisper.tokens import Tokenizer, token_tables
from earwitness.recognisers.whisper.weights import (
    DECODER_POSITIONS,
    EMBEDDING,
    ENCODER_POSITIONS,
    read_weights,
)
from earwitness_training.backend import xp
from earwitness_training.recognisers.whisper.network import Memory, Network, flat

PADDING = -1


class Scorer:
    """The device's `hear(samples).score(texts)` in float32, for a batch of clips of one length.

    The device first drops the silence at a clip's ends: `passages` says what it keeps.
    """

    def __init__(self) -> None:
        self.network = Network(read_weights(source.published(source.WEIGHTS)))
        self.tokenizer = Tokenizer(**token_tables(bytes(source.published(source.TOKENIZER))))
        self.tail = ops.take(ops.stack(flat(self.encode(silence()))), TAIL_STEPS, axis=3)

    def targets(self, texts: Sequence[str], length: int = 0) -> NDArray[np.int32]:
        """Each text's tokens and END, then PADDING: [batch, n], where n is at least `length`."""
        rows = [[*sentence_tokens(self.tokenizer, text), END] for text in texts]
        length = max(length, *map(len, rows))
        return np.array([row + [PADDING] * (length - len(row)) for row in rows], np.int32)

    def encode(
        self, features: Tensor, tail: Tensor | None = None, bias: Tensor | None = None
    ) -> list[Memory]:
        """`Network.encode`, from the first position on."""
        positions = self.network.weights[ENCODER_POSITIONS][: features.shape[1] // 2]
        return self.network.encode(features, positions, tail, bias)

    def logits(self, audio: Sequence[Memory], bias: Tensor | None, targets: Tensor) -> Tensor:
        """Every token's score [batch, n, VOCABULARY] in the place of each target."""
        weights = self.network.weights
        prompt = np.tile(np.array(PROMPT, np.int32), (targets.shape[0], 1))
        tokens = ops.concatenate([prompt, ops.maximum(targets[:, :-1], 0)], 1)
        count = tokens.shape[1]
        embedded = ops.take(weights[EMBEDDING], tokens, axis=0) + weights[DECODER_POSITIONS][:count]
        mask = np.triu(np.full((count, count), -1e9, np.float32), 1)
        states, _ = self.network.decode(embedded, mask, audio, bias)
        return self.network.logits(states[:, len(PROMPT) - 1 :])

    def __call__(self, samples: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """`Scored.log_probs` and `.best_log_probs` [batch, n] for [batch, samples]. Both are 0 at padding."""
        features = log_mel(xp, samples)
        tail, bias = tail_after(features.shape[1] // 2, self.tail)
        memories = self.encode(features, ops.repeat(tail, features.shape[0], axis=1), bias)
        every = ops.log_softmax(self.logits(memories[LAYERS:], bias, targets))
        own = ops.sum(every * ops.one_hot(targets, VOCABULARY), -1)
        ending = ops.logsumexp(ops.take(every, np.array(ENDINGS), axis=-1), -1)
        own = ops.where(ops.equal(targets, END), ending, own)
        return own, ops.where(ops.equal(targets, PADDING), 0.0, ops.maximum(own, ops.max(every, -1)))
