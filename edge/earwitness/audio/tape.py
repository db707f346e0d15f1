"""The recent past of a stream, which the cutter and the wake phrase's spotter each read at their own pace."""

from typing import Literal

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.voice_activity import FRAME_SAMPLES, SETTLING_FRAMES, Frame, VoiceActivity

# Why a stretch of the stream can't be trusted: audio was lost in it, or the device itself was talking.
Damage = Literal["gap", "loudspeaker"]


class Tape:
    """Positions count frames from the start of the stream."""

    def __init__(self) -> None:
        self._activity = VoiceActivity()
        self._waiting = np.zeros(0, np.float32)  # samples that are not yet measured
        self._oldest = 0
        self._audio: list[Floats] = []
        self._frames: list[Frame] = []
        self._damage: list[tuple[int, int, Damage]] = []  # with its first and last frame

    @property
    def end(self) -> int:
        """How many frames have been measured."""
        return self._oldest + len(self._frames)

    def __getitem__(self, position: int) -> Frame:
        return self._frames[position - self._oldest]

    def add(self, samples: Floats, patience: int = 1) -> None:
        """Take 16 kHz mono samples within ±1. It costs less if they wait to fill `patience` frames."""
        self._waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        # Only what follows a stream's first sound can tell whether it was speech or the room.
        least = max(1, patience) if self.end else SETTLING_FRAMES
        if len(self._waiting) >= least * FRAME_SAMPLES:
            self._measure()

    def close(self) -> None:
        """End the stream. Damage at its very end goes to its last frame."""
        self._waiting = np.pad(self._waiting, (0, -len(self._waiting) % FRAME_SAMPLES))
        self._measure()
        self._damage = [(min(first, self.end - 1), last, kind) for first, last, kind in self._damage]

    def forget(self, before: int) -> None:
        """Let go of what no reader needs."""
        if (stale := before - self._oldest) > 0:
            del self._audio[:stale], self._frames[:stale]
            self._oldest = before
            self._damage = [each for each in self._damage if each[1] >= before]

    def spoil(self, kind: Damage, samples: int = 0) -> None:
        """Mark the place where the next block begins, or that many samples from there."""
        position = self.end * FRAME_SAMPLES + len(self._waiting)
        self._damage.append((position // FRAME_SAMPLES, (position + samples) // FRAME_SAMPLES, kind))

    def damage(self, start: int, stop: int) -> Damage | None:
        """What touches those frames, if anything."""
        return next((kind for first, last, kind in self._damage if start <= last and first < stop), None)

    def samples(self, start: int, stop: int) -> Floats:
        """The samples of at least one frame."""
        return np.concatenate(self._audio[start - self._oldest : stop - self._oldest])

    def speech_db(self, start: int, stop: int) -> list[float]:
        """The level of speech in those of the frames that are known."""
        frames = self._frames[max(0, start - self._oldest) : max(0, stop - self._oldest)]
        return [frame.speech_db for frame in frames]

    def _measure(self) -> None:
        if count := len(self._waiting) // FRAME_SAMPLES:
            frames = self._waiting[: count * FRAME_SAMPLES].reshape(count, FRAME_SAMPLES)
            self._waiting = self._waiting[count * FRAME_SAMPLES :]
            self._audio.extend(frames)
            self._frames += self._activity.measure(frames)
