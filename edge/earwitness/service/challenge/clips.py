"""Saying a challenge with recorded words, and knowing those recordings when they come back."""

import functools
import math
from collections.abc import Iterable

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.service.challenge.words import WORDS, Words
from earwitness.shipped import VOICES

OPENING = "to confirm, say"

_PAUSE_S = 0.2
_BAND_HZ = 300, 4000  # what a small loudspeaker is sure to pass
_HOP = 256
_DEPTH_DB = 55.0  # weaker parts of a word drown in any room
_LEAST_ECHO_PEAK = 11.5  # real speakers reach 9, and the prompt across a noisy room 13 to 47


@functools.cache
def clip(text: str, voice: str = "prompt") -> Floats:
    """One of `WORDS` or the `OPENING`, at 16 kHz. The voice "owner" has the words, for the demo."""
    return read_audio(VOICES / voice / f"{text.split()[-1]}.ogg")


def in_turn(clips: Iterable[Floats]) -> Floats:
    """With a short pause before and after each."""
    pause = np.zeros(round(_PAUSE_S * RATE), np.float32)
    return np.concatenate([pause, *(part for each in clips for part in (each, pause))])


def spoken_prompt(words: Words) -> Floats:
    """What the loudspeaker plays."""
    return in_turn(map(clip, (OPENING, *words)))


def _phase_alone(samples: Floats, depth_db: float = math.inf) -> Floats:
    """The same sound with every moment and frequency equally loud, down to that depth below the loudest."""
    window = np.hanning(2 * _HOP).astype(np.float32)
    hops = np.pad(samples, (_HOP, _HOP + -len(samples) % _HOP)).reshape(-1, _HOP)
    cells = np.fft.rfft(np.hstack([hops[:-1], hops[1:]]) * window)
    low, high = (hz * 2 * _HOP // RATE for hz in _BAND_HZ)
    cells[:, :low] = cells[:, high:] = 0
    size = np.abs(cells)
    frames = np.fft.irfft(cells / (size + size.max() * 10 ** (-depth_db / 20) + 1e-12)) * window
    return np.asarray(frames[:-1, _HOP:] + frames[1:, :_HOP], np.float32).ravel()


def echo_peak(samples: Floats) -> float:
    """How far the waveform of any of the prompt's words stands out in 16 kHz samples, in standard deviations.

    Only phase is compared. A room and a loudspeaker keep enough of it, and no two readings share it.
    """
    size, heard = 1 << (len(samples) + RATE).bit_length(), _phase_alone(samples)
    spectrum, level = np.fft.rfft(heard, size), np.sqrt(np.mean(heard[heard != 0] ** 2)) if heard.any() else 1
    peaks = []
    for word in WORDS:
        said = _phase_alone(clip(word), _DEPTH_DB)
        correlation = np.fft.irfft(spectrum * np.fft.rfft(said, size).conj())
        peaks.append(np.abs(correlation).max() / np.linalg.norm(said) / level)
    return float(max(peaks))


def holds_prompt(samples: Floats) -> bool:
    """Whether the device's own prompt can be heard in the samples, however late it has come."""
    return echo_peak(samples) > _LEAST_ECHO_PEAK
