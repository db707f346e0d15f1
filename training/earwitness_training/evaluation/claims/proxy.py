"""`earwitness serve --upstream` over sockets, with the `wyoming` package's client and a real Whisper."""

import argparse
import asyncio
import contextlib
import dataclasses
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient

from earwitness import EarwitnessError
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE
from earwitness.text.spelling import Unspeakable, spell
from earwitness_training.data.cases import SYNTHETIC, Case
from earwitness_training.evaluation.claims.support import held_out
from earwitness_training.evaluation.tables import Count, markdown_table

_CHUNK_BYTES = 1024
_SATELLITES = 8
_LONGEST_S = 6


class Answer(NamedTuple):
    """What a client gets."""

    text: str
    wait_s: float  # since its audio ended


async def ask(uri: str, audio: bytes, live: bool = False) -> Answer:
    """Send 16 kHz 16-bit audio as Home Assistant does: at the pace of speech if `live`, else at once."""
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(language="en").event())
        await client.write_event(AudioStart(RATE, 2, 1).event())
        start = time.perf_counter()
        for at in range(0, len(audio), _CHUNK_BYTES):
            if live:
                await asyncio.sleep(start + at / 2 / RATE - time.perf_counter())
            await client.write_event(AudioChunk(RATE, 2, 1, audio[at : at + _CHUNK_BYTES]).event())
        stop = time.perf_counter()
        await client.write_event(AudioStop().event())
        event = await client.read_event()
        if event is None or not Transcript.is_type(event.type):
            raise EarwitnessError(f"{uri} answered {event}")
        return Answer(Transcript.from_event(event).text, time.perf_counter() - stop)


@contextlib.contextmanager
def _whisper(python: Path, cache: Path) -> Iterator[str]:
    command = [str(python), "-m", f"{__package__}.claims_whisper", str(cache.resolve())]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield f"tcp://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


@contextlib.contextmanager
def _proxy(upstream: str, model: Path | None) -> Iterator[str]:
    command = [
        sys.executable,
        "-m",
        "earwitness",
        "serve",
        "--uri=tcp://127.0.0.1:0",
        f"--upstream={upstream}",
    ]
    command += ["--seed=0", *([f"--model={model}"] if model else [])]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while not (bound := re.search(r"listening on (\S+),", said := Path(log.name).read_text("utf-8"))):
                if server.poll() is not None:
                    raise EarwitnessError(f"the proxy didn't start: {said}")
                time.sleep(0.05)
            yield bound[1]
        finally:
            server.terminate()


def _is_right(transcript: str, truth: str) -> bool:
    try:
        return re.sub("[ ']", "", spell(transcript)) == re.sub("[ ']", "", spell(truth))
    except Unspeakable:
        return False


def _audio_of(case: Case) -> bytes:
    return to_int16(case.samples()).tobytes()


def rejections(whisper: str, model: Path | None, cases: Sequence[Case]) -> tuple[str, list[bytes]]:
    """A table of the transcripts that were held back, and the clean audio of those that weren't.

    A block makes the service strict for minutes, so it is started afresh after each: these are first tries.
    """
    refused: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    released = []
    with contextlib.ExitStack() as running:
        proxy = running.enter_context(_proxy(whisper, model))
        for clean in tqdm(cases, "Asking Whisper", unit="clip", disable=None):
            for case in (clean, dataclasses.replace(clean, condition="noise")):
                audio = _audio_of(case)
                direct, guarded = asyncio.run(ask(whisper, audio)).text, asyncio.run(ask(proxy, audio)).text
                if guarded not in (direct, ""):
                    raise EarwitnessError(f"the proxy turned {direct!r} into {guarded!r}")
                refused[case.condition, _is_right(direct, case.text)].append(not guarded)
                if not guarded:
                    print(f"Held back ({case.condition}): {direct!r:.150} for {case.text!r}", file=sys.stderr)
                    running.close()
                    proxy = running.enter_context(_proxy(whisper, model))
                elif case is clean:
                    released.append(audio)
    rows = []
    for condition in ("clean", "noise"):
        right, wrong = Count.of(refused[condition, True]), Count.of(refused[condition, False])
        rows.append([condition.capitalize(), right + wrong, right, wrong])
    return markdown_table(["Held back", "All", "Whisper was right", "Whisper made an error"], rows), released


async def satellites(whisper: str, proxy: str, clips: Sequence[bytes]) -> str:
    """How many satellites that speak at once get the transcript of their own audio."""
    expected = [(await ask(whisper, audio)).text for audio in clips]
    answers = await asyncio.gather(*(ask(proxy, audio, live=True) for audio in clips))
    own = Count.of(answer.text == text for answer, text in zip(answers, expected, strict=True))
    return f"Satellites at once that got their own transcript: {own.hits} of {own.total}"


async def delays(whisper: str, proxy: str, clips: Sequence[bytes]) -> str:
    """A table of the wait that we add. Whisper answers from its cache, so it hides no work of ours."""
    rows = []
    for name, live in (("At the pace of speech", True), ("All at once", False)):
        added_ms = []
        for audio in clips:
            guarded, direct = await ask(proxy, audio, live), await ask(whisper, audio)
            if not guarded.text:
                raise EarwitnessError("a clip that passed before was blocked, which made the service strict")
            added_ms.append(1000 * (guarded.wait_s - (0 if live else direct.wait_s)))
        rows.append([name, len(clips), *(f"{ms:.0f} ms" for ms in np.percentile(added_ms, [50, 95]))])
    return markdown_table(["Audio sent", "Requests", "Median added", "95th percentile"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="data folders")
    parser.add_argument("--python", type=Path, required=True, help="one with torch, transformers and wyoming")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for Whisper's transcripts")
    parser.add_argument("--clips", type=int, default=150, help="each is heard clean and in noise")
    parser.add_argument("--model", type=Path, help="a bundle other than the shipped one")
    args = parser.parse_args()
    real = [case for case in held_out(args.data) if case.source != SYNTHETIC]
    cases = [case for case in real if len(case.samples()) <= _LONGEST_S * RATE][: args.clips]
    with _whisper(args.python.absolute(), args.cache) as whisper:
        table, released = rejections(whisper, args.model, cases)
        print(table, end="\n\n")
        commands = [audio for audio in released if len(audio) <= 2 * 4 * RATE]
        with _proxy(whisper, args.model) as proxy:
            print(asyncio.run(satellites(whisper, proxy, commands[:_SATELLITES])), end="\n\n")
        with _proxy(whisper, args.model) as proxy:
            print(asyncio.run(delays(whisper, proxy, commands[:40])))


if __name__ == "__main__":
    main()
