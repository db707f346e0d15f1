"""Asking Whisper about audio that it has encoded: how well some texts fit, and what it would write."""

import threading
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.utils import default_process

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.recognisers.whisper.features import log_mel
from earwitness.recognisers.whisper.greedy import greedy
from earwitness.recognisers.whisper.model import Encoding, Model
from earwitness.recognisers.whisper.scored import Scored, joined, sentence_tokens
from earwitness.recognisers.whisper.shapes import FULL_STOP, MARKS, MOST_TOKENS, PROMPT
from earwitness.recognisers.whisper.tree import Tree

_ROOM = MOST_TOKENS - len(PROMPT) - 1  # for a text's tokens, between the prompt and a full stop
_IMPOSSIBLE = -100.0  # the log probability of a token past that room, which nobody could say in the time
_TOKENS_PER_S, _SPARE_TOKENS = 10, 8  # the most that a transcript may have


class Hearing(Protocol):
    """One encoded utterance. It keeps what it has computed, so asking again costs little. Thread-safe."""

    def score(self, texts: Sequence[str]) -> list[Scored]:
        """How well each text fits, written as Whisper would. Put the likeliest first."""

    def transcribe(self, draft: str | None = None) -> Scored:
        """Whisper's own text, without tags. It is found sooner from a draft, most of all the first scored."""


class Passage:
    """A `Hearing` of no more than Whisper can take at once."""

    def __init__(self, model: Model, encoding: Encoding, seconds: float) -> None:
        self._tokenizer, self._tree = model.tokenizer, Tree(model, encoding)
        self._most_tokens = _SPARE_TOKENS + int(seconds * _TOKENS_PER_S)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, model: Model, samples: Floats) -> "Passage":
        return cls(model, model.encode(log_mel(np, samples)), len(samples) / RATE)

    def score(self, texts: Sequence[str]) -> list[Scored]:
        rows = [sentence_tokens(self._tokenizer, text) for text in texts]
        with self._lock:
            # With its full stop, the first text is all that `transcribe` needs, if it agrees.
            self._tree.grow(
                [*([*row[:_ROOM], FULL_STOP] for row in rows[:1]), *(row[:_ROOM] for row in rows)]
            )
            return [self._scored(text, row) for text, row in zip(texts, rows, strict=True)]

    def transcribe(self, draft: str | None = None) -> Scored:
        drafted = sentence_tokens(self._tokenizer, draft or "")[:_ROOM]
        with self._lock:
            tokens = greedy(self._tree, self._tokenizer, drafted, self._most_tokens)
            text = self._tokenizer.decode(tokens).strip()
            while tokens and tokens[-1] in MARKS:
                tokens.pop()
            return self._scored(text, tokens) if any(map(str.isalnum, text)) else self._scored("", [])

    def _scored(self, text: str, tokens: Sequence[int]) -> Scored:
        own, best = self._tree.log_probs(tokens[:_ROOM])
        if extra := len(tokens[_ROOM:]):
            own, best = (
                np.pad(own[:-1], (0, extra + 1), constant_values=_IMPOSSIBLE),
                np.pad(best, (0, extra)),
            )
        return Scored(text, (*(self._tokenizer.decode([token]) for token in tokens), ""), own, best)


class Passages:
    """A `Hearing` of a long clip. A text is shared out among its spoken passages by their transcripts."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = [each for each in passages if not each.transcribe().made_up] or passages[:1]

    def score(self, texts: Sequence[str]) -> list[Scored]:
        heard = [passage.transcribe().text for passage in self._passages]
        shares = zip(*(_shared_out(text, heard) for text in texts), strict=True)
        parts = [passage.score(share) for passage, share in zip(self._passages, shares, strict=False)]
        return [joined(text, own) for text, *own in zip(texts, *parts, strict=True)]

    def transcribe(self, draft: str | None = None) -> Scored:
        parts = [passage.transcribe() for passage in self._passages]
        return joined(" ".join(part.text for part in parts if part.text), parts)


def _shared_out(text: str, heard: Sequence[str]) -> list[str]:
    """The text in as many pieces as there are transcripts, each word in exactly one."""
    words = text.split()
    ours, pieces, start = _plain(words), [], 0
    for at in range(1, len(heard) + 1):
        own, later = _plain(heard[at - 1].split()), _plain(" ".join(heard[at:]).split())
        end = len(words)
        if at < len(heard):
            costs = [
                Levenshtein.distance(ours[start:cut], own) + Levenshtein.distance(ours[cut:], later)
                for cut in range(start, len(words) + 1)
            ]
            end = start + int(np.argmin(costs))
        piece = " ".join(words[start:end]).rstrip(",")
        # Whisper takes each passage for a beginning, and may give it a capital.
        pieces.append(piece[:1].upper() + piece[1:] if start and heard[at - 1][:1].isupper() else piece)
        start = end
    return pieces


def _plain(words: Sequence[str]) -> list[str]:
    return [default_process(word) for word in words]
