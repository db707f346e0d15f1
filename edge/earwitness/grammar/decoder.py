"""Hearing a command in the recogniser's log probabilities."""

import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc import BLANK
from earwitness.grammar.familiarity import surprises
from earwitness.grammar.fit import fits
from earwitness.grammar.graph import Graph, Search, likeliest_sentences
from earwitness.grammar.meaning import Command
from earwitness.grammar.ties import Contest, Meaning
from earwitness.recognisers.deep_speech.network import NO_STEPS
from earwitness.recognisers.deep_speech.transcriber import Transcription

_CERTAIN_BLANK = -0.003
_LEAST_LOG_PROB = -50.0
_BLANK_COST_NATS = 2.0  # most errors are dropped words
# The recogniser is too sure of its first choice among likely letters, and not sure enough against the rest.
_PIVOT_NATS, _SHARPNESS = 4.0, 1.15
_SURPRISE_WEIGHT, _USUAL_SURPRISE = 0.4, 1.25
_HOPELESS_NATS, _HOPELESS_NATS_PER_CHARACTER = 15.0, 2.0  # no sentence that scores this badly would fit


def _telling_steps(log_probs: Floats, start: int = 0) -> Floats:
    """The steps from `start` on, without those that are sure to be blank but for the first of each run."""
    unsure = log_probs[:, BLANK] < _CERTAIN_BLANK
    unsure[1:] |= unsure[:-1].copy()
    return np.maximum(log_probs[start:][unsure[start:]], _LEAST_LOG_PROB)


def _scores(log_probs: Floats) -> Floats:
    """What the searches add up: 0 for the best label of each step, and less for the others."""
    scores = -_PIVOT_NATS * np.abs(log_probs / _PIVOT_NATS) ** _SHARPNESS
    scores[:, BLANK] -= _BLANK_COST_NATS
    return np.asarray(scores - scores.max(axis=1, keepdims=True))


def _advance(search: Search, log_probs: Floats, start: int) -> None:
    if len(telling := _telling_steps(log_probs, start)):
        search.advance(_scores(telling))


def _ranked(found: dict[str, float]) -> list[tuple[float, str, float]]:
    """Score, sentence and surprise, best first, without the recogniser's liking for familiar spellings."""
    commands = [" ".join(word for word in sentence.split() if word.islower()) for sentence in found]
    ranked = [
        (score + _SURPRISE_WEIGHT * (surprise - _USUAL_SURPRISE * len(command)), sentence.lower(), surprise)
        for (sentence, score), command, surprise in zip(
            found.items(), commands, surprises(commands), strict=True
        )
    ]
    return sorted(ranked, reverse=True)


class Decoder:
    """Listens for one command. Use it from one thread at a time.

    A beam search follows the graph as the audio arrives, so most talk is dismissed as soon as it ends. Only
    speech that stayed near the graph is searched again for rivals, which Kaldi can't do piece by piece.
    """

    def __init__(self, graph: Graph, meaning: Meaning) -> None:
        self._graph = graph
        self._meaning = meaning
        self._search: Search | None = Search(graph)
        self._steps = 0
        self._last_step = NO_STEPS

    def push(self, log_probs: Floats) -> None:
        """Take the next steps [steps, CLASSES] that have become final."""
        if self._search:
            steps = np.concatenate([self._last_step, log_probs])
            _advance(self._search, steps, len(self._last_step))
            self._steps += len(log_probs)
            self._last_step = steps[-1:]

    def best(self, raw: Transcription) -> Command | None:
        """The command that the whole utterance says, or None. More steps can be pushed afterwards."""
        # A search can't be copied or wound back. If the utterance goes on, the next call starts a new one.
        search, taken = (self._search, self._steps) if self._search else (Search(self._graph), 0)
        self._search = None
        _advance(search, raw.log_probs, taken)
        characters, score = search.best()
        if -score > _HOPELESS_NATS_PER_CHARACTER * characters + _HOPELESS_NATS:
            return None
        log_probs = _telling_steps(raw.log_probs)
        if not (found := likeliest_sentences(self._graph, _scores(log_probs), score)):
            return None
        (score, sentence, surprise), *rivals = _ranked(found)
        command = self._meaning(sentence)
        if command is None or not fits(log_probs, sentence, surprise):
            return None
        leads = {rival: score - theirs for theirs, rival, _ in reversed(rivals)}
        return None if Contest(log_probs, command, self._meaning).is_close(leads) else command
