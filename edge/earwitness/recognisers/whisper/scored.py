"""A text with Whisper's opinion of each of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.arrays import Floats
from earwitness.recognisers.whisper.tokens import Tokenizer

_ROUNDING_NATS = 0.1
_UNSURE_LOG_PROB = -0.9  # for each token


@dataclass(frozen=True, eq=False)
class Scored:
    """The last entry of each sequence is the text's end, which any closing mark or none may show."""

    text: str
    tokens: tuple[str, ...]  # a word's first token starts with a space, and the end's is empty
    log_probs: Floats  # of each token after those before it, in nats
    best_log_probs: Floats  # of the likeliest token there, tags included

    @property
    def log_prob(self) -> float:
        """Of the whole text."""
        return float(self.log_probs.sum())

    @property
    def regrets(self) -> Floats:
        """How many nats each token lies below the likeliest."""
        return self.best_log_probs - self.log_probs

    @property
    def made_up(self) -> bool:
        """Of a transcript: whether Whisper preferred a tag such as "(music)", and doubts its words."""
        return bool(self.regrets[0] > _ROUNDING_NATS and self.log_probs.mean() < _UNSURE_LOG_PROB)


def sentence_tokens(tokenizer: Tokenizer, text: str) -> list[int]:
    """The tokens that are scored for a text: with a space in front, and without closing marks."""
    return tokenizer.encode("".join(f" {word}" for word in text.split()).rstrip(".?! "))


def joined(text: str, parts: Sequence[Scored]) -> Scored:
    """One text from those of consecutive passages. Each inner end counts towards the token after it."""
    tokens = [token for part in parts for token in part.tokens]
    kept = [at for at, token in enumerate(tokens[:-1]) if token] + [len(tokens) - 1]
    starts = [0, *(at + 1 for at in kept[:-1])]
    return Scored(
        text,
        tuple(tokens[at] for at in kept),
        np.add.reduceat(np.concatenate([part.log_probs for part in parts]), starts),
        np.add.reduceat(np.concatenate([part.best_log_probs for part in parts]), starts),
    )
