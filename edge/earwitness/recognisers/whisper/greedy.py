"""Whisper's own transcript: always the likeliest spoken token, found in few calls from a draft."""

import itertools
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from earwitness.recognisers.whisper.shapes import END, FULL_STOP, MARKS
from earwitness.recognisers.whisper.tokens import Tokenizer
from earwitness.recognisers.whisper.tree import Node, Tree

_GUESSED_TOKENS = 6  # a call costs about as much as six more tokens in it
_LOOP_ROUNDS = 3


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
        if token not in node.children:
            tree.grow([[token, *guesser.after(tokens)][: most_tokens + 1 - len(tokens)]], node)
        node = node.children[token]
    # People repeat themselves too, but only a loop outlasts the time that there was to say it in.
    return _without_loop(tokens) if len(tokens) == most_tokens else tokens


def _ends_after_a_full_stop(node: Node) -> bool:
    """Whether it is known that nothing more was said. Which mark closes a sentence has no bearing on that."""
    return FULL_STOP in node.children and node.children[FULL_STOP].prediction.spoken == END


def _without_loop(tokens: list[int]) -> list[int]:
    """If they end in a phrase that goes round and round, the tokens up to the end of its first round."""
    for period in range(1, len(tokens) // _LOOP_ROUNDS + 1):
        end = len(tokens)
        while end > period and tokens[end - 1] == tokens[end - 1 - period]:
            end -= 1
        if len(tokens) - end >= (_LOOP_ROUNDS - 1) * period:
            return tokens[:end]
    return tokens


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
        rest = self._draft[at:]
        if tokens and tokens[-1] in MARKS and rest == [FULL_STOP]:
            return []
        # The last word or two, and the full stop, aren't worth a call of their own.
        return rest if len(rest) <= _GUESSED_TOKENS * 3 // 2 else rest[:_GUESSED_TOKENS]

    def _letters(self, tokens: Sequence[int]) -> str:
        return "".join(c for c in self._tokenizer.decode(tokens).lower() if c.isalnum() or c == " ")
