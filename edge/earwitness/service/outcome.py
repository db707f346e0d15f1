"""What became of one utterance, whichever way it came."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from earwitness.arrays import Floats
from earwitness.audio.utterances import Flaw
from earwitness.verdict import Reason, Verdict

REASONS = (*get_args(Reason), *get_args(Flaw), "overloaded", "wake")


@dataclass(frozen=True)
class Outcome:
    """What the publisher is told."""

    start_s: float  # in the stream, or in the request
    end_s: float
    reason: Reason | Flaw | Literal["overloaded", "wake"]
    verdict: Verdict | None = None  # None if it was refused without being judged
    blocks: list[Floats] = field(default_factory=list, repr=False, compare=False)  # a blocked attack's audio
    client: str | None = None  # who sent it to `serve`

    @property
    def accepted(self) -> bool:
        """Whether it is a command to act on."""
        return self.reason == "accepted"
