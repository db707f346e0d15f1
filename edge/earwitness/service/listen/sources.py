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


def batched(blocks: Iterator[Block], idle: Callable[[], bool], *, sleeps: bool = False) -> Source:
    """Live blocks, joined while nobody speaks to the device, as waking the loop costs more than listening.

    It `sleeps` while a batch gathers, which only a source that times its own blocks allows.
    """
    batch: list[Block] = []

    def joined() -> Block:
        samples = np.concatenate([each.samples for each in batch])
        whole = batch[-1]._replace(samples=samples, after_gap=batch[0].after_gap)
        batch.clear()
        return whole

    for block in blocks:
        if batch and block.after_gap:
            yield joined()
        batch.append(block)
        if len(batch) == _IDLE_BLOCKS or block.captured_at is None or block.after_gap or not idle():
            yield joined()
            if sleeps and block.captured_at and idle():
                time.sleep(max(0.0, block.captured_at + (_IDLE_BLOCKS + 0.2) * BLOCK_S - time.monotonic()))
    if batch:
        yield joined()


def _blocks(microphone: Microphone, frames: Frames) -> Source:
    """From `frames` on."""
    resampler = Resampler(microphone.rate)
    while True:
        yield Block(
            resampler.feed(frames.samples[:, microphone.channel]), frames.captured_at, frames.after_gap
        )
        frames = microphone.read()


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
                yield from batched(_blocks(microphone, frames), idle, sleeps=True)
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
