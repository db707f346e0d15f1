"""Listening for the wake phrase, with Deep Speech alone and only while there is sound."""

from typing import NamedTuple

import numpy as np

from earwitness.arrays import Ints
from earwitness.audio.offset import OffsetRemover
from earwitness.audio.samples import FULL_SCALE
from earwitness.audio.tape import Tape
from earwitness.audio.voice_activity import SILENT, SUSTAIN_FRAMES
from earwitness.ctc import BLANK, SPACE
from earwitness.grammar.templates import Part
from earwitness.grammar.wake import WakePhrase
from earwitness.recognisers.deep_speech.network import NO_STEPS, Recogniser
from earwitness.recognisers.deep_speech.transcriber import Transcriber

# Lengths are in frames of the tape, each as long as a step of the recogniser.
STRIDE = 8  # between two looks at the tape
_PRE_ROLL = 8
_LULL = 40  # this much silence brings out the last letters, and stops the recogniser
_YOUNG_PASS = 36  # what came before so early a rise may be the phrase's own soft beginning
_LONGEST_PASS = 1000  # a pass keeps all that it has heard
_PER_LETTER, _SLACK = 4, 30  # the longest that a phrase takes
_BEFORE, _RISE_DB = 50, 7.0  # a new talker is this much louder than all of that time
_SETTLE = 5  # heard after a phrase before it counts, as it may fit better yet
_LONGEST_ENDING, _ENDED_DB = 14, 18.0
_LAG, _NEXT_WORD_LAG = 4, 5  # letters are written after their sound

# Nats for each letter. Running talk has many more chances to come near the phrase than first words have.
_MOST_DOUBT_FIRST, _MOST_DOUBT_AMID = 2.3, 1.1
_FIRST_WORDS = 24


class Wake(NamedTuple):
    """A wake phrase, in frames of the tape."""

    start: int
    stop: int
    level_db: float
    first_words: bool  # whether it is the first that its talker said


class Spotter:
    """Reads a tape, STRIDE frames at a time."""

    def __init__(self, tape: Tape, recogniser: Recogniser, template: Part) -> None:
        self.now, self._flushed = 0, False
        self._tape, self._recogniser = tape, recogniser
        self._phrase = WakePhrase(template)
        self._longest = _PER_LETTER * self._phrase.most_letters + _SLACK
        self._offset = OffsetRemover()
        self._pass: Transcriber | None = None
        self._began = self._fed = self._heard = 0  # the pass's start, and the end of its input and its output
        self._onset = -_LONGEST_PASS  # of the latest talker
        self._spent = 0  # the end of the last wake phrase
        self._log_probs = NO_STEPS  # the last few before `_heard`

    def next_stop(self, closed: bool) -> int | None:
        """Where the next step would end, if the tape has enough for one."""
        if self.now + STRIDE <= self._tape.end:
            return self.now + STRIDE
        return self._tape.end if closed and not self._flushed else None

    def step(self, flush: bool, skip: bool) -> Wake | None:
        """Read the next stride. `flush` hears the stream out, and `skip` saves the time of listening."""
        self.now, self._flushed = min(self.now + STRIDE, self._tape.end), flush
        levels = self._tape.speech_db(self.now - _BEFORE - 2 * STRIDE, self.now)
        if skip or max(levels[-(_LULL if self._pass else STRIDE) :], default=SILENT) == SILENT:
            self._pass = None
            return None
        before, recent = max(levels[: -2 * STRIDE], default=SILENT), levels[-2 * STRIDE :]
        if not self._pass or max(recent[-STRIDE:]) > before + _RISE_DB:
            bar = min(before + _RISE_DB / 2, max(recent) - _RISE_DB) if self._pass else SILENT
            self._onset = self.now - len(recent) + next(at for at, db in enumerate(recent) if db > bar)
            # The recogniser settles on one voice, and hears the next much better if it starts afresh.
            if not self._pass or self._onset > self._began + _YOUNG_PASS:
                self._begin(self._onset - SUSTAIN_FRAMES - _PRE_ROLL)
        elif self.now - self._began > _LONGEST_PASS:
            self._begin(self._heard - self._longest)
        # The recogniser answers up to a second late. Where a talker's first words end, it is made to hurry.
        own = self._tape.speech_db(max(self._onset, self.now - self._longest), self.now)
        ended = len(own) < self._longest and max(own[-_SETTLE:]) < max(own[-_SETTLE - STRIDE :]) - _ENDED_DB
        return self._listen(flush or ended)

    def _begin(self, position: int) -> None:
        self._pass, self._log_probs = Transcriber(self._recogniser), NO_STEPS
        self._began = self._fed = self._heard = max(0, position)

    def _listen(self, flush: bool) -> Wake | None:
        assert self._pass
        fresh = NO_STEPS
        if self._fed < self.now:
            fresh = self._pass.feed(
                self._offset.feed(self._tape.samples(self._fed, self.now) * np.float32(FULL_SCALE))
            )
        self._fed, self._heard = self.now, self._heard + len(fresh)
        log_probs = self._log_probs = np.concatenate([self._log_probs[-self._longest :], fresh])
        origin = self._heard - len(log_probs)
        if flush:
            log_probs = self._pass.flushed().log_probs[origin - self._began :]
        elif not len(fresh):
            return None
        log_probs, origin = log_probs[max(0, self._spent - origin) :], max(origin, self._spent)
        early = origin < self._onset + _FIRST_WORDS
        match = self._phrase.best(log_probs, _MOST_DOUBT_FIRST if early else _MOST_DOUBT_AMID)
        if match is None or (len(log_probs) - match.stop < _SETTLE and not flush):
            return None
        start, stop = origin + match.start, origin + match.stop
        first_words = start < self._onset + _FIRST_WORDS
        if match.doubt > _MOST_DOUBT_AMID and not first_words:
            return None
        # A flush adds steps past the end of the tape.
        start, stop = (min(max(at - _LAG, self._began), self.now - 1) for at in (start, stop))
        level_db = max(self._tape.speech_db(start, stop + 1))
        self._spent = self._ending(stop, level_db, log_probs[match.stop :].argmax(axis=1))
        return Wake(start, self._spent, level_db, first_words) if level_db > SILENT else None

    def _ending(self, stop: int, level_db: float, labels: Ints) -> int:
        """Where the phrase's sound ends: at the first dip before the next word, or the softest frame."""
        after_space = np.maximum.accumulate(labels == SPACE) & (labels != SPACE) & (labels != BLANK)
        room = int(after_space.argmax()) - _NEXT_WORD_LAG if after_space.any() else _LONGEST_ENDING
        levels = self._tape.speech_db(stop, min(self.now, stop + max(1, min(room, _LONGEST_ENDING))))
        dip_db = max(min(levels), level_db - _ENDED_DB)
        return stop + next(at for at, level in enumerate(levels) if level <= dip_db)
