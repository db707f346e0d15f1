"""The listening core: blocks of a stream in, one outcome for each utterance out. No threads, clock or I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.audio.tape import Tape
from earwitness.audio.utterances import Cut, Cutter, Timing
from earwitness.audio.voice_activity import FRAME_SAMPLES, SILENT
from earwitness.service.outcome import Outcome
from earwitness.service.session import STRICT_S, Judgement, Session

if TYPE_CHECKING:
    from earwitness.guard import Guard, Utterance
    from earwitness.service.listen.spotter import Spotter, Wake

MAX_LAG_S = 2.0  # further behind a live stream than this, utterances are refused
_CAUGHT_UP_S = 0.1
_USUAL_TALKER_DB = -20.0  # until a command has been heard
_DROWNED_DB, _DROWNED_BY_TALK_DB = 6.0, 12.0  # how near the talker a steady noise must be, and any other
_IDLE_FRAMES = 16  # less than the shortest utterance with its end silence, so that no verdict is later
_WAKE_FRAMES = 60  # for this long, a new sound may be the wake phrase


@dataclass
class _Attempt:
    """The guard's work on the frames from `start` to `stop`."""

    utterance: "Utterance"
    start: int
    stop: int
    judgement: Judgement | None = None


def _is_command(judgement: Judgement) -> bool:
    """Whether the gate had a command to judge, however that ended."""
    verdict = judgement.verdict
    return verdict.intent is not None or (verdict.narrowly_vetoed and verdict.kind != "transcript")


