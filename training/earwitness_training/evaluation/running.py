"""`earwitness` as a running process, and a Wyoming client, for the studies that measure from outside."""

import asyncio
import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE
from earwitness.benchmark.process import EARWITNESS, Watched
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError

_CHUNK_SAMPLES = 512


class Running(Watched):
    """A subcommand whose output, log and audit log go to files in `folder`."""

    def __init__(self, folder: Path, *arguments: object) -> None:
        self.folder = folder
        with (folder / "output").open("wb") as output, (folder / "log").open("wb") as log:
            command, state = [*EARWITNESS, *map(str, arguments)], {"STATE_DIRECTORY": str(folder)}
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=log, env=os.environ | state
            )
        super().__init__(self.process.pid)

    def lines(self, file: str = "log") -> list[str]:
        """So far, of "log", "output" or "audit.jsonl"."""
        return (self.folder / file).read_text("utf-8").splitlines()

    def await_log(self, pattern: str, patience_s: float = 60) -> re.Match[str]:
        """The first match in the log."""
        deadline = time.monotonic() + patience_s
        while not (found := re.search(pattern, "\n".join(self.lines()))):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise EarwitnessError(f"earwitness didn't start: {' '.join(self.lines()[-1:])}")
            time.sleep(0.05)
        return found


@contextlib.contextmanager
def running(*arguments: object) -> Iterator[Running]:
    """Run a subcommand until the block ends."""
    with tempfile.TemporaryDirectory() as folder, (program := Running(Path(folder), *arguments)).process:
        try:
            yield program
        finally:
            program.process.terminate()


@contextlib.contextmanager
def serving(bundle: Bundle, *options: str) -> Iterator[tuple[Running, str]]:
    """`earwitness serve` on a free local port, and its address."""
    with running("serve", "--uri=tcp://127.0.0.1:0", f"--model={bundle.folder}", *options) as server:
        yield server, server.await_log(r"listening on ([^\s,]+)")[1]


class Answer(NamedTuple):
    """What a client gets."""

    text: str
    wait_s: float  # since its audio ended


async def ask(uri: str, samples: Floats, live: bool = False) -> Answer:
    """Send audio as Home Assistant does: at the pace of speech if `live`, else at once."""
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(language="en").event())
        await client.write_event(AudioStart(RATE, 2, 1).event())
        pcm, start = to_int16(samples), time.perf_counter()
        for at in range(0, len(pcm), _CHUNK_SAMPLES):
            if live:
                await asyncio.sleep(start + at / RATE - time.perf_counter())
            await client.write_event(AudioChunk(RATE, 2, 1, pcm[at : at + _CHUNK_SAMPLES].tobytes()).event())
        stop = time.perf_counter()
        await client.write_event(AudioStop().event())
        event = await client.read_event()
        if event is None or not Transcript.is_type(event.type):
            raise EarwitnessError(f"{uri} answered {event}")
        return Answer(Transcript.from_event(event).text, time.perf_counter() - stop)
