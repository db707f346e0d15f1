"""What the guard says of one utterance."""

from dataclasses import dataclass, field
from typing import Any, Literal

Reason = Literal[
    "accepted",
    "adversarial",
    "unsupported",
    "no-speech",
    "no-command",
    "unreadable-claim",
    "needs-confirmation",
]

# Where a claim comes from: our own transcript, the user's grammar, or another recogniser.
ClaimKind = Literal["transcript", "command", "external"]


@dataclass(frozen=True)
class Verdict:
    """The answer to "does this audio really say this claim?"."""

    accepted: bool
    reason: Reason
    transcript: str  # the claim that was judged
    score: float  # 0 to 1; higher means more likely an attack; 0 where there was no claim to judge
    evidence: dict[str, float]  # always has "wer" and "adr"
    intent: str | None = None  # with a grammar
    slots: dict[str, Any] = field(default_factory=dict)  # with a grammar
    kind: ClaimKind | None = None  # None where there was no claim to judge
    threshold: float | None = None  # the score above which this claim was an attack
    doubtful: bool = False  # it passed, but so narrowly that a device which can ask should

    @property
    def genuine(self) -> bool:
        """Whether it passed the gate. Unlike `accepted`, that is no licence to act."""
        return self.reason in ("accepted", "needs-confirmation")

    @property
    def narrowly_vetoed(self) -> bool:
        """Whether it is `unsupported` by the veto. The second opinion refuses before the gate measures."""
        return self.reason == "unsupported" and "disbelief" in self.evidence
