"""Feed the daemon hours of talk and noise at full speed. Memory must stay flat, and no utterance be lost."""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import builders
import rig
from builders import RATE
from earwitness.audio.files import read_audio
from earwitness.audio.folders import audio_files_in
from earwitness.benchmark.process import Watched

SCENE_S = 60
WARM_UP_SCENES = 10
MAX_GROWTH_MB = 5


def scene(number, clips, rng):
    """A minute in one room, and when each thing that is said in it starts and ends, in seconds."""
    level_db = rng.choice([-90, -60, -45, -30])
    audio = builders.noise(SCENE_S, level_db, seed=number)
    if number % 3 == 0:
        audio += builders.tone(SCENE_S, 100, 10 ** (level_db / 20))
    at_s, spans = 4.0, []
    while True:
        # Now and then someone talks on, past the length cap.
        count = 16 if number % 30 == 5 and not spans else 1
        said = [
            rig.at_level(clips[pick], max(-35, level_db + 15))
            for pick in rng.integers(len(clips), size=count)
        ]
        speech = np.concatenate(said)[: 45 * RATE]
        if at_s + len(speech) / RATE > SCENE_S - 2:
            return audio, spans
        audio[round(at_s * RATE) :][: len(speech)] += speech
        spans.append((at_s, at_s + len(speech) / RATE))
        at_s += len(speech) / RATE + rng.uniform(1.5, 15)


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument(
        "--talk", type=Path, help="a folder of speech; by default the examples, played backwards"
    )
    args = parser.parse_args()
    commands = [rig.trimmed(read_audio(path)) for path in audio_files_in(builders.EXAMPLES)]
    talk = [rig.trimmed(read_audio(path)) for path in audio_files_in(args.talk)[::4]] if args.talk else []
    talk = talk or [clip[::-1] for clip in commands]
    clips = talk + commands * max(1, len(talk) // len(commands) // 2)
    rng, said, memory_mb, started = np.random.default_rng(0), [], [], time.monotonic()
    with tempfile.TemporaryDirectory() as state:
        arguments = "--input=-", "--raw", "--commands", builders.HOME_GRAMMAR
        with rig.Listening(*arguments, environment={"STATE_DIRECTORY": state}) as daemon:
            for number in range(round(args.hours * 3600 / SCENE_S)):
                audio, spans = scene(number, clips, rng)
                daemon.send(audio)
                said += [np.add(span, number * SCENE_S) for span in spans]
                memory_mb.append(resident_mb(daemon.process.pid))
            watched = Watched(daemon.process.pid)
            cpu_s, peak_mb = watched.cpu_s, watched.peak_rss_mb
            daemon.process.stdin.close()
            status = daemon.wait()
        records = rig.json_lines(Path(state, "audit.jsonl").read_text())
    starts, ends = np.array([[record["start_s"], record["end_s"]] for record in records]).T
    missed = sum(not np.any((starts < end) & (ends > start)) for start, end in said)
    reasons = Counter(record["reason"] for record in records)
    spread_mb = np.ptp(memory_mb[min(WARM_UP_SCENES, len(memory_mb) - 1) :])
    print(f"{args.hours:g} h in {time.monotonic() - started:.0f} s, with {cpu_s:.0f} s of the daemon's CPU")
    print(
        f"Memory after {WARM_UP_SCENES} minutes varied by {spread_mb:.1f} MB; its peak was {peak_mb:.0f} MB"
    )
    print("By the hour:", *(f"{mb:.1f}" for mb in memory_mb[59::60]))
    print(f"{len(said)} things were said, and {missed} of them are missing from the audit log")
    print(f"The audit log has {len(records)} utterances: {dict(reasons)}")
    print(f"{daemon.commands.qsize()} commands came out; {daemon.log[-1]}", end="")
    balanced = (
        f" {len(records)} utterances" in daemon.log[-1] and daemon.commands.qsize() == reasons["accepted"]
    )
    return 0 if status == 0 and balanced and not missed and spread_mb <= MAX_GROWTH_MB else 1


if __name__ == "__main__":
    sys.exit(main())
