"""Hours of talk and noise through the daemon. Memory must stay flat, and no utterance be lost."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness import shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness_training.data.conditions import pick
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.listen.scenes import at_level, trimmed, white_noise
from earwitness_training.evaluation.running import running
from earwitness_training.evaluation.tables import Table

_SCENE_S, _WARM_UP_SCENES, _MAX_GROWTH_MB = 60, 10, 5


def _scene(number: int, clips: list[Floats]) -> tuple[Floats, list[tuple[float, float]]]:
    """A minute in one room, and when each thing that is said in it starts and ends in the whole stream."""
    random, at_s, spans = np.random.default_rng(number), 4.0, list[tuple[float, float]]()
    level_db = pick(random, [-90, -60, -45, -30])
    audio = white_noise(_SCENE_S * RATE, level_db, number)
    if number % 3 == 0:  # mains hum
        audio += 10 ** (level_db / 20) * np.sin(2 * np.pi * 100 * np.arange(len(audio)) / RATE)
    while True:
        # Now and then someone talks on, past the length cap.
        said = [pick(random, clips) for _ in range(16 if number % 30 == 5 and not spans else 1)]
        speech = np.concatenate([at_level(clip, max(-35, level_db + 15)) for clip in said])[: 45 * RATE]
        if (end_s := at_s + len(speech) / RATE) > _SCENE_S - 2:
            return audio, spans
        audio[round(at_s * RATE) :][: len(speech)] += speech
        spans.append((number * _SCENE_S + at_s, number * _SCENE_S + end_s))
        at_s = end_s + random.uniform(1.5, 15)


def run(data: Data, bundle: Bundle, *, hours: Annotated[float, "of audio"] = 10.0) -> Iterator[Table]:
    """The daemon is fed at full speed with the examples, the data's `benign/` or else the examples played
    backwards, and noise that changes every minute. The study fails if it loses anything or grows by 5 MB.
    """
    commands = [trimmed(read_audio(example.path)) for example in shipped.examples()]
    talk = [trimmed(read_audio(path)) for path in data.audio("benign")[::4]] if data.folders else []
    clips = (talk or [clip[::-1] for clip in commands]) + commands * max(1, len(talk) // len(commands) // 2)
    said, memory_mb, guard = [], [], (f"--model={bundle.folder}", "--commands", shipped.HOME_GRAMMAR)
    with running("listen", "--input=-", "--raw", *guard) as daemon:
        assert daemon.process.stdin
        for number in range(max(1, round(hours * 3600 / _SCENE_S))):
            audio, spans = _scene(number, clips)
            daemon.process.stdin.write(to_int16(audio).tobytes())
            said += spans
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            memory_mb.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6)
        cpu_s, peak_mb = daemon.cpu_s, daemon.peak_rss_mb
        daemon.process.communicate()
        records, commands_out = (
            list(map(json.loads, daemon.lines("audit.jsonl"))),
            len(daemon.lines("output")),
        )
    starts, ends = (np.array([record[key] for record in records]) for key in ("start_s", "end_s"))
    missed = sum(not np.any((starts < end) & (ends > start)) for start, end in said)
    accepted = sum(record["reason"] == "accepted" for record in records)
    spread_mb = np.ptp(memory_mb[_WARM_UP_SCENES:] or [0])
    figures = {
        "The daemon's CPU time": f"{cpu_s:.0f} s",
        "Memory, peak": f"{peak_mb:.0f} MB",
        "Memory, range from the tenth minute": f"{spread_mb:.1f} MB",
        "Things said that the audit log lacks": f"{missed} of {len(said)}",
        "Accepted commands that came out": f"{commands_out} of {accepted}",
    }
    yield Table(f"{hours:g} hours", ["Figure", "Value"], list(figures.items()))
    if daemon.process.returncode or missed or commands_out != accepted or spread_mb > _MAX_GROWTH_MB:
        raise EarwitnessError(
            f"the daemon lost something or grew; its status was {daemon.process.returncode}"
        )
