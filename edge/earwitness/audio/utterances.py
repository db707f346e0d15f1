"""Cutting an endless stream into utterances. No cut depends on the size of the caller's blocks.

An utterance is the run of the loudest talker. Whenever something louder comes, the threshold is drawn again
and the run is traced back from there, so a television is an utterance only until somebody speaks over it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from earwitness.arrays import Floats
from earwitness.audio.foreground import MEMORY_FRAMES, Threshold, threshold_for
from earwitness.audio.tape import Damage, Tape
from earwitness.audio.voice_activity import FRAME_MS, FRAME_SAMPLES, SILENT, SUSTAIN_FRAMES

# Why an utterance is not a whole one: damage, the length cap, or being a noise.
Flaw = Literal[Damage, "too-long", "noise"]

_TAIL_FRAMES = 8  # kept after the last speech, for weak final consonants
_CROWDED_PRE_ROLL, _CROWDED_TAIL = 7, 7  # over a background, whose words would be heard as the talker's
_MASKED_FRAMES = 11  # a background hides the soft words around a pause, which then seems this much longer
_ONSET_FRAMES = 8  # a word that begins softly, as "with" does, is this long in becoming surely the talker's
_TRAILING_FRAMES = 16  # and one that trails off is this long in ending
_SAME_TALKER_DB, _SOFT_DB = 6.0, 8.0
_PAUSE_SHARE = 0.6  # of the end silence; few pauses between words are longer
_LOUDER_DB = 0.5
_DIN_FADE_DB = 0.03  # for each frame, so that a talker needn't top the loudest moment of a whole evening
_NOISE_DB = 6.0
_MURMUR_DB = 15.0  # a café swells this far over its own floor, and a recogniser finds words in that


@dataclass(frozen=True)
class Timing:
    """Where utterances begin and end."""

    pre_roll_ms: int = 300
    end_silence_ms: int = 700
    unfinished_ms: int = 700  # how much longer the pause may be in what isn't finished
    max_utterance_s: float = 20.0


@dataclass(frozen=True)
class Cut:
    """An utterance, with its pre-roll and tail, in frames of the tape."""

    start: int
    stop: int
    level_db: float  # of its loudest syllable
    background_db: float  # what is no louder was taken for a background; SILENT without one
    flaw: Flaw | None = None


@dataclass
class _Run:
    first: int
    last: int  # the end of its latest speech
    sure: int  # the same, of what is surely the talker's
    level_db: float
    threshold: Threshold
    floor_db: float  # when it began


class Cutter:
    """Finds the utterances on a tape.

    After the end silence, `finished` is asked about the utterance so far. If it says no, the wait is longer.
    """

    def __init__(
        self, tape: Tape, timing: Timing | None = None, finished: Callable[[Cut], bool] = lambda _: True
    ) -> None:
        timing = timing or Timing()
        self._tape, self._finished = tape, finished
        self._pre_roll = round(timing.pre_roll_ms / FRAME_MS) + SUSTAIN_FRAMES - 1
        self._short_pause = round(timing.end_silence_ms / FRAME_MS)
        self._long_pause = self._short_pause + round(timing.unfinished_ms / FRAME_MS)
        self._masked = min(_MASKED_FRAMES, self._long_pause - self._short_pause)
        self._onset = min(_ONSET_FRAMES, self._long_pause - self._short_pause)
        self._cap = round(timing.max_utterance_s * 1000 / FRAME_MS)
        self.talker_db: float | None = None  # the level of the last command, if the caller knows of one
        self._now = 0
        self._earliest = 0  # no run reaches back further
        self._edge = 0  # nor does a pre-roll
        self._run: _Run | None = None

    @property
    def current(self) -> Cut | None:
        """The utterance that is being spoken, so far. Its start moves if a louder talker takes over."""
        return self._cut(self._run) if self._run else None

    @property
    def until_pausing(self) -> float:
        """The fewest frames before it has probably ended, and judging it is seldom wasted. 0 if it has."""
        wait = max(_TAIL_FRAMES, math.ceil(_PAUSE_SHARE * self._short_pause))
        return max(0, min(wait, self._short_pause) - (self._now - self._run.last)) if self._run else math.inf

    @property
    def oldest_needed(self) -> int:
        """The tape may forget what is before this frame."""
        return self._now - self._cap - 2 * self._long_pause - self._pre_roll - MEMORY_FRAMES

    def begin_at(self, position: int) -> None:
        """Go back to a recent frame and cut again from there, as if nothing had been said before it."""
        self._now = self._earliest = self._edge = position
        self._run = None

    def soft_endings(self, cut: Cut) -> list[int]:
        """Where else an utterance that has just ended over a background might stop: after softer speech."""
        levels = self._tape.speech_db(cut.stop - _CROWDED_TAIL, self._now - _CROWDED_TAIL)
        soft = [cut.stop + at + 1 for at, level in enumerate(levels) if level > cut.background_db - _SOFT_DB]
        ends = [
            at
            for at, following in zip(soft, [*soft[1:], math.inf], strict=False)
            if following - at > _TAIL_FRAMES
        ]
        return sorted({*ends[:1], *ends[-1:]}) if self._run is None else []

    def advance(self, until: int) -> Iterator[Cut]:
        """Read on to that frame, and yield the utterances that end on the way."""
        while self._now < until:
            frame, run = self._tape[self._now], self._run
            self._now += 1
            if frame.voice_db > (run.level_db + _LOUDER_DB if run else SILENT):
                self._run = louder = self._traced_back(frame.voice_db)
                if run and louder.first > run.first and self._stands(run, louder):
                    self._earliest = min(run.last, louder.first)
                    yield self._cut(run)
            elif run is None:
                continue
            elif frame.speech_db > run.threshold.sure_db:
                run.last = run.sure = self._now
                run.level_db -= _DIN_FADE_DB * self._too_long(run)
            elif run.threshold.trails(frame.speech_db, self._now - run.last, self._now - run.sure):
                run.last = self._now
            elif self._has_ended(run):
                yield self._end(run)

    def close(self) -> Iterator[Cut]:
        """Read a closed tape to its end, which ends any open utterance."""
        while self._run or self._now < self._tape.end:
            yield from self.advance(self._tape.end)
            if self._run:
                yield self._end(self._run)

    def _has_ended(self, run: _Run) -> bool:
        pause = self._now - run.last
        if pause == self._short_pause and self._finished(self._cut(run)):
            return True
        return pause >= self._longest_pause(run.threshold) + self._onset * self._may_resume(run)

    def _longest_pause(self, threshold: Threshold) -> int:
        # Speech has a level only once it has lasted, so a pause seems that much longer than it is.
        lag = min(SUSTAIN_FRAMES - 1, self._onset)
        return self._long_pause + (self._masked if threshold.crowded else lag)

    def _may_resume(self, run: _Run) -> bool:
        """Whether the latest frame could be the soft beginning of the talker's next word."""
        least_db = run.threshold.sure_db - _SOFT_DB if run.threshold.crowded else SILENT
        return self._tape[self._now - 1].speech_db > least_db

    def _too_long(self, run: _Run) -> bool:
        return run.last - run.first > self._cap

    def _traced_back(self, level_db: float) -> _Run:
        """The run of the talker who has just been heard at a new loudest."""
        threshold = threshold_for(level_db, self._tape.speech_db(self._now - MEMORY_FRAMES, self._now))
        run = _Run(self._now - 1, self._now, self._now, level_db, threshold, SILENT)
        sure = run.first
        # Going back must bridge every pause that going on would, and that one starts after the soft ending.
        reach = self._longest_pause(threshold) + self._onset + _TRAILING_FRAMES
        for at in range(run.first - 1, self._earliest - 1, -1):
            if run.first - at > reach or self._too_long(run):
                break
            far = threshold.crowded and run.first - at > self._long_pause
            least_db = level_db - _SAME_TALKER_DB if far else threshold.sure_db
            if (speech_db := self._tape[at].speech_db) > least_db:
                run.first = sure = at
            elif threshold.trails(speech_db, run.first - at, sure - at, before=True):
                run.first = at
        run.floor_db = self._tape[run.first].floor_db
        return run

    def _stands(self, run: _Run, louder: _Run) -> bool:
        """Whether an overtaken run is an utterance of its own, and not the background of the louder one."""
        if self._too_long(run):
            return not self._too_long(louder)
        return run.last + self._short_pause <= louder.first

    def _cut(self, run: _Run) -> Cut:
        pre_roll, tail = self._pre_roll, _TAIL_FRAMES
        if run.threshold.crowded:
            pre_roll, tail = min(pre_roll, _CROWDED_PRE_ROLL), _CROWDED_TAIL
        start = max(self._edge, run.first - pre_roll)
        flaw: Flaw | None = self._tape.damage(start, self._now)
        floor_db = self._tape[self._now - 1].floor_db
        switched_on = floor_db > max(run.floor_db + _NOISE_DB, run.level_db - _NOISE_DB)
        faint_db = min(floor_db + _MURMUR_DB, (self.talker_db or math.inf) - _NOISE_DB)
        murmur = run.threshold.ordinary and run.level_db < faint_db
        if self._too_long(run):
            flaw = "too-long"
        elif switched_on or murmur:
            flaw = flaw or "noise"
        background_db = run.threshold.sure_db if run.threshold.crowded else SILENT
        return Cut(start, min(self._now, run.last + tail), run.level_db, background_db, flaw)

    def _end(self, run: _Run) -> Cut:
        ended = self._cut(run)
        self._run, self._earliest, self._edge = None, ended.stop, ended.stop
        return ended


def cut(samples: Floats, timing: Timing | None = None) -> list[Floats]:
    """The utterances that `earwitness listen` would judge, with no grammar, in 16 kHz mono within ±1."""
    tape = Tape()
    tape.add(samples)
    tape.close()
    cuts = (each for each in Cutter(tape, timing).close() if not each.flaw)
    return [samples[each.start * FRAME_SAMPLES : each.stop * FRAME_SAMPLES] for each in cuts]
