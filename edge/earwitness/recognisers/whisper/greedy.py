"""Whisper's own transcript: always the likeliest spoken token, found in few calls from a draft."""

import itertools
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from earwitness.recognisers.whisper.shapes import END, FULL_STOP, MARKS
from earwitness.recognisers.whisper.tokens import Tokenizer
from earwitness.recognisers.whisper.tree import Node, Tree

_GUESSED_TOKENS = 6  # a call costs about as much as six more tokens in it
_LOOP_REPEATS, _LOOP_TOKENS = 3, 16  # shorter runs can be real, such as the digits of a code


def greedy(tree: Tree, tokenizer: Tokenizer, draft: Sequence[int], most_tokens: int) -> list[int]:
    """The transcript's tokens. A draft changes only how long they take to find."""
    guesser = _Guesser(tokenizer, draft)
    tree.grow([guesser.after([])])
    node = tree.root
    tokens: list[int] = []
    while len(tokens) < most_tokens and (token := node.prediction.spoken) != END:
        tokens.append(token)
        if token in MARKS and token not in node.children and _ends_after_a_full_stop(node):
            break
        if repeated := _repeated(tokens):
            return tokens[:-repeated]
        if token not in node.children:
            tree.grow([[token, *guesser.after(tokens)][: most_tokens + 1 - len(tokens)]], node)
        node = node.children[token]
    return tokens


def _ends_after_a_full_stop(node: Node) -> bool:
    """Whether it is known that nothing more was said. Which mark closes a sentence has no bearing on that."""
    return FULL_STOP in node.children and node.children[FULL_STOP].prediction.spoken == END


def _repeated(tokens: Sequence[int]) -> int:
    """How many tokens at the end only repeat a phrase over and over. 0 unless the decoder is in a loop."""
    for period in range(1, len(tokens) // _LOOP_REPEATS + 1):
        length = max(_LOOP_REPEATS * period, _LOOP_TOKENS)
        if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
            return length - period
    return 0


class _Guesser:
    """Finds where a transcript that has left the draft is likely to rejoin it."""

    def __init__(self, tokenizer: Tokenizer, draft: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._draft = [*draft, FULL_STOP] if draft else []
        self._beginnings = list(itertools.accumulate((self._letters([token]) for token in draft), initial=""))

    def after(self, tokens: Sequence[int]) -> list[int]:
        if not self._draft:
            return []
        said = self._letters(tokens)
        distances = [Indel.distance(said, beginning) for beginning in self._beginnings]
        at = len(distances) - 1 - distances[::-1].index(min(distances))
        return self._draft[at : at + _GUESSED_TOKENS]

    def _letters(self, tokens: Sequence[int]) -> str:
        return "".join(c for c in self._tokenizer.decode(tokens).lower() if c.isalnum() or c == " ")
