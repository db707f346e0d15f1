"""The front end and the recogniser over one utterance, fed in blocks of any size."""

from dataclasses import dataclass

import numpy as np

from earwitness.arrays import Floats
from earwitness.features import filter_banks as banks
from earwitness.recognisers.deep_speech.network import NO_STEPS, Recogniser
from earwitness.recognisers.deep_speech.silence import blanks, is_silence

# Audio is always worked on in chunks of this many frames, so that no result depends on the caller's blocks.
_CHUNK_FRAMES = 48
# The first is longer, so that it too fills a call of the network, which would otherwise run a chunk late.
_FIRST_EXTRA_FRAMES = banks.CONTEXT_FRAMES - banks.STEP_FRAMES
_OVERLAP = banks.FRAME_SAMPLES - banks.HOP_SAMPLES


@dataclass(frozen=True)
class Transcription:
    """An utterance so far, followed by `FLUSH_SAMPLES` of silence."""

    samples: Floats  # in 16-bit units, without that silence
    power: Floats  # [frames, BINS]
    energy: Floats  # [frames, BANDS]
    log_probs: Floats  # [steps, CLASSES]
    clip_frames: int  # how many of the frames lie wholly inside the utterance


class Transcriber:
    """Holds the raw view's state between blocks."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.samples = 0
        self._stream = recogniser.start()
        # Pre-emphasis needs the sample before the first one that waits.
        self._waiting = [np.zeros(1, np.float32)]
        self._fed = [np.zeros(0, np.float32)]
        self._context = np.zeros((0, banks.BANDS), np.float32)
        self._power: list[Floats] = []
        self._energy: list[Floats] = []
        self._log_probs: list[Floats] = []
        self._loudest, self._silent = 0.0, False
        self._put_off: list[Floats] = []  # the windows of a silence that may last to the end

    def _analyse(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        """Power and energy of `samples[1:]`, and that energy after the frames that are still needed."""
        power = banks.power_of(np, banks.frame_spectra(np, banks.pre_emphasise(np, samples)[1:]))
        energy = banks.mel_energy(np, power)
        return power, energy, np.concatenate([self._context, energy])

    def feed(self, samples: Floats) -> Floats:
        """Take samples in 16-bit units, and return the log probabilities that have become final."""
        self._waiting.append(samples)
        self._fed.append(samples)
        self.samples += len(samples)
        done = len(self._power)
        chunks = (banks.frame_count(self.samples) - _FIRST_EXTRA_FRAMES) // _CHUNK_FRAMES
        if chunks <= done:
            return NO_STEPS
        waiting = np.concatenate(self._waiting)
        for chunk in range(done, chunks):
            hop = (_CHUNK_FRAMES + (0 if chunk else _FIRST_EXTRA_FRAMES)) * banks.HOP_SAMPLES
            power, energy, frames = self._analyse(waiting[: 1 + hop + _OVERLAP])
            waiting = waiting[hop:]
            windows = banks.mfcc_windows(np, frames)
            self._log_probs.append(self._push(windows, energy.sum(axis=1)))
            self._context = frames[len(windows) * banks.STEP_FRAMES :]
            self._power.append(power)
            self._energy.append(energy)
        self._waiting = [waiting.copy()]
        return np.concatenate(self._log_probs[done:])

    def _push(self, windows: Floats, levels: Floats) -> Floats:
        """A silence's first chunk brings out the last letters. The rest wait until there is more to hear."""
        self._loudest = max(self._loudest, float(levels.max()))
        was_silent, self._silent = self._silent, is_silence(levels, self._loudest)
        self._put_off.append(windows)
        if was_silent and self._silent:
            return NO_STEPS
        windows, self._put_off = np.concatenate(self._put_off), []
        return self._stream.push(windows)

    def _rest(self, windows: Floats, levels: Floats) -> list[Floats]:
        if is_silence(levels, self._loudest):
            return [self._stream.rest(windows), blanks(sum(map(len, self._put_off)))]
        return [self._stream.rest(np.concatenate([*self._put_off, windows]))]

    def flushed(self) -> Transcription:
        """The result if the utterance ended here. Feeding can go on afterwards."""
        silence = np.zeros(banks.FLUSH_SAMPLES, np.float32)
        power, energy, frames = self._analyse(np.concatenate([*self._waiting, silence]))
        clip_frames = banks.frame_count(self.samples)
        levels = energy[: clip_frames - sum(map(len, self._energy))].sum(axis=1)
        rest = self._rest(banks.mfcc_windows(np, frames), levels)
        return Transcription(
            samples=np.concatenate(self._fed),
            power=np.concatenate([*self._power, power]),
            energy=np.concatenate([*self._energy, energy]),
            log_probs=np.concatenate([*self._log_probs, *rest]),
            clip_frames=clip_frames,
        )
