"""The audio of one Wyoming request, which the guard and the upstream recogniser each read at their own pace.

Both get the same 16 kHz mono samples. If each converted the client's format for itself, an attack could sit
in a channel or a band that only the upstream hears.
"""

import asyncio
import math
from collections.abc import AsyncIterator

import numpy as np
from wyoming.event import Event

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.audio.resample import Resampler
from earwitness.audio.samples import FULL_SCALE, MAX_UTTERANCE_S, RATE
from earwitness.service.wyoming.wire import ProtocolError

SAMPLE_BYTES = 2
_MAX_CHANNELS = 8
# Clients send as little as 10 ms at a time, which isn't worth waking a reader for.
_MIN_BLOCK_BYTES = 240 * RATE // 1000 * SAMPLE_BYTES
_MAX_BLOCK_BYTES = 4 * _MIN_BLOCK_BYTES  # so that satellites take turns


def _format_of(event: Event) -> tuple[int, int, int]:
    rate, width, channels = map(event.data.get, ("rate", "width", "channels"))
    if not (isinstance(rate, int) and isinstance(width, int) and isinstance(channels, int)):
        raise ProtocolError(f"{event.type} needs a rate, a width and channels, as whole numbers")
    if not (SAMPLE_BYTES <= width <= 4 and 1 <= channels <= _MAX_CHANNELS):
        raise ProtocolError(f"audio must have a width of 2 to 4 bytes, and 1 to {_MAX_CHANNELS} channels")
    return rate, width, channels


class Recording:
    """Begun by an `audio-start` event, or by the first `audio-chunk`. Keeps the first channel."""

    def __init__(self, first: Event) -> None:
        self._format = rate, _, _ = _format_of(first)
        self._resampler = Resampler(rate)
        self._received_bytes = 0
        self._partial_frame = b""
        self._samples = bytearray()
        self._announced = 0
        self._stopped = False
        self._grown = asyncio.Event()

    def add(self, chunk: Event) -> None:
        """Take an `audio-chunk`."""
        if _format_of(chunk) != self._format:
            raise ProtocolError("the audio's format changed in the middle of an utterance")
        rate, width, channels = self._format
        self._received_bytes += len(chunk.payload or b"")
        if self._received_bytes > MAX_UTTERANCE_S * rate * width * channels:
            raise ProtocolError(f"the audio is longer than the limit of {MAX_UTTERANCE_S} s")
        audio = self._partial_frame + (chunk.payload or b"")
        frames = len(audio) // (width * channels)
        audio, self._partial_frame = audio[: frames * width * channels], audio[frames * width * channels :]
        if (width, channels) != (SAMPLE_BYTES, 1):
            table = np.frombuffer(audio, np.uint8).reshape(frames, width * channels)
            audio = table[:, width - SAMPLE_BYTES : width].tobytes()
        if rate != RATE:
            audio = to_int16(self._resampler.feed(np.frombuffer(audio, np.int16))).tobytes()
        self._append(audio)

    @property
    def seconds(self) -> float:
        """How much audio has been received."""
        return self._received_bytes / math.prod(self._format)

    @property
    def samples(self) -> Floats:
        """All the audio so far, within ±1."""
        return np.frombuffer(self._samples, np.int16).astype(np.float32) / np.float32(FULL_SCALE)

    def stop(self) -> None:
        """No more audio will come."""
        self._stopped = True
        self._append(to_int16(self._resampler.flush()).tobytes())

    def _append(self, samples: bytes) -> None:
        self._samples += samples
        if self._stopped or len(self._samples) - self._announced >= _MIN_BLOCK_BYTES:
            self._announced = len(self._samples)
            self._grown.set()

    async def blocks(self) -> AsyncIterator[bytes]:
        """All the audio as 16-bit samples, as it arrives."""
        at = 0
        while not self._stopped or at < len(self._samples):
            if self._stopped or len(self._samples) - at >= _MIN_BLOCK_BYTES:
                block = bytes(self._samples[at : at + _MAX_BLOCK_BYTES])
                at += len(block)
                yield block
            else:
                self._grown.clear()
                await self._grown.wait()