class Loop:
    """Cuts one stream into utterances, and runs the guard on each while it is spoken.

    With a wake phrase only the spotter runs, until it has heard the phrase.
    """

    def __init__(self, guard: "Guard", timing: Timing | None = None, strict_s: float = STRICT_S) -> None:
        self._timing = timing
        self._samples = 0
        self._first: tuple[Cut, Judgement] | None = None  # a whole command, after which more was awaited
        # On the stream's own clock, a recording gets the verdicts that it would get live.
        self.session = Session(guard, strict_s, lambda: self.seconds)
        self._begin_again()

    @property
    def seconds(self) -> float:
        """How much of the stream has been fed."""
        return self._samples / RATE

    @property
    def idle(self) -> bool:
        """Whether nobody is speaking to the device, so that the next blocks are in no hurry."""
        if (cut := self._cutter.current) is None or cut.flaw == "too-long":
            return True
        return not self._heeds(cut) and cut.stop - cut.start > _WAKE_FRAMES

    @property
    def din_db(self) -> float | None:
        """The level of the background, if it is near enough to the talker's to drown commands."""
        if (cut := self._cutter.current) and cut.flaw == "too-long":
            return (
                cut.level_db
                if cut.level_db > (self._cutter.talker_db or SILENT) - _DROWNED_BY_TALK_DB
                else None
            )
        floor_db = self._tape[self._tape.end - 1].floor_db if self._tape.end else SILENT
        return floor_db if floor_db > (self._cutter.talker_db or _USUAL_TALKER_DB) - _DROWNED_DB else None

    def feed(
        self, samples: Floats, lag_s: float | None = None, *, loudspeaker: bool = False
    ) -> list[Outcome]:
        """Take 16 kHz mono samples within ±1, and return the outcomes of the utterances that they end.

        For a live stream, `lag_s` is how long ago they were captured. With no lag there is time to judge
        during the wait for the end of speech, so that the verdict is ready when the end is declared.
        `loudspeaker` says that the device itself was talking in them.
        """
        self._samples += len(samples)
        if loudspeaker:
            self._tape.spoil("loudspeaker", len(samples))
        self._tape.add(samples, self._patience())
        self._behind = lag_s is not None and lag_s > MAX_LAG_S
        outcomes = [*self._spot(), *self._conclude_all(self._cutter.advance(self._tape.end))]
        if (cut := self._cutter.current) and self._worth_hearing(cut):
            self._hear(cut)
            if lag_s is not None and lag_s < _CAUGHT_UP_S and not self._cutter.until_pausing:
                self._judge(cut)
        self._tape.forget(self._cutter.oldest_needed)
        return outcomes

    def gap(self) -> None:
        """Audio was lost since the last block. An utterance that it touches is refused."""
        self._tape.spoil("gap")

    def close(self) -> list[Outcome]:
        """End the stream, and judge what was being said."""
        self._tape.close()
        outcomes = [*self._spot(closed=True), *self._conclude_all(self._cutter.close())]
        self._begin_again()
        return outcomes

    def break_off(self) -> list[Outcome]:
        """The stream has stopped, and may go on later. Speech on either side of the break is refused."""
        self._tape.close()
        self._behind, self._first = True, None  # so that nothing more is judged
        cuts = (replace(cut, flaw=cut.flaw or "gap") for cut in self._cutter.close())
        outcomes = list(self._conclude_all(cuts))
        self._begin_again()
        self.gap()
        return outcomes

    def hand_over(self) -> Tape:
        """Give up the stream so far, for a challenge to go on with. Until that is over, call `skip`."""
        tape = self._tape
        self._begin_again()
        return tape

    def skip(self, samples: int) -> None:
        """Count audio that was not for the loop."""
        self._samples += samples
        self._origin += samples

    def hear(self, blocks: Iterable[Floats]) -> Iterator[Outcome]:
        """Listen to a whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.close()

    def _begin_again(self) -> None:
        self._tape, self._origin = Tape(), self._samples
        self._cutter = Cutter(self._tape, self._timing, self._finished)
        self._attempt: _Attempt | None = None
        self._first = None
        self._behind = False
        self._overloaded_at = -1  # the last frame of an utterance that there was no time for
        self._concluded_at = 0  # the end of the last command
        self.session.sleep()
        self._spotter: Spotter | None = None
        if (grammar := self.session.guard.grammar) and grammar.templates.wake != "":
            from earwitness.service.listen import spotter

            self._spotter = spotter.Spotter(self._tape, self.session.guard.recogniser, grammar.templates.wake)

    def _patience(self) -> int:
        """How many frames can wait to be heard together without making anything late."""
        if self.idle:
            return _IDLE_FRAMES
        cut = self._cutter.current
        return int(min(_IDLE_FRAMES, self._cutter.until_pausing)) if cut and self._heeds(cut) else 1

    def _seconds_at(self, frame: int) -> float:
        return min(self._origin + frame * FRAME_SAMPLES, self._samples) / RATE

    def _spot(self, closed: bool = False) -> Iterator[Outcome]:
        """Let the spotter catch up, and keep the cutter in step with it, whatever the size of the blocks."""
        while self._spotter and (until := self._spotter.next_stop(closed)) is not None:
            yield from self._conclude_all(self._cutter.advance(until))
            wake = self._spotter.step(flush=closed and until == self._tape.end, skip=self._behind)
            if wake and self._wakes(wake):
                self.session.wake(self._seconds_at(wake.stop), wake.level_db)
                self._cutter.begin_at(wake.stop)
                self._attempt = self._first = None
                yield Outcome(self._seconds_at(wake.start), self._seconds_at(wake.stop), "wake")

    def _wakes(self, wake: "Wake") -> bool:
        """Not if the device said the phrase itself, or it is a part of a command: "turn off the computer"."""
        cut = self._cutter.current
        inside = cut is not None and self._heeds(cut) and cut.start < wake.start and not wake.first_words
        return not (inside or wake.stop <= self._concluded_at or self._tape.damage(wake.start, wake.stop))

    def _heeds(self, cut: Cut) -> bool:
        return self._spotter is None or self.session.awake(self._seconds_at(cut.start), cut.background_db)

    def _worth_hearing(self, cut: Cut) -> bool:
        if self._behind:
            self._overloaded_at = cut.stop - 1
        return not cut.flaw and self._overloaded_at < cut.start and self._heeds(cut)

    def _begin(self) -> "Utterance":
        return self.session.guard.begin(woken=True)

    def _hear(self, cut: Cut) -> _Attempt:
        attempt = self._attempt
        if attempt is None or attempt.start != cut.start or attempt.stop > cut.stop:
            attempt = self._attempt = _Attempt(self._begin(), cut.start, cut.start)
        if attempt.stop < cut.stop:
            attempt.utterance.feed(self._tape.samples(attempt.stop, cut.stop))
            attempt.stop, attempt.judgement = cut.stop, None
        return attempt

    def _judge(self, cut: Cut) -> Judgement:
        attempt = self._hear(cut)
        attempt.judgement = attempt.judgement or self.session.preview(attempt.utterance)
        return attempt.judgement

    def _finished(self, cut: Cut) -> bool:
        """Whether a short pause ends the utterance. What is no command yet may be the "don't" before one."""
        if not self._worth_hearing(cut):
            return cut.flaw in ("noise", "loudspeaker") or self.session.guard.grammar is None
        judgement = self._judge(cut)
        if not self._hear(cut).utterance.may_continue() or self._two_commands(cut):
            return True
        self._first = (cut, judgement) if _is_command(judgement) else self._first
        return False

    def _two_commands(self, cut: Cut) -> bool:
        """Whether what followed a whole command is not more of it, but another."""
        if self._first is None or self._first[0].start != cut.start or _is_command(self._judge(cut)):
            return False
        rest = self._begin()
        rest.feed(self._tape.samples(self._first[0].stop, cut.stop))
        return self.session.preview(rest).verdict.genuine

    def _with_soft_ending(self, cut: Cut) -> tuple[Cut, Judgement]:
        """Over a background, last words may be too soft to tell by level. They count in a command."""
        judgement = self._judge(cut)
        blocked = judgement.alarming or judgement.verdict.narrowly_vetoed  # and so gets no further try
        if cut.background_db == SILENT or blocked or not self._hear(cut).utterance.may_continue():
            return cut, judgement
        shortest = len(judgement.verdict.transcript) if judgement.verdict.genuine else 0
        for stop in self._cutter.soft_endings(cut):
            longer = self._judge(ending := replace(cut, stop=stop))
            if longer.verdict.genuine and len(longer.verdict.transcript) > shortest:
                self._cutter.begin_at(stop)
                return ending, longer
        return cut, judgement

    def _conclude_all(self, cuts: Iterable[Cut]) -> Iterator[Outcome]:
        for cut in cuts:
            if self._worth_hearing(cut):
                if self._first and self._two_commands(cut):
                    self._cutter.begin_at(self._first[0].stop)
                    yield self._conclude(*self._first)
                else:
                    yield self._conclude(*self._with_soft_ending(cut))
            elif self._heeds(cut):
                yield Outcome(
                    self._seconds_at(cut.start), self._seconds_at(cut.stop), cut.flaw or "overloaded"
                )
            self._first = None

    def _conclude(self, cut: Cut, judgement: Judgement) -> Outcome:
        verdict, self._attempt = self.session.record(judgement), None
        if _is_command(judgement):
            self.session.sleep()
            self._concluded_at = cut.stop
        if verdict.genuine:
            self._cutter.talker_db = cut.level_db
        kept = [self._tape.samples(cut.start, cut.stop)] if verdict.reason == "adversarial" else []
        return Outcome(self._seconds_at(cut.start), self._seconds_at(cut.stop), verdict.reason, verdict, kept)
