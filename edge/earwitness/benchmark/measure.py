"""The on-device benchmark."""

import os
import platform
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.audio.files import stream_audio
from earwitness.benchmark import board, process, stages, workload
from earwitness.benchmark.loop import replay
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.service.listen.loop import Loop
from earwitness.shipped import Example, examples

MAX_RTF = 0.5  # leaves room for capture, outputs and a warm board
MAX_LATENCY_MS = 500


@dataclass(frozen=True)
class Effort:
    """How long to measure."""

    rounds: int = 10  # of all the example commands
    latency_trials: int = 40
    idle_s: float = 5.0
    starts: int = 3


QUICK = Effort(rounds=1, latency_trials=3, idle_s=0.5, starts=1)


@dataclass(frozen=True)
class ExampleResult:
    """What the listening loop made of one example."""

    file: str
    kind: str
    text: str  # what is said, or the attack's target
    reason: str
    accepted: bool
    transcript: str
    score: float


@dataclass(frozen=True)
class Figures:
    """The keys of `earwitness bench --json`."""

    board: str
    machine: str
    cores: int | None
    python: str
    wait_p50_ms: float  # from the last sound of a command to its delivery
    wait_p95_ms: float
    rtf: float  # CPU seconds for a second of speech, with the pauses' cost included
    stages: dict[str, float]  # the parts of `rtf`
    commands_spoken: int
    commands_judged: int  # those that ran every view; fewer than were spoken flatter the times
    latency_command_s: float  # the utterance that latency is measured on
    latency_p50_ms: float  # the part of the wait that comes after the end is declared
    latency_p95_ms: float
    judging_p95_ms: float  # the latency with no head start during the wait for the end of speech
    idle_cpu: float  # share of one core, 0 to 1
    peak_rss_mb: float
    startup_s: float
    temperature_c: float | None
    throttling: list[str] | None
    examples: list[ExampleResult]
    keeps_up: bool


def _hear(guard: Guard, example: Example) -> ExampleResult:
    outcomes = list(Loop(guard).hear(stream_audio(example.path)))
    # If a clip splits into several utterances, one that got through matters most, then one that was blocked.
    outcome = max(
        outcomes,
        key=lambda each: (bool(each.verdict and each.verdict.genuine), each.reason == "adversarial"),
        default=None,
    )
    reason = outcome.reason if outcome else "no-speech"
    transcript, score = (
        (outcome.verdict.transcript, outcome.verdict.score) if outcome and outcome.verdict else ("", 0.0)
    )
    return ExampleResult(
        example.path.name, example.kind, example.text, reason, reason == "accepted", transcript, score
    )


def measure(guard: Guard, options: Sequence[str], effort: Effort) -> Figures:
    """Measure a guard. `options` make `earwitness listen` build the same one."""
    if sys.platform != "linux":
        raise EarwitnessError("the benchmark runs on Linux only")
    results = [_hear(guard, example) for example in examples()]  # also warms up
    clips = workload.commands() * effort.rounds
    stream = workload.spoken_in_turn(clips)
    blocks = workload.in_blocks(stream)
    talk = replay(guard, blocks)
    rtf = talk.cpu_s / workload.seconds_of(clips)
    wait_p50_ms, wait_p95_ms = np.percentile(talk.waits_ms(workload.last_sounds_s(clips)), [50, 95]).tolist()
    shares = stages.shares(lambda: replay(guard, blocks))

    longest = workload.long_command_repeated(effort.latency_trials)
    live, recorded = replay(guard, longest), replay(guard, longest, live=False)
    p50_ms, p95_ms = np.percentile(live.latencies_ms, [50, 95]).tolist()
    temperature_c, throttling = board.temperature_c(), board.throttling()  # while it is still warm

    with process.daemon(options) as daemon:
        daemon.hear(stream)
        idle_cpu, peak_rss_mb = daemon.share_while(workload.quiet_room(effort.idle_s)), daemon.peak_rss_mb
    starts_s = [process.cold_start_s(examples()[0].path, options) for _ in range(effort.starts)]

    outcomes = talk.outcomes + live.outcomes
    refused = any(outcome.reason == "overloaded" for outcome in outcomes)
    return Figures(
        board=board.name(),
        machine=platform.machine(),
        cores=os.cpu_count(),
        python=platform.python_version(),
        wait_p50_ms=wait_p50_ms,
        wait_p95_ms=wait_p95_ms,
        rtf=rtf,
        stages={stage: share * rtf for stage, share in shares.items()},
        commands_spoken=len(clips) + effort.latency_trials,
        commands_judged=sum(
            outcome.reason in ("accepted", "needs-confirmation", "adversarial") for outcome in outcomes
        ),
        latency_command_s=statistics.median(outcome.end_s - outcome.start_s for outcome in live.outcomes),
        latency_p50_ms=p50_ms,
        latency_p95_ms=p95_ms,
        judging_p95_ms=float(np.percentile(recorded.latencies_ms, 95)),
        idle_cpu=idle_cpu,
        peak_rss_mb=peak_rss_mb,
        startup_s=statistics.median(starts_s),
        temperature_c=temperature_c,
        throttling=throttling,
        examples=results,
        keeps_up=rtf <= MAX_RTF and p95_ms <= MAX_LATENCY_MS and not refused,
    )
