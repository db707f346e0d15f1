"""Hearing a command in log probabilities."""

from typing import TYPE_CHECKING

import numpy as np

from earwitness.arrays import Floats
from earwitness.speech.ctc import BLANK, steps_needed
from earwitness.speech.grammar.graph import Search
from earwitness.speech.grammar.meaning import Command
from earwitness.speech.transcriber import Transcription

if TYPE_CHECKING:
    from earwitness.speech.grammar import Grammar


def step_scores(log_probs: Floats) -> Floats:
    scores = log_probs[log_probs[:, BLANK] < -0.001]
    scores[:, BLANK] -= 2
    return scores - scores.max(axis=1, keepdims=True)


class Decoder:
    def __init__(self, grammar: "Grammar") -> None:
        self._grammar = grammar

    def push(self, log_probs: Floats) -> None:
        pass

    def best(self, raw: Transcription) -> Command | None:
        scores = step_scores(raw.log_probs)
        search = Search(self._grammar.graph, 25, 300)
        search.advance(scores)
        if not (found := search.best()):
            return None
        sentence, path = found
        if -scores[np.arange(len(path)), path].sum() > 1.2 * len(sentence):
            return None
        return self._grammar.meaning(sentence) if steps_needed(sentence) <= len(raw.log_probs) else None
