"""The listening core: blocks of a stream in, one outcome for each utterance out. No threads, clock or I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.audio.utterances import Cut, Cutter, Timing
from earwitness.service.outcome import Outcome
from earwitness.service.session import STRICT_S, Judgement, Session

if TYPE_CHECKING:
    from earwitness.guard import Guard, Utterance

MAX_LAG_S = 2.0  # further behind a live stream than this, utterances are refused
_CAUGHT_UP_S = 0.1


class Loop:
    """Cuts one stream into utterances, and runs the guard on each while it is spoken."""

    def __init__(self, guard: "Guard", timing: Timing | None = None, strict_s: float = STRICT_S) -> None:
        self._timing = timing
        self._cutter = Cutter(timing)
        self._samples = 0
        self._origin = 0  # the sample at which the cutter began
        # On the stream's own clock, a recording gets the verdicts that it would get live.
        self.session = Session(guard, strict_s, lambda: self.seconds)
        self._utterance: Utterance | None = None
        self._blocks: list[Floats] = []
        self._early: Judgement | None = None
        self._overloaded = False

    @property
    def seconds(self) -> float:
        """How much of the stream has been fed."""
        return self._samples / RATE

    @property
    def idle(self) -> bool:
        """Whether nobody is speaking, so that the next blocks are in no hurry."""
        return self._cutter.idle

    def feed(self, samples: Floats, lag_s: float | None = None) -> list[Outcome]:
        """Take 16 kHz mono samples within ±1, and return the outcomes of the utterances that they end.

        For a live stream, `lag_s` is how long ago they were captured. With no lag there is time to judge
        during the wait for the end of speech, so that the verdict is ready when the end is declared.
        """
        self._samples += len(samples)
        outcomes = self._follow(self._cutter.push(samples), behind=lag_s is not None and lag_s > MAX_LAG_S)
        caught_up = lag_s is not None and lag_s < _CAUGHT_UP_S
        if caught_up and self._utterance and not self._early and self._cutter.pausing:
            self._early = self.session.preview(self._utterance)
        return outcomes

    def gap(self) -> None:
        """Audio was lost since the last block. An utterance that it touches is refused."""
        self._cutter.gap()

    def close(self) -> list[Outcome]:
        """End the stream, and judge what was being said."""
        outcomes = self._follow(self._cutter.close(), behind=False)
        self._begin_again()
        return outcomes

    def break_off(self) -> list[Outcome]:
        """The stream has stopped, and may go on later. Speech on either side of the break is refused."""
        cuts = [event for event in self._cutter.close() if isinstance(event, Cut)]
        outcomes = [self._conclude(replace(cut, flaw=cut.flaw or "gap")) for cut in cuts]
        self._begin_again()
        self._cutter.gap()
        return outcomes

    def hear(self, blocks: Iterable[Floats]) -> Iterator[Outcome]:
        """Listen to a whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.close()

    def _begin_again(self) -> None:
        self._cutter, self._origin = Cutter(self._timing), self._samples
        self._forget_utterance()

    def _forget_utterance(self) -> None:
        self._utterance, self._blocks, self._early, self._overloaded = None, [], None, False

    def _follow(self, events: list[Floats | Cut], behind: bool) -> list[Outcome]:
        outcomes = []
        for event in events:
            self._overloaded |= behind
            if isinstance(event, Cut):
                outcomes.append(self._conclude(event))
                self._forget_utterance()
            elif self._overloaded:
                self._utterance = None
            else:
                self._utterance = self._utterance or self.session.guard.begin()
                self._utterance.feed(event)
                self._blocks.append(event)
                self._early = None
        return outcomes

    def _conclude(self, cut: Cut) -> Outcome:
        start_s, end_s = (self._origin + cut.start) / RATE, min(self._origin + cut.stop, self._samples) / RATE
        if cut.flaw or self._overloaded or self._utterance is None:
            return Outcome(start_s, end_s, cut.flaw or "overloaded")
        verdict = self.session.record(self._early or self.session.preview(self._utterance))
        kept = self._blocks if verdict.reason == "adversarial" else []
        return Outcome(start_s, end_s, verdict.reason, verdict, kept)
