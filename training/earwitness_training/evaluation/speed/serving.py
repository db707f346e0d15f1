"""`earwitness serve` as a whole speech-to-text service, beside faster-whisper."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from earwitness.arrays import Floats
from earwitness.bundle import Bundle
from earwitness_training.evaluation.full_whisper import FullWhisper
from earwitness_training.evaluation.running import ask, serving
from earwitness_training.evaluation.tables import Table


def serving_table(bundle: Bundle, faster_whisper: Path, clips: Sequence[Floats]) -> Table:
    """Each clip goes to one and then the other, so that a busy spell slows both alike."""
    theirs, theirs_s, released = FullWhisper(faster_whisper, int8=True), 0.0, 0
    with serving(bundle) as (server, uri):
        theirs(clips[0])
        asyncio.run(ask(uri, clips[0]))
        before_s = server.cpu_s
        for clip in clips:
            released += bool(asyncio.run(ask(uri, clip)).text)
            started = time.process_time()
            theirs(clip)
            theirs_s += time.process_time() - started
        ours_s = server.cpu_s - before_s
    spent_s = {"Earwitness, serve alone": ours_s, "faster-whisper in int8, greedy, no guard": theirs_s}
    rows = [[name, f"{1000 * s / len(clips):.0f}", f"{s / ours_s:.1f}"] for name, s in spent_s.items()]
    note = f"Only ours pays for the Wyoming protocol. It released {released} of {len(clips)} transcripts."
    return Table("Speech to text, on 3 s of speech", ["", "CPU ms a request", "Times ours"], rows, note)
