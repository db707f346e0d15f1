"""Hearing a command in the recogniser's log probabilities."""

import numpy as np

from earwitness.arrays import Floats
from earwitness.speech.ctc import BLANK
from earwitness.speech.grammar.familiarity import surprises
from earwitness.speech.grammar.fit import MOST_MISFIT_PER_CHARACTER, fits
from earwitness.speech.grammar.graph import Graph, Search, likeliest_sentences
from earwitness.speech.grammar.meaning import Command
from earwitness.speech.grammar.ties import Contest, Meaning
from earwitness.speech.transcriber import Transcription

_CERTAIN_BLANK = -0.003
_LEAST_LOG_PROB = -50.0
_BLANK_COST_NATS = 2.0  # most errors are dropped words
# The recogniser is too sure of its first choice among likely letters, and not sure enough against the rest.
_PIVOT_NATS, _SHARPNESS = 4.0, 1.15
_SURPRISE_WEIGHT, _USUAL_SURPRISE = 0.4, 1.25
_HOPELESS_NATS = 40.0  # beyond the most misfit that the characters so far could have


def _telling_steps(log_probs: Floats) -> Floats:
    """Without the steps that are sure to be blank, but for one that stands for each run of them."""
    unsure = log_probs[:, BLANK] < _CERTAIN_BLANK
    unsure[1:] |= unsure[:-1].copy()
    return np.maximum(log_probs[unsure], _LEAST_LOG_PROB)


def _scores(log_probs: Floats) -> Floats:
    """What the searches add up: 0 for the best label of each step, and less for the others."""
    scores = -_PIVOT_NATS * np.abs(log_probs / _PIVOT_NATS) ** _SHARPNESS
    scores[:, BLANK] -= _BLANK_COST_NATS
    return np.asarray(scores - scores.max(axis=1, keepdims=True))


class Decoder:
    """Listens for one command. Use it from one thread at a time.

    A beam search follows the graph as the audio arrives, so most talk is dismissed as soon as it ends. Only
    speech that stayed near the graph is searched again for rivals, which Kaldi can't do piece by piece.
    """

    def __init__(self, graph: Graph, meaning: Meaning) -> None:
        self._graph = graph
        self._meaning = meaning
        self._search = Search(graph)

    def push(self, log_probs: Floats) -> None:
        """Take the next steps [steps, CLASSES] that have become final."""
        if len(telling := _telling_steps(log_probs)):
            self._search.advance(_scores(telling))

    def best(self, raw: Transcription) -> Command | None:
        """The command that the whole utterance says, or None. More steps can be pushed afterwards."""
        characters, score = self._search.leader()
        if -score > MOST_MISFIT_PER_CHARACTER * characters + _HOPELESS_NATS:
            return None
        log_probs = _telling_steps(raw.log_probs)
        if not len(log_probs) or not (found := likeliest_sentences(self._graph, _scores(log_probs))):
            return None
        ranked = [
            (score + _SURPRISE_WEIGHT * (surprise - _USUAL_SURPRISE * len(sentence)), sentence, surprise)
            for (sentence, score), surprise in zip(found.items(), surprises(list(found)), strict=True)
        ]
        (score, sentence, surprise), *rivals = sorted(ranked, reverse=True)
        command = self._meaning(sentence)
        if command is None or not fits(log_probs, sentence, surprise):
            return None
        leads = {rival: score - theirs for theirs, rival, _ in rivals}
        return None if Contest(log_probs, command, self._meaning).is_close(leads) else command
