"""Audio input: files and pipes of any common format, as 16 kHz mono."""

import os
import sys
from collections.abc import Iterator

import numpy as np
import soundfile

from earwitness.arrays import Floats
from earwitness.audio.resample import Resampler
from earwitness.audio.samples import RATE, require_within_limit
from earwitness.errors import AudioError

STDIN = "-"


def stream_audio(path: str | os.PathLike[str]) -> Iterator[Floats]:
    """A recording of any length in 16 kHz mono blocks within ±1, as they arrive. "-" is standard input."""
    try:
        with soundfile.SoundFile(sys.stdin.fileno() if path == STDIN else path) as sound:
            resampler = Resampler(sound.samplerate)
            while len(block := sound.read(sound.samplerate, "float32", always_2d=True)):
                yield np.clip(resampler.feed(block.mean(axis=1)), -1, 1)
            yield np.clip(resampler.flush(), -1, 1)
    except soundfile.LibsndfileError as error:
        raise AudioError(f"{path}: {error.error_string}") from error


def read_audio(path: str | os.PathLike[str], *, any_length: bool = False) -> Floats:
    """A whole clip as 16 kHz mono within ±1. One too long to judge is refused, unless `any_length`."""
    samples = np.concatenate(list(stream_audio(path)))
    if not any_length:
        require_within_limit(len(samples) / RATE)
    return samples
