"""A real Whisper behind a Wyoming server, to measure the proxy with. It prints its port, then serves.

It runs in an environment of its own, with PyTorch. Transcripts are kept by the hash of their audio, so
measuring again with a refitted guard never loads the model.
"""

import argparse
import asyncio
import functools
import hashlib
import importlib
from pathlib import Path
from typing import Any

import numpy as np
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.event import async_read_event, async_write_event

MODEL = "openai/whisper-tiny"


@functools.cache
def _load() -> tuple[Any, Any]:
    transformers = importlib.import_module("transformers")
    transformers.logging.set_verbosity_error()
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)
    return transformers.WhisperProcessor.from_pretrained(MODEL), model


def _transcribe(audio: bytes, cache: Path) -> str:
    kept = cache / f"{hashlib.sha256(audio).hexdigest()[:24]}.txt"
    if not kept.exists():
        processor, model = _load()
        samples = np.frombuffer(audio, np.int16) / np.float32(32_768)
        features = processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=96)
        partial = kept.with_suffix(".partial")
        partial.write_text(processor.batch_decode(tokens, skip_special_tokens=True)[0], encoding="utf-8")
        partial.replace(kept)
    return kept.read_text(encoding="utf-8")


async def _serve(cache: Path) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        audio = bytearray()
        while (event := await async_read_event(reader)) and not AudioStop.is_type(event.type):
            if AudioChunk.is_type(event.type):
                audio += AudioChunk.from_event(event).audio
        if event:
            await async_write_event(Transcript(_transcribe(bytes(audio), cache)).event(), writer)
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the transcripts")
    folder = parser.parse_args().cache
    folder.mkdir(parents=True, exist_ok=True)
    asyncio.run(_serve(folder))
