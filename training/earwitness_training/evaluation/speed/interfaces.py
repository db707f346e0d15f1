"""Each interface on a short and a long input, and `listen` on a recording ten times as long."""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import soundfile
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE
from earwitness.benchmark import board, workload
from earwitness.benchmark.process import EARWITNESS, Watched
from earwitness.cli.main import EXIT_ERROR
from earwitness.guard import Guard
from earwitness.shipped import HOME_GRAMMAR

LONG_S = 55  # near the limit for one utterance
FOLDER_CLIPS = 200
RECORDING_S = 300
_REPEATS = 3


@dataclass(frozen=True)
class Row:
    """One interface on one input."""

    interface: str
    audio_s: float
    wall_s: float
    cpu_s: float
    peak_rss_mb: float | None = None  # of a command's main process


def _api(guard: Guard, clip: Floats) -> Row:
    def once() -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        guard.check(clip)
        return time.perf_counter() - wall, time.process_time() - cpu

    return Row("Guard.check", len(clip) / RATE, *statistics.median_low(once() for _ in range(_REPEATS)))


def _command(interface: str, audio_s: float, *arguments: str | Path) -> Row:
    started, before, peak_rss_mb = time.perf_counter(), os.times(), 0.0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*EARWITNESS, *arguments], stdout=subprocess.DEVNULL, stderr=log)
        watched = Watched(process.pid)
        while process.poll() is None:
            with contextlib.suppress(ValueError):  # it has just ended
                peak_rss_mb = watched.peak_rss_mb
            time.sleep(0.01)
        if not 0 <= process.returncode < EXIT_ERROR:
            log.seek(0)
            raise SystemExit(f"{interface} failed: {log.read().decode()}")
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return Row(interface, audio_s, time.perf_counter() - started, cpu_s, peak_rss_mb)


async def _transcribe(uri: str, clip: Floats) -> None:
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(language="en").event())
        await client.write_event(AudioStart(RATE, 2, 1).event())
        for block in workload.in_blocks(clip):
            await client.write_event(AudioChunk(RATE, 2, 1, to_int16(block).tobytes()).event())
        await client.write_event(AudioStop().event())
        answer = await client.read_event()
    if not answer or not Transcript.is_type(answer.type):
        raise SystemExit(f"serve answered {answer}")


def _serve(socket: Path, clips: list[Floats]) -> Iterator[Row]:
    """Requests to a service that is already running, with the audio sent as fast as it is taken."""
    uri = f"unix://{socket}"
    with subprocess.Popen([*EARWITNESS, "serve", "--uri", uri], stderr=subprocess.DEVNULL) as process:
        try:
            while not socket.exists() and process.poll() is None:
                time.sleep(0.1)
            watched = Watched(process.pid)
            asyncio.run(_transcribe(uri, clips[0]))
            for clip in clips:
                wall, cpu = time.perf_counter(), watched.cpu_s
                asyncio.run(_transcribe(uri, clip))
                spent = time.perf_counter() - wall, watched.cpu_s - cpu
                yield Row("serve, one request", len(clip) / RATE, *spent, watched.peak_rss_mb)
        finally:
            process.terminate()


def _saved(path: Path, samples: Floats) -> Path:
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, RATE)
    return path


def time_interfaces(speech: list[Floats], scratch: Path) -> Iterator[Row]:
    """`speech` is clips of a few seconds, repeated as needed."""
    short, long = speech[0], np.resize(np.concatenate(speech), LONG_S * RATE)
    guard = Guard()
    yield from (_api(guard, clip) for clip in (short, long))
    outputs = {"check": [], "denoise": [f"{scratch}/out.wav"], "explain": ["-o", f"{scratch}/out.png"]}
    for name, rest in outputs.items():
        for clip in (short, long):
            yield _command(name, len(clip) / RATE, name, _saved(scratch / "clip.wav", clip), *rest)
    many = list(itertools.islice(itertools.cycle(speech), FOLDER_CLIPS))
    for number, clip in enumerate(many):
        _saved(scratch / "folder" / f"{number}.wav", clip)
    yield _command(f"check, {FOLDER_CLIPS} files", workload.seconds_of(many), "check", scratch / "folder")
    yield from _serve(scratch / "socket", [short, long])
    recording = np.resize(workload.spoken_in_turn(speech), RECORDING_S * RATE)
    for stream in (workload.spoken_in_turn([short]), recording, np.tile(recording, 10)):
        path = _saved(scratch / "recording.wav", stream)
        yield _command(
            "listen --input", len(stream) / RATE, "listen", "--input", path, "--commands", HOME_GRAMMAR
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, metavar="FOLDER", help="clips to use instead of the examples")
    parser.add_argument("--json", action="store_true", help="print one JSON line for each row")
    args = parser.parse_args()
    paths = audio_files_in(args.speech)[:FOLDER_CLIPS] if args.speech else []
    speech = [read_audio(path) for path in paths] or workload.commands()
    if not args.json:
        print(f"{board.name()}\n\n{'':<20}{'Audio s':>9}{'Wall s':>9}{'CPU s':>9}{'Peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        for row in time_interfaces(speech, Path(scratch)):
            memory = f"{row.peak_rss_mb:>9.0f}" if row.peak_rss_mb else ""
            line = f"{row.interface:<20}{row.audio_s:>9.1f}{row.wall_s:>9.3f}{row.cpu_s:>9.3f}{memory}"
            print(json.dumps(asdict(row)) if args.json else line, flush=True)


if __name__ == "__main__":
    main()
