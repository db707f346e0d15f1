"""Where the daemon's audio comes from: a microphone that may come and go, a recording, or a pipe."""

import itertools
import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.capture import BLOCK_S
from earwitness.audio.files import STDIN
from earwitness.audio.microphone import Frames, Microphone, MicrophoneError, MicrophoneSettings
from earwitness.audio.resample import Resampler
from earwitness.audio.samples import RATE
from earwitness.errors import AudioError
from earwitness.service.listen.pace import Pace

REOPEN_EVERY_S = 1.5
_NOTHING = np.zeros(0, np.float32)
_IDLE_BLOCKS = 5  # less than the shortest utterance with its end silence, so that no verdict is later

log = logging.getLogger(__name__)


class Block(NamedTuple):
    """A piece of the stream."""

    samples: Floats  # 16 kHz mono within ±1; empty while the microphone is away
    captured_at: float | None = None  # by time.monotonic; None in a recording, where nothing can be late
    after_gap: bool = False
    coarse: bool = False  # whether it may have been captured a second or more before `captured_at`


Source: TypeAlias = Generator[Block, None, None]


def _blocks(microphone: Microphone, frames: Frames, idle: Callable[[], bool]) -> Source:
    """From `frames` on. Waking costs more than listening, so a quiet room is heard in batches."""
    resampler, batch = Resampler(microphone.rate), [frames]
    while True:
        whole = not any(each.after_gap for each in batch[1:])
        for run in [batch] if whole else [[each] for each in batch]:
            samples = np.concatenate([each.samples[:, microphone.channel] for each in run])
            yield Block(resampler.feed(samples), run[-1].captured_at, run[0].after_gap)
        count = _IDLE_BLOCKS if idle() else 1
        if count > 1:
            time.sleep(max(0.0, batch[-1].captured_at + (count + 0.2) * BLOCK_S - time.monotonic()))
        batch = [microphone.read() for _ in range(count)]


def from_microphone(
    settings: MicrophoneSettings, report: Callable[[str | None], None], idle: Callable[[], bool]
) -> Source:
    """Listen for ever. Only the first opening may fail: `report` gets later troubles, then None."""
    microphone = Microphone(settings)
    while True:
        try:
            with closing(microphone):
                frames = microphone.read()
                log.info("listening to %s", microphone)
                report(None)
                yield from _blocks(microphone, frames, idle)
        except MicrophoneError as error:
            report(str(error))
        while True:
            yield Block(_NOTHING, time.monotonic(), after_gap=True)
            try:
                microphone = Microphone(settings)
                break
            except MicrophoneError as error:
                report(str(error))
                time.sleep(REOPEN_EVERY_S)


def from_recording(blocks: Iterator[Floats]) -> Source:
    """A file, which waits for the loop."""
    return (Block(samples) for samples in blocks)


def from_pipe(blocks: Iterator[Floats], clock: Callable[[], float] = time.monotonic) -> Source:
    """A pipe, which gets the microphone's rules on lateness and gaps once it proves to be live."""
    yield Block(_NOTHING)  # ready, whether or not the writer is
    pace, asked_at = Pace(), clock()
    for samples in itertools.chain(blocks, [_NOTHING]):  # its end can come late too
        yield Block(samples, *pace.read(len(samples) / RATE, asked_at, clock()), pace.coarse)
        asked_at = clock()


def stream_raw(path: str, settings: MicrophoneSettings) -> Iterator[Floats]:
    """Headerless 16-bit little-endian samples from a file or "-", by default 16 kHz mono."""
    rate, channels, channel = settings.rate or RATE, settings.channels or 1, settings.channel or 0
    if channel >= channels:
        raise AudioError(f"there is no channel {channel} among {channels}, counted from 0; give --channels")
    resampler = Resampler(rate)
    with open(0 if path == STDIN else Path(path), "rb", closefd=path != STDIN) as file:
        if not file.peek():
            raise AudioError(f"{'standard input' if path == STDIN else path}: empty")
        while data := file.read(2 * channels * round(rate * BLOCK_S)):
            frames = np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels).reshape(-1, channels)
            yield resampler.feed(frames[:, channel])
    yield resampler.flush()
