"""A grammar's best command as the claim."""

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.grammar import Grammar
from earwitness.recognisers.deep_speech.transcriber import Transcription
from earwitness.verdict import ClaimKind


class Commands:
    """Claims one of the grammar's sentences, or nothing."""

    kind: ClaimKind = "command"

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def start(self) -> "_Proposer":
        return _Proposer(self._grammar)


class _Proposer:
    def __init__(self, grammar: Grammar) -> None:
        self._decoder = grammar.start()

    def feed(self, samples: Floats, log_probs: Floats) -> None:
        if len(log_probs):
            self._decoder.push(log_probs)

    def propose(self, raw: Transcription) -> Claim | Refusal:
        if not (heard := ctc.greedy(raw.log_probs)):
            return Refusal("no-speech", "")
        if (command := self._decoder.best(raw)) is None:
            return Refusal("no-command", heard)
        return Claim("command", command.sentence, command.sentence, command)
