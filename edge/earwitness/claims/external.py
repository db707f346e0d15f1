"""Another recogniser's text as the claim, whether that recogniser runs here or elsewhere."""

from typing import TYPE_CHECKING, Protocol

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.claims.spoken import UnreadableClaim, spoken_form
from earwitness.recognisers.deep_speech.transcriber import Transcription
from earwitness.verdict import ClaimKind

if TYPE_CHECKING:
    from earwitness.grammar import Grammar


class TextStream(Protocol):
    """One utterance on its way through a `TextRecogniser`."""

    def feed(self, samples: Floats) -> None:
        """Take the next 16 kHz samples, in 16-bit units."""

    def transcript(self) -> str:
        """The text if the utterance ended here. Feeding can go on afterwards."""


class TextRecogniser(Protocol):
    """A recogniser that turns samples into written text, such as Mozilla's."""

    def start(self) -> TextStream:
        """Begin an utterance. Streams are independent of each other."""


def external_claim(text: str, raw: Transcription, grammar: "Grammar | None") -> Claim | Refusal:
    """What there is to judge in a text. With a grammar, it must be exactly one of the commands."""
    if not text.strip() or not ctc.greedy(raw.log_probs):
        return Refusal("no-speech", text)
    try:
        spoken = spoken_form(text, raw.log_probs)
    except UnreadableClaim:
        return Refusal("unreadable-claim", text)
    command = grammar.parse(text) if grammar else None
    return (
        Refusal("no-command", text) if grammar and not command else Claim("external", text, spoken, command)
    )


class OtherRecogniser:
    """Claims whatever its recogniser writes."""

    kind: ClaimKind = "external"

    def __init__(self, recogniser: TextRecogniser, grammar: "Grammar | None") -> None:
        self.recogniser = recogniser
        self._grammar = grammar

    def start(self) -> "_Proposer":
        return _Proposer(self.recogniser.start(), self._grammar)


class _Proposer:
    def __init__(self, stream: TextStream, grammar: "Grammar | None") -> None:
        self._stream, self._grammar = stream, grammar

    def feed(self, samples: Floats, log_probs: Floats) -> None:
        self._stream.feed(samples)

    def propose(self, raw: Transcription) -> Claim | Refusal:
        return external_claim(self._stream.transcript(), raw, self._grammar)
