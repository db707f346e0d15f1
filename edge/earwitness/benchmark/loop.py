"""Timing the daemon's listening loop in this process."""

import bisect
import time
from collections.abc import Sequence
from dataclasses import dataclass

from earwitness.arrays import Floats
from earwitness.benchmark.workload import BLOCK_S
from earwitness.guard import Guard
from earwitness.service.listen.loop import Loop
from earwitness.service.outcome import Outcome


@dataclass(frozen=True)
class Replay:
    """One stream's way through the loop."""

    cpu_s: float
    outcomes: list[Outcome]
    latencies_ms: list[float]  # for each outcome, from the arrival of the block that ended its utterance
    delivered_s: list[float]  # for each outcome, on the stream's clock

    def waits_ms(self, ends_s: Sequence[float]) -> list[float]:
        """From the last sound of each command, at `ends_s` in order, to the first outcome after it."""
        following = (bisect.bisect(self.delivered_s, end_s) for end_s in ends_s)
        return [
            1000 * (self.delivered_s[at] - end_s)
            for at, end_s in zip(following, ends_s, strict=True)
            if at < len(self.delivered_s)
        ]


def replay(guard: Guard, blocks: list[Floats], *, live: bool = True) -> Replay:
    """Feed the loop as a microphone would, but skip the waits between blocks.

    Work that outlasts a block delays the next, as it would in real time. A `live` loop judges during the wait
    for the end of speech; otherwise, as for a recording, it starts only when the end is declared.
    """
    # One false alarm would otherwise make the rest of the run strict, and so several times dearer.
    loop = Loop(guard, strict_s=0)
    outcomes: list[Outcome] = []
    latencies_ms: list[float] = []
    delivered_s: list[float] = []
    lag_s, cpu_before = 0.0, time.process_time()
    for block in blocks:
        started = time.perf_counter()
        ended = loop.feed(block, lag_s if live else None)
        lag_s += time.perf_counter() - started
        outcomes += ended
        latencies_ms += [1000 * lag_s] * len(ended)
        delivered_s += [loop.seconds + lag_s] * len(ended)
        lag_s = max(0.0, lag_s - BLOCK_S)
    return Replay(time.process_time() - cpu_before, outcomes, latencies_ms, delivered_s)
