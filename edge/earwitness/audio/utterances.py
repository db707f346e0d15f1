"""Cutting an endless stream into utterances. No cut depends on the size of the caller's blocks."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.voice_activity import FRAME_MS, FRAME_SAMPLES, SETTLING_FRAMES, VoiceActivity

# Why an utterance is not a whole one: the length cap, lost audio, or a steady noise that was switched on.
Flaw = Literal["too-long", "gap", "noise"]

_TAIL_FRAMES = 8  # kept after the last speech, for weak final consonants
_ONSET_FRAMES = 3  # speech this long starts an utterance, so that a click doesn't
_RESUME_FRAMES = 2  # speech this long ends a pause
_PAUSE_SHARE = 0.6  # of the end silence; few pauses between words are longer


@dataclass(frozen=True)
class Timing:
    """Where utterances begin and end."""

    pre_roll_ms: int = 300
    end_silence_ms: int = 700
    max_utterance_s: float = 20.0


@dataclass(frozen=True)
class Cut:
    """An utterance that has ended: `stream[start:stop]`, with its pre-roll and tail."""

    start: int
    stop: int
    flaw: Flaw | None = None


class Cutter:
    """Passes on each utterance's samples while it is spoken, and then its `Cut`.

    The wait for the end of speech is held back, and passed on only if speech resumes. Once an utterance has a
    flaw no more of it is passed on, so that its remainder can't be mistaken for a whole command.
    """

    def __init__(self, timing: Timing | None = None) -> None:
        timing = timing or Timing()
        self._pre_roll = round(timing.pre_roll_ms / FRAME_MS)
        self._end_silence = round(timing.end_silence_ms / FRAME_MS)
        self._cap = round(timing.max_utterance_s * 1000 / FRAME_MS)
        self._activity = VoiceActivity()
        self._waiting = np.zeros(0, np.float32)  # samples that are not yet classified
        self._held: deque[Floats] = deque(maxlen=self._pre_roll + self._end_silence + _ONSET_FRAMES)
        self._gaps: deque[int] = deque()
        # Positions count frames from the start of the stream.
        self._now = 0
        self._run = 0  # how many frames in a row have been speech
        self._start: int | None = None  # of the open utterance
        self._spoken = 0  # the end of its last speech
        self._capped = 0  # where the length cap counts from
        self._last_gap = -1
        self._flaw: Flaw | None = None

    @property
    def idle(self) -> bool:
        """Whether nobody is speaking."""
        return self._start is None and not self._run

    @property
    def pausing(self) -> bool:
        """Whether the open utterance has probably ended, so that judging it now is seldom wasted."""
        quiet = self._now - self._spoken
        late = quiet >= max(_TAIL_FRAMES, _PAUSE_SHARE * self._end_silence)
        return late and self._start is not None and not self._flaw and not self._run

    def gap(self) -> None:
        """Audio was lost between the last block and the next."""
        position = self._now + len(self._waiting) // FRAME_SAMPLES
        if position not in self._gaps:
            self._gaps.append(position)

    def push(self, samples: Floats) -> list[Floats | Cut]:
        """Take 16 kHz mono samples within ±1. Returns, in order, utterances' samples and their ends."""
        self._waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        frames = len(self._waiting) // FRAME_SAMPLES
        # Only what follows a stream's first sound can tell whether it was speech or the room.
        return self._advance(frames) if self._now + frames >= SETTLING_FRAMES else []

    def close(self) -> list[Floats | Cut]:
        """End the stream, and with it any open utterance."""
        length = self._now * FRAME_SAMPLES + len(self._waiting)
        self._waiting = np.pad(self._waiting, (0, -length % FRAME_SAMPLES))
        events = self._advance(len(self._waiting) // FRAME_SAMPLES)
        if self._start is not None:
            if self._gaps:
                self._flaw = self._flaw or "gap"
            events.append(self._end(self._start))
        return events

    def _advance(self, count: int) -> list[Floats | Cut]:
        frames = self._waiting[: count * FRAME_SAMPLES].reshape(count, FRAME_SAMPLES)
        self._waiting = self._waiting[count * FRAME_SAMPLES :]
        events: list[Floats | Cut] = []
        passing: list[Floats] = []
        for frame, speech in zip(frames, self._activity.classify(frames), strict=True):
            self._take(frame, speech)
            if self._start is None:
                continue
            if self._now - self._spoken <= _TAIL_FRAMES and not self._flaw:
                passing.extend(self._held)
                self._held.clear()
            if self._now - self._spoken >= self._end_silence and not self._run:
                events += [np.concatenate(passing)] if passing else []
                events.append(self._end(self._start))
                passing = []
        return [*events, np.concatenate(passing)] if passing else events

    def _take(self, frame: Floats, speech: bool) -> None:
        if self._gaps and self._gaps[0] == self._now:
            self._last_gap = self._gaps.popleft()
        self._held.append(frame)
        self._now += 1
        self._run = self._run + 1 if speech else 0
        if self._start is None:
            if self._run < _ONSET_FRAMES:
                return
            while len(self._held) > self._pre_roll + _ONSET_FRAMES:
                self._held.popleft()
            self._start = self._capped = self._now - len(self._held)
            self._activity.begin_utterance()
        if self._run >= _RESUME_FRAMES:
            self._spoken = self._now
        if self._last_gap >= self._start:
            self._flaw = self._flaw or "gap"
        if self._spoken - self._capped > self._cap:
            self._flaw = self._flaw or "too-long"
            self._capped = self._now
            self._activity.ignore_din()

    def _end(self, start: int) -> Cut:
        stop = min(self._now, self._spoken + _TAIL_FRAMES)
        flaw = self._flaw or ("noise" if self._activity.was_steady_noise() else None)
        self._start, self._flaw = None, None
        return Cut(start * FRAME_SAMPLES, stop * FRAME_SAMPLES, flaw)


def cut(samples: Floats, timing: Timing | None = None) -> list[Floats]:
    """The utterances that `earwitness listen` would judge in a 16 kHz mono clip within ±1."""
    cutter = Cutter(timing)
    utterances: list[Floats] = []
    blocks: list[Floats] = []
    for event in [*cutter.push(samples), *cutter.close()]:
        if isinstance(event, Cut):
            utterances += [] if event.flaw else [np.concatenate(blocks)]
            blocks = []
        else:
            blocks.append(event)
    return utterances
