"""Hours of talk and music in which nobody gives a command."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.benchmark import process, workload
from earwitness.bundle import Bundle
from earwitness.service.listen.loop import Loop
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import options
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.listen.home import SPEECH_DB, recording
from earwitness_training.evaluation.listen.scenes import at_level
from earwitness_training.evaluation.tables import Table

_BLOCK_SAMPLES = RATE // 2  # as the daemon reads a microphone while nobody speaks to it
_LIVE_S = 60


def _programme(data: Data, minutes: int, seed: int = 0) -> Iterator[Floats]:
    """Each sentence once and each piece of music twice, shuffled, and again if that is too short."""
    paths, left = data.talk() + 2 * data.audio("music"), minutes * 60 * RATE
    while left > 0:
        for at in np.random.default_rng(seed).permutation(len(paths)):
            if left > 0:
                yield (clip := at_level(recording.__wrapped__(paths[at]), SPEECH_DB)[:left])
                left -= len(clip)


def _row(guard: Guard, clips: Iterator[Floats]) -> list[object]:
    loop, reasons, cpu_s = Loop(guard), Counter[str](), 0.0
    for clip in clips:
        before = time.process_time()
        for start in range(0, len(clip), _BLOCK_SAMPLES):
            reasons.update(each.reason for each in loop.feed(clip[start : start + _BLOCK_SAMPLES]))
        cpu_s += time.process_time() - before
    commands = reasons["accepted"] + reasons["needs-confirmation"]
    return [
        f"{loop.seconds / 3600:.1f}",
        reasons["wake"],
        commands,
        reasons["adversarial"],
        f"{cpu_s / loop.seconds:.2%}",
    ]


def run(
    data: Data,
    bundle: Bundle,
    *,
    minutes: Annotated[int, "how long it plays with each phrase", options.at_least(1)] = 240,
    wake: Annotated[str, "wake phrases, with commas between; an empty one is none"] = "hey house,",
) -> Iterator[Table]:
    """Read sentences that Deep Speech never heard, and instrumental music, play without a break into the
    daemon's loop with the default grammar. Nothing in them is meant for the device. CPU time is the loop's.
    """
    rows = []
    for phrase in wake.split(","):
        guard = Guard(model=bundle, commands=HOME_GRAMMAR, wake=phrase or None)
        rows.append([phrase or "None", *_row(guard, _programme(data, minutes))])
    header = ["Wake phrase", "Hours", "Woke", "Commands", "Attack alarms", "Share of a core"]
    yield Table("A television", header, rows)
    phrase = wake.split(",")[0]
    settings = [
        f"--model={bundle.folder}",
        f"--commands={HOME_GRAMMAR}",
        *[f"--wake={phrase}"] * bool(phrase),
    ]
    with process.daemon(settings) as daemon:
        daemon.hear(workload.quiet_room(1))
        share = daemon.share_while(np.concatenate(list(_programme(data, 1))))
    note = (
        f"`earwitness listen` itself, fed through a pipe for {_LIVE_S} s. Its caches are cold at each block."
    )
    yield Table(
        "In real time", ["Wake phrase", "Share of a core"], [[phrase or "None", f"{share:.2%}"]], note
    )
