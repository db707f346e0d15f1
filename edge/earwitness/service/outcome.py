"""What became of one utterance, whichever way it came."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from earwitness.arrays import Floats
from earwitness.audio.utterances import Flaw
from earwitness.verdict import Reason, Verdict

REASONS = (*get_args(Reason), *get_args(Flaw), "overloaded", "wake", "unconfirmed")

Result = Literal[
    "asked", "throttled", "confirmed", "wrong", "absent", "adversarial", "interrupted", "unspoken"
]


@dataclass(frozen=True)
class Challenge:
    """How the challenge for a command stands."""

    result: Result
    failures: int  # in a row
    wait_s: float = 0.0  # until another is asked
    asked: tuple[str, ...] | None = None  # told only once it is over
    heard: tuple[str, ...] | None = None  # None unless it was as many words as were asked
    score: float | None = None  # the gate's, of a right answer


@dataclass(frozen=True)
class Outcome:
    """What the publisher is told."""

    start_s: float  # in the stream, or in the request
    end_s: float
    reason: Reason | Flaw | Literal["overloaded", "wake", "unconfirmed"]
    verdict: Verdict | None = None  # None if it was refused without being judged
    blocks: list[Floats] = field(default_factory=list, repr=False, compare=False)  # a blocked attack's audio
    client: str | None = None  # who sent it to `serve`
    challenge: Challenge | None = None

    @property
    def accepted(self) -> bool:
        """Whether it is a command to act on."""
        return self.reason == "accepted"

    @property
    def alert(self) -> bool:
        """Whether the owner should hear of it: a blocked attack, or one failed challenge too many."""
        failed = self.reason == "unconfirmed" and self.challenge is not None and self.challenge.wait_s > 0
        return failed or self.reason == "adversarial"
