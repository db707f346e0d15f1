"""Asking another Wyoming recogniser what it hears."""

import asyncio
import contextlib
from typing import Any

import numpy as np
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_write_event
from wyoming.info import Describe, Info

from earwitness.arrays import Floats
from earwitness.audio.cleaning import Cleaner
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import FULL_SCALE, RATE, to_16_bit_units
from earwitness.errors import EarwitnessError
from earwitness.service.wyoming.recording import SAMPLE_BYTES, Recording
from earwitness.service.wyoming.wire import Address, ProtocolError, cause_of, read_event

# What a client's `transcribe` may tell the upstream. Its model name is ours, and means nothing there.
_HINTS = ("context", "transcript_names", "transcript_terms")
PREFERENCES = ("prefers_auto_gain_enabled", "prefers_noise_reduction_enabled")
_DESCRIBE_S = 1.0  # Home Assistant waits 5 s for our own answer


class UpstreamError(EarwitnessError):
    """An upstream recogniser that is down, slow or malformed."""


async def preferences(address: Address) -> dict[str, bool] | None:
    """Whether it wants a satellite's gain control and noise reduction, or None if it doesn't answer soon."""
    with contextlib.suppress(OSError, ProtocolError, asyncio.TimeoutError, LookupError, TypeError):
        program = (await asyncio.wait_for(_info(address), _DESCRIBE_S))["asr"][0]
        return {name: program[name] is not False for name in PREFERENCES if name in program}
    return None


async def _info(address: Address) -> dict[str, Any]:
    reader, writer = await address.connect()
    try:
        await async_write_event(Describe().event(), writer)
        while event := await read_event(reader):
            if Info.is_type(event.type):
                return event.data
        return {}
    finally:
        writer.transport.abort()


async def transcribe(address: Address, request: dict[str, Any], recording: Recording) -> Transcript:
    """Stream a recording as it grows, over a connection of its own, and return the final transcript."""
    try:
        reader, writer = await address.connect()
        # A recogniser that finds the end of speech itself may answer and hang up before the audio stops.
        sending = asyncio.create_task(_send(writer, request, recording))
        try:
            return await _final_transcript(reader)
        finally:
            sending.cancel()
            writer.transport.abort()
    except OSError as error:
        raise UpstreamError(f"the upstream recogniser at {address} is down: {cause_of(error)}") from error
    except ProtocolError as error:
        raise UpstreamError(f"the upstream recogniser at {address} failed: {error}") from error


async def _send(writer: asyncio.StreamWriter, request: dict[str, Any], recording: Recording) -> None:
    hints = {name: request[name] for name in _HINTS if name in request}
    with contextlib.suppress(OSError):  # the reader learns of a broken connection too
        await async_write_event(Event("transcribe", hints | {"language": "en"}), writer)
        await async_write_event(AudioStart(RATE, SAMPLE_BYTES, 1).event(), writer)
        # What the guard takes out goes unjudged, so the upstream mustn't hear it.
        cleaner = Cleaner()
        async for block in recording.blocks():
            await _send_audio(writer, cleaner.feed(to_16_bit_units(np.frombuffer(block, np.int16))))
        await _send_audio(writer, cleaner.flush())
        await async_write_event(AudioStop().event(), writer)


async def _send_audio(writer: asyncio.StreamWriter, samples: Floats) -> None:
    if len(samples):
        pcm = to_int16(samples / np.float32(FULL_SCALE)).tobytes()
        await async_write_event(AudioChunk(RATE, SAMPLE_BYTES, 1, pcm).event(), writer)


async def _final_transcript(reader: asyncio.StreamReader) -> Transcript:
    """Partial transcripts are dropped, as a client would act on them before they are judged."""
    while event := await read_event(reader):
        if Error.is_type(event.type):
            raise ProtocolError(f"it reports {event.data.get('text')!r:.200}")
        if Transcript.is_type(event.type):
            if not isinstance(event.data.get("text"), str):
                raise ProtocolError("its transcript has no text")
            return Transcript.from_event(event)
    raise ProtocolError("it closed the connection without a transcript")
