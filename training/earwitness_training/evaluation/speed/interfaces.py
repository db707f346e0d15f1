"""Each interface on a short and a long input, and `listen` on a recording ten times as long."""

import asyncio
import contextlib
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.benchmark import workload
from earwitness.bundle import Bundle
from earwitness.claims.claimant import Claim
from earwitness.cli.main import EXIT_ERROR
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.service.challenge import clips
from earwitness.service.challenge.answers import hear_answer
from earwitness.service.challenge.words import DOUBTFUL_WORDS, RISKY_WORDS, WORDS
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.running import ask, running, serving
from earwitness_training.evaluation.tables import Table

LONG_S = 55  # near the limit for one utterance
FOLDER_CLIPS = 200
RECORDING_S = 300
_REPEATS = 3


def _row(interface: str, audio_s: float, wall_s: float, cpu_s: float, peak_mb: float = 0) -> list[str]:
    return [interface, f"{audio_s:.1f}", f"{wall_s:.3f}", f"{cpu_s:.3f}", f"{peak_mb:.0f}" if peak_mb else ""]


def _call(interface: str, work: Callable[[Floats], object], clip: Floats) -> list[str]:
    def once() -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        work(clip)
        return time.perf_counter() - wall, time.process_time() - cpu

    return _row(interface, len(clip) / RATE, *statistics.median_low(once() for _ in range(_REPEATS)))


def _answer(guard: Guard, count: int) -> list[str]:
    """All that a right answer to a challenge goes through once it is cut out, in the demo's voice."""

    def hear(reply: Floats) -> None:
        clips.holds_prompt(reply)
        utterance = guard.begin()
        utterance.feed(reply)
        text = " ".join(hear_answer(reply, utterance.hearing().raw.log_probs, count))
        utterance.judge(Claim("command", text, text))

    reply = clips.in_turn(clips.clip(word, "owner") for word in WORDS[:count])
    return _call(f"A challenge's answer of {count} words", hear, reply)


def _command(interface: str, audio_s: float, *arguments: object) -> list[str]:
    started, before, peak_mb = time.perf_counter(), os.times(), 0.0
    with running(*arguments) as program:
        while program.process.poll() is None:
            with contextlib.suppress(ValueError):  # it has just ended
                peak_mb = program.peak_rss_mb
            time.sleep(0.01)
        if not 0 <= program.process.returncode < EXIT_ERROR:
            raise EarwitnessError(f"{interface} failed: {program.lines()[-1:]}")
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return _row(interface, audio_s, time.perf_counter() - started, cpu_s, peak_mb)


def _serve(interface: str, bundle: Bundle, requests: list[Floats], *options: str) -> Iterator[list[str]]:
    """Requests to a service that is already running, with the audio sent as fast as it is taken."""
    with serving(bundle, *options) as (server, uri):
        asyncio.run(ask(uri, requests[0]))
        for clip in requests:
            wall, cpu = time.perf_counter(), server.cpu_s
            asyncio.run(ask(uri, clip))
            spent = time.perf_counter() - wall, server.cpu_s - cpu
            yield _row(interface, len(clip) / RATE, *spent, server.peak_rss_mb)


def _saved(path: Path, samples: Floats) -> Path:
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, RATE)
    return path


def _rows(bundle: Bundle, speech: list[Floats], scratch: Path) -> Iterator[list[str]]:
    short, long = speech[0], np.resize(np.concatenate(speech), LONG_S * RATE)
    guard, model = Guard(model=bundle), f"--model={bundle.folder}"
    commands = Guard(model=bundle, commands=HOME_GRAMMAR)
    yield from (_call("Guard.check", guard.check, clip) for clip in (short, long))
    yield _call("Guard.check, a command", commands.check, workload.long_command())
    yield _call("Guard.check, with a grammar, talk", commands.check, long)
    yield from (_answer(commands, count) for count in (DOUBTFUL_WORDS, RISKY_WORDS))
    outputs = {
        "check": [model],
        "denoise": [f"{scratch}/out.wav"],
        "explain": [model, f"-o{scratch}/out.png"],
    }
    for name, rest in outputs.items():
        for clip in (short, long):
            yield _command(name, len(clip) / RATE, name, _saved(scratch / "clip.wav", clip), *rest)
    many, folder = list(itertools.islice(itertools.cycle(speech), FOLDER_CLIPS)), scratch / "folder"
    for number, clip in enumerate(many):
        _saved(folder / f"{number}.wav", clip)
    yield _command(f"check, {FOLDER_CLIPS} files", workload.seconds_of(many), "check", folder, model)
    yield from _serve("serve, one request", bundle, [short, long])
    with serving(bundle) as (_, upstream):
        yield from _serve("serve as a proxy, one request", bundle, [short, long], f"--upstream={upstream}")
    recording = np.resize(workload.spoken_in_turn(speech), RECORDING_S * RATE)
    for stream in (workload.spoken_in_turn([short]), recording, np.tile(recording, 10)):
        listen = "listen", "--input", _saved(scratch / "recording.wav", stream), "--commands", HOME_GRAMMAR
        yield _command("listen --input", len(stream) / RATE, *listen, model)


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """On the data's `benign/`, or else the examples. A command's figures include starting it, and its peak
    memory is that of its main process. The proxy's upstream is another `serve`, whose CPU is not counted.
    """
    paths = data.audio("benign")[:FOLDER_CLIPS] if data.folders else []
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(_rows(bundle, list(map(read_audio, paths)) or workload.commands(), Path(scratch)))
    yield Table("Each interface", ["Interface", "Audio, s", "Wall, s", "CPU, s", "Peak memory, MB"], rows)
