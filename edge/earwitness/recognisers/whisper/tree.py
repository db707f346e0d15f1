"""The texts that the decoder has read for one encoding, as a prefix tree. No prefix is computed twice."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from earwitness.arrays import Floats
from earwitness.recognisers.whisper.model import Encoding, Model
from earwitness.recognisers.whisper.shapes import ENDINGS, HEAD_WIDTH, HEADS, LAYERS, PROMPT
from earwitness.recognisers.whisper.vocabulary import Prediction

_NODES_AT_ONCE = 128  # bounds attention's memory; the candidates for a command take far fewer
_HIDDEN = -1e9


@dataclass
class Node:
    """A token after some others. All but its first three fields are set when the decoder has read it."""

    token: int
    rows: tuple[int, ...]  # the numbers of the nodes that lead to it, and its own
    children: dict[int, "Node"] = field(default_factory=dict)
    embedding: Floats = field(init=False)
    state: Floats = field(init=False)
    prediction: Prediction = field(init=False)


class Tree:
    """Not thread-safe."""

    def __init__(self, model: Model, encoding: Encoding) -> None:
        self._model, self._encoding = model, encoding
        self._top = Node(PROMPT[0], (0,))
        self.root = self._top.children[PROMPT[1]] = Node(PROMPT[1], (0, 1))
        self._unread = [self._top, self.root]
        self._count = 2
        self._memory = np.empty((2 * LAYERS, HEADS, 0, HEAD_WIDTH), np.float32)
        self._endings = model.vocabulary.rows(list(ENDINGS))

    def grow(self, texts: Iterable[Sequence[int]], after: Node | None = None) -> None:
        """Have the decoder read whatever is new in those texts, which follow a node or begin a transcript."""
        for tokens in texts:
            node = after or self.root
            for token in tokens:
                if token not in node.children:
                    node.children[token] = Node(token, (*node.rows, self._count))
                    self._unread.append(node.children[token])
                    self._count += 1
                node = node.children[token]
        while self._unread:
            self._read(self._unread[:_NODES_AT_ONCE])
            del self._unread[:_NODES_AT_ONCE]

    def log_probs(self, tokens: Sequence[int]) -> tuple[Floats, Floats]:
        """For each token of a text in the tree and for its end: its log probability, and the likeliest's."""
        nodes = [self.root]
        for token in tokens:
            nodes.append(nodes[-1].children[token])
        logits = [node.state @ child.embedding for node, child in itertools.pairwise(nodes)]
        logits.append(np.logaddexp.reduce(self._endings @ nodes[-1].state))
        own = np.array(
            [logit - node.prediction.normaliser for logit, node in zip(logits, nodes, strict=True)],
            np.float32,
        )
        own = np.minimum(own, 0)
        return own, np.maximum(own, np.array([node.prediction.best_log_prob for node in nodes], np.float32))

    def _read(self, nodes: Sequence[Node]) -> None:
        model, first = self._model, nodes[0].rows[-1]
        seen = np.zeros((len(nodes), first + len(nodes)), bool)
        for row, node in zip(seen, nodes, strict=True):
            row[list(node.rows)] = True
        columns = np.flatnonzero(seen.any(0))
        mask = np.where(seen[:, columns], np.float32(0), np.float32(_HIDDEN))
        past = self._memory.take(columns[: -len(nodes)], axis=2)
        embedding = model.vocabulary.rows([node.token for node in nodes])
        depths = np.array([len(node.rows) - 1 for node in nodes])
        states, added = model.decode(self._encoding, embedding, depths, mask, past)
        self._keep(first, added)
        if nodes[0] is self._top:  # what follows it is given
            nodes, embedding, states = nodes[1:], embedding[1:], states[1:]
        for at, prediction in enumerate(model.vocabulary.predict(states)):
            nodes[at].embedding, nodes[at].state, nodes[at].prediction = embedding[at], states[at], prediction

    def _keep(self, first: int, added: Floats) -> None:
        end = first + added.shape[2]
        if end > self._memory.shape[2]:
            roomier = np.empty((2 * LAYERS, HEADS, end + max(16, first // 2), HEAD_WIDTH), np.float32)
            roomier[:, :, :first] = self._memory[:, :, :first]
            self._memory = roomier
        self._memory[:, :, first:end] = added
