"""What outlives an utterance. `listen` and `serve` each judge through one session.

An attack's score varies with the room and the moment, so enough tries might find a low one. For a while after
a block, a claim must therefore meet the strict threshold. This is no lock: nearly every real voice meets it,
and nothing gets stricter however many attacks come.
What only the strict threshold blocks doesn't prolong that time, or an owner who repeats a command would.
"""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from earwitness.audio.files import read_audio
from earwitness.claims.claimant import Claim, Refusal
from earwitness.service.challenge.throttle import Throttle
from earwitness.shipped import examples
from earwitness.verdict import Verdict

if TYPE_CHECKING:
    from earwitness.guard import Guard, Utterance

STRICT_S = 300.0
AWAKE_S = 5.0  # how long after the wake phrase a command may begin


class Judgement(NamedTuple):
    """A verdict, and whether even the usual gate blocked it."""

    verdict: Verdict
    alarming: bool


class Session:
    """A guard with a memory. Judge on one thread, so that of tries made at once only one comes first."""

    def __init__(
        self, guard: "Guard", strict_s: float = STRICT_S, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.guard = guard
        self._strict_s = strict_s
        self._clock = clock
        self._strict_until = -math.inf
        self._awake_until = self._waker_db = -math.inf
        self.throttle = Throttle(clock)

    @property
    def strict(self) -> bool:
        """Whether an attack was blocked a short while ago."""
        return self._clock() < self._strict_until

    def wake(self, at_s: float, level_db: float) -> None:
        """The wake phrase ended at that time, and was that loud."""
        self._awake_until, self._waker_db = at_s + AWAKE_S, level_db

    def sleep(self) -> None:
        """The next command needs the wake phrase again."""
        self._awake_until = -math.inf

    def awake(self, at_s: float, background_db: float) -> bool:
        """Whether an utterance that begins then has had its wake phrase, and not from its background."""
        return at_s < self._awake_until and self._waker_db > background_db

    def warm_up(self, external: bool = False) -> None:
        """Run every network once, so that a broken one fails now. `external` claims need more of them."""
        example = next(each for each in examples() if each.kind == "genuine")
        utterance = self.guard.begin(woken=True)
        utterance.feed(read_audio(example.path))
        utterance.propose(example.text if external else None)
        # Whatever was proposed, a grammar that lacks the example included, the gate gets a claim to judge.
        kind = "external" if external else self.guard.claimant.kind
        if kind != "transcript":
            utterance.hearing().second_opinion().score([example.text])
        utterance.judge(Claim(kind, example.text, example.text))

    def judge(self, utterance: "Utterance", text: str | None = None) -> Verdict:
        """The final verdict on an utterance, or on another recogniser's `text` for it."""
        return self.record(self.preview(utterance, text))

    def preview(self, utterance: "Utterance", text: str | None = None) -> Judgement:
        """What happens if the utterance ends here. Pass it to `record` if it does."""
        return self.weigh(utterance, utterance.propose(text))

    def weigh(self, utterance: "Utterance", claim: Claim | Refusal) -> Judgement:
        """`preview`, for words that have been chosen already."""
        strict = self.strict
        verdict = utterance.judge(claim, strict=strict)
        if strict and verdict.reason == "adversarial":
            return Judgement(verdict, alarming=utterance.judge(claim).reason == "adversarial")
        return Judgement(verdict, alarming=verdict.reason == "adversarial")

    def record(self, judgement: Judgement) -> Verdict:
        """Take note of a final judgement, and return its verdict."""
        if judgement.alarming:
            self.alarm()
        return judgement.verdict

    def alarm(self) -> None:
        """Be strict, counting from now."""
        self._strict_until = self._clock() + self._strict_s
