"""Making it a bad bet to replay an attack until the secret views happen to pass it.

An attack's score varies from draw to draw, so enough tries would find a low one. For a while after a block, a
claim must therefore meet the strict threshold, and then the usual one under several fresh draws: luck would
have to strike each time. This is no lock. A real voice scores low under nearly every draw, and nothing gets
stricter however many attacks come. What only the strict threshold blocks doesn't prolong the strictness, or
an owner who repeats a command would keep it going.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from earwitness.verdict import Verdict

if TYPE_CHECKING:
    from earwitness.guard import Utterance

STRICT_S = 300.0
CONFIRMING_DRAWS = 3


class Judgement(NamedTuple):
    """A verdict, and whether even the usual gate blocked it."""

    verdict: Verdict
    alarming: bool


class Strictness:
    """Remembers when an attack was last blocked. One serves any number of threads."""

    def __init__(self, strict_s: float = STRICT_S, clock: Callable[[], float] = time.monotonic) -> None:
        self._strict_s = strict_s
        self._clock = clock
        self._until = -math.inf
        self._judging = threading.RLock()

    @property
    def active(self) -> bool:
        """Whether the gate is strict now."""
        return self._clock() < self._until

    def judge(self, utterance: "Utterance", claim: str | None = None) -> Verdict:
        """Give the final verdict. Tries made at once are judged in turn, so only one meets the usual gate."""
        with self._judging:
            return self.record(self.preview(utterance, claim))

    def preview(self, utterance: "Utterance", claim: str | None = None) -> Judgement:
        """What happens if the utterance ends here. Pass it to `record` if it does."""
        strict = self.active
        verdict = utterance.finish(claim, strict=strict)
        if strict and verdict.reason == "adversarial":
            return Judgement(verdict, alarming=not utterance.finish(claim).accepted)
        if strict and verdict.accepted:
            for _ in range(CONFIRMING_DRAWS):
                utterance.redraw()
                if not (again := utterance.finish(claim)).accepted:
                    return Judgement(again, alarming=True)
        return Judgement(verdict, alarming=verdict.reason == "adversarial")

    def record(self, judgement: Judgement) -> Verdict:
        """Take note of a final judgement, and return its verdict."""
        if judgement.alarming:
            self.alarm()
        return judgement.verdict

    def alarm(self) -> None:
        """Be strict, counting from now."""
        with self._judging:
            self._until = self._clock() + self._strict_s
