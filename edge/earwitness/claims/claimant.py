"""What the guard needs of whatever proposes words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from earwitness.arrays import Floats
from earwitness.recognisers.deep_speech.transcriber import Transcription
from earwitness.verdict import ClaimKind, Reason

if TYPE_CHECKING:
    from earwitness.grammar import Command


@dataclass(frozen=True)
class Claim:
    """Words for the gate to judge."""

    kind: ClaimKind
    text: str  # as it is released
    spoken: str  # in the CTC alphabet
    command: "Command | None" = None


class Refusal(NamedTuple):
    """Why there is nothing to judge, and what was heard or claimed instead."""

    reason: Reason
    text: str


class Proposer(Protocol):
    """A claimant's work on one utterance."""

    def feed(self, samples: Floats, log_probs: Floats) -> None:
        """Take the next samples, in 16-bit units, and the steps of Deep Speech that they made final."""

    def propose(self, raw: Transcription) -> Claim | Refusal:
        """The claim if the utterance ended here. Feeding can go on afterwards."""


class Claimant(Protocol):
    """Deep Speech's own transcript, a grammar, or another recogniser. It serves any number of threads."""

    kind: ClaimKind

    def start(self) -> Proposer:
        """Begin an utterance."""
