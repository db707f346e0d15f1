"""Whisper's byte-pair tokens, from three small arrays in place of a dictionary of 50,000 strings."""

import bisect
import functools
import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earwitness.recognisers.whisper.shapes import END

# What is never merged across: contractions, and runs of letters, digits, other signs or spaces.
_PIECE = re.compile(r"'(?:[stmd]|re|ve|ll)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")
# Signs that open a tag, a speaker's label or a song. 0xE2 and 0xF0 begin notes, dashes and emoji.
_NOT_SPEECH = re.compile(rb"""["#()*+/:;<=>@[\\\]^_`{|}~\x00-\x1f\xe2\xf0]|--|^ [-']""")


def token_tables(tokenizer_json: bytes) -> dict[str, NDArray[Any]]:
    """A `Tokenizer`'s arguments, from the published tokenizer.json."""
    # That file writes each byte as one visible character, with stand-ins from U+0100 on.
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    stand_ins = dict(enumerate(sorted(set(range(0x100)) - set(visible)), 0x100))
    numbers = json.loads(tokenizer_json)["model"]["vocab"]
    spellings = [
        text.translate(stand_ins).encode("latin-1") for text in sorted(numbers, key=numbers.get)[:END]
    ]
    return {
        "spellings": np.frombuffer(b"".join(spellings), np.uint8),
        "starts": np.cumsum([0, *map(len, spellings)], dtype=np.uint32),
        "alphabetical": np.array(sorted(range(END), key=spellings.__getitem__), np.uint16),
    }


class Tokenizer:
    """Text to tokens and back. A token's number is also the rank of the merge that makes it."""

    def __init__(
        self, spellings: NDArray[np.uint8], starts: NDArray[np.uint32], alphabetical: NDArray[np.uint16]
    ) -> None:
        self._spellings, self._starts, self._alphabetical = (
            spellings.tobytes(),
            starts.data,
            alphabetical.data,
        )
        self._merged = functools.lru_cache(2048)(self._merge)

    def encode(self, text: str) -> list[int]:
        """The tokens of a text. No text makes a special token."""
        return [token for piece in _PIECE.findall(text) for token in self._merged(piece)]

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of some tokens. Special ones have none."""
        return b"".join(self._spelling(token) for token in tokens if token < END).decode(errors="replace")

    def is_speech(self, token: int) -> bool:
        """Whether a transcript may hold the token, or end with it."""
        return token == END or (token < END and not _NOT_SPEECH.search(self._spelling(token)))

    def _spelling(self, token: int) -> bytes:
        return self._spellings[self._starts[token] : self._starts[token + 1]]

    def _find(self, spelling: bytes) -> int:
        """The token that is spelled so, or END."""
        at = bisect.bisect_left(self._alphabetical, spelling, hi=END - 1, key=self._spelling)
        return self._alphabetical[at] if self._spelling(self._alphabetical[at]) == spelling else END

    def _merge(self, piece: str) -> tuple[int, ...]:
        whole = piece.encode(errors="replace")
        if (token := self._find(whole)) < END:
            return (token,)
        parts = [bytes([byte]) for byte in whole]
        ranks = [self._find(whole[at : at + 2]) for at in range(len(whole) - 1)]
        while (rank := min(ranks, default=END)) < END:
            at = ranks.index(rank)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
            del ranks[at]
            for pair in range(max(at - 1, 0), min(at + 1, len(ranks))):
                ranks[pair] = self._find(parts[pair] + parts[pair + 1])
        return tuple(map(self._find, parts))
