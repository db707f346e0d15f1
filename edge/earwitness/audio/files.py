"""Audio input: files and pipes of any common format, validated and brought to 16 kHz mono."""

import errno
import itertools
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.channels import Mixer
from earwitness.audio.resample import Resampler, resample
from earwitness.audio.samples import require_within_limit
from earwitness.errors import AudioError

STDIN = "-"


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Iterator[Floats], int]]:
    """A file's [frames, channels] blocks and its rate. Any error inside gets the file's name."""
    from earwitness.audio.decoding import decode  # a microphone needs none of soundfile's memory

    piped = path == STDIN  # never a Path, which would turn "./-" into "-"
    name = "standard input" if piped else os.fspath(path)
    try:
        if "\0" in name:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        with open(0 if piped else name, "rb", closefd=not piped) as file, closing(decode(file)) as blocks:
            if file.isatty():
                raise AudioError("a terminal, not audio; pipe a recording in")
            first = next(blocks, None)
            if first is None:
                raise AudioError("empty: it has a header but no samples")
            yield (block for block, _ in itertools.chain([first], blocks)), first[1]
    except AudioError as error:
        raise AudioError(f"{name}: {error}") from error
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}") from error


def _within_full_scale(samples: Floats) -> Floats:
    """Lossy decoders and resampling overshoot; clip as a sound card would."""
    return np.clip(samples, -1, 1, out=samples)


def read_audio(path: str | os.PathLike[str], *, any_length: bool = False) -> Floats:
    """A whole clip as 16 kHz mono within ±1. The string "-" is standard input.

    Reading stops as soon as the clip proves too long to judge, unless `any_length`.
    """
    with _opened(path) as (blocks, rate):
        kept, frames = [], 0
        for block in blocks:
            kept.append(block)
            frames += len(block)
            if not any_length:
                require_within_limit(frames / rate)
        return _within_full_scale(resample(Mixer(rate).feed(np.concatenate(kept)), rate))


def stream_audio(path: str | os.PathLike[str], channel: int | None = None) -> Iterator[Floats]:
    """A recording of any length as 16 kHz mono blocks within ±1. A piped WAV's come as they arrive.

    `channel`, counted from 0, picks one channel instead of mixing them, as a microphone array needs.
    """
    with _opened(path) as (blocks, rate):
        mixer, resampler = Mixer(rate), Resampler(rate)
        for block in blocks:
            if channel is not None and not 0 <= channel < block.shape[1]:
                raise AudioError(f"has no channel {channel}: it has {block.shape[1]}, counted from 0")
            mono = mixer.feed(block) if channel is None else block[:, channel]
            yield _within_full_scale(resampler.feed(mono))
        yield _within_full_scale(resampler.flush())
