"""Audio input: files and pipes of any common format, validated and brought to 16 kHz mono."""

import errno
import itertools
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.channels import Mixer
from earwitness.audio.containers.embedded import SEARCHED_SAMPLES, looks_compressed
from earwitness.audio.recording import Recording
from earwitness.audio.resample import Resampler
from earwitness.audio.samples import require_within_limit
from earwitness.errors import AudioError

if TYPE_CHECKING:
    from earwitness.audio.decoding import Block

STDIN = "-"


def _name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == STDIN else os.fspath(path)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Iterator["Block"], int]]:
    """A file's blocks and its rate. Any error inside gets the file's name."""
    from earwitness.audio.decoding import decode  # a microphone needs none of soundfile's memory

    piped = path == STDIN  # never a Path, which would turn "./-" into "-"
    name = _name_of(path)
    try:
        if "\0" in name:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        with open(0 if piped else name, "rb", closefd=not piped) as file, closing(decode(file)) as blocks:
            if file.isatty():
                raise AudioError("a terminal, not audio; pipe a recording in")
            first = next(blocks, None)
            if first is None:
                raise AudioError("empty: it has a header but no samples")
            yield itertools.chain([first], blocks), first.rate
    except AudioError as error:
        raise AudioError(f"{name}: {error}") from error
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}") from error


def _within_full_scale(samples: Floats) -> Floats:
    """Lossy decoders and resampling overshoot; clip as a sound card would."""
    return np.clip(samples, -1, 1, out=samples)


def _chosen(samples: Floats, channel: int | None) -> Floats:
    if channel is None:
        return samples
    if not 0 <= channel < samples.shape[1]:
        raise AudioError(f"has no channel {channel}: it has {samples.shape[1]}, counted from 0")
    return samples[:, channel : channel + 1]


def read_recording(
    path: str | os.PathLike[str], channel: int | None = None, *, any_length: bool = False
) -> Recording:
    """A whole clip at 16 kHz, with all its channels or only `channel`. The string "-" is standard input.

    Reading stops as soon as the clip proves too long to judge, unless `any_length`.
    """
    with _opened(path) as (blocks, rate):
        first, frames = next(blocks), 0
        recording = Recording(_name_of(path), _chosen(first.samples, channel).shape[1])
        recording.stated_s = first.stated_s
        resamplers = [Resampler(rate) for _ in range(recording.channels)]
        for samples, *_ in itertools.chain([first], blocks):
            if frames * samples.shape[1] < SEARCHED_SAMPLES:
                recording.looks_compressed |= looks_compressed(samples)
            frames += len(samples)
            if not any_length:
                require_within_limit(frames / rate)
            ready = list(map(Resampler.feed, resamplers, _chosen(samples, channel).T))
            recording.append(_within_full_scale(np.stack(ready, axis=1)))
        recording.append(_within_full_scale(np.stack([each.flush() for each in resamplers], axis=1)))
        return recording


def read_audio(path: str | os.PathLike[str], *, any_length: bool = False) -> Floats:
    """`read_recording`, mixed to mono within ±1."""
    return read_recording(path, any_length=any_length).mono()


def stream_audio(path: str | os.PathLike[str], channel: int | None = None) -> Iterator[Floats]:
    """A recording of any length as 16 kHz mono blocks within ±1. A piped WAV's come as they arrive.

    `channel`, counted from 0, picks one channel instead of mixing them, as a microphone array needs.
    """
    with _opened(path) as (blocks, rate):
        mixer, resampler = Mixer(rate), Resampler(rate)
        for block in blocks:
            yield _within_full_scale(resampler.feed(mixer.feed(_chosen(block.samples, channel))))
        yield _within_full_scale(resampler.flush())
