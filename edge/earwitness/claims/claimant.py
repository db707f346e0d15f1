"""What the guard needs of whatever proposes words."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.detection.gate import Finding
from earwitness.detection.hearing import Hearing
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
    evidence: dict[str, float] = field(default_factory=dict)  # the second opinion's


@dataclass(frozen=True)
class Refusal:
    """Why no words may pass, and what was heard or claimed instead."""

    reason: Reason
    text: str
    evidence: dict[str, float] = field(default_factory=dict)
    suspects: tuple[Claim, ...] = ()  # if the gate calls one of these an attack, that is the verdict instead
    finding: Finding | None = None  # of the detector that refused another recogniser's text


class Proposer(Protocol):
    """A claimant's work on one utterance."""

    def feed(self, samples: Floats) -> None:
        """Take the next samples, in 16-bit units."""

    def propose(self, hearing: Hearing) -> Claim | Refusal:
        """The claim if the utterance ended here. Feeding can go on afterwards."""


class Claimant(Protocol):
    """Deep Speech's own transcript, a grammar, or another recogniser. It serves any number of threads."""

    kind: ClaimKind

    def start(self) -> Proposer:
        """Begin an utterance."""


class StatelessClaimant(ABC):
    """A claimant that keeps nothing between blocks, so it is its own proposer. Silence gets no claim."""

    def start(self) -> Proposer:
        return self

    def feed(self, samples: Floats) -> None:  # noqa: B027
        pass

    def propose(self, hearing: Hearing) -> Claim | Refusal:
        heard = ctc.greedy(hearing.raw.log_probs)
        return self._claim(hearing, heard) if heard else Refusal("no-speech", "")

    @abstractmethod
    def _claim(self, hearing: Hearing, heard: str) -> Claim | Refusal:
        """The claim for speech in which Deep Speech `heard` something."""
