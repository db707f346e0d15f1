"""The whole guard beside Mozilla's DeepSpeech, the paper's detector and PocketSphinx, one thread each."""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from earwitness.audio.samples import to_16_bit_units
from earwitness.benchmark import board, workload
from earwitness.benchmark.loop import replay
from earwitness.benchmark.measure import Effort
from earwitness.detection.paper.denoise import denoise
from earwitness.guard import Guard
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder
from earwitness_training.evaluation.mozilla import timing

OURS = "Earwitness, listening loop"
OURS_ON_CLIPS = "Earwitness, Guard.check"
MOZILLA = "Mozilla DeepSpeech, one pass"
PAPER = "The paper's detector, two passes"
SPHINX = "PocketSphinx, same grammar"


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _race(runners: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median CPU seconds. They take turns, after a round to warm up, so a busy spell slows all alike."""
    laps = [{name: cpu_s(run) for name, run in runners.items()} for _ in range(1 + rounds)]
    return {name: statistics.median(lap[name] for lap in laps[1:]) for name in runners}


def compare(mozilla_file: Path, effort: Effort) -> dict[str, Any]:
    """Only our loop is charged for the pauses between commands, and Mozilla's network decodes nothing."""
    guard = Guard(commands=HOME_GRAMMAR)
    assert guard.grammar
    grammar, sphinx = guard.grammar, sphinx_decoder(guard.grammar)
    clips = workload.commands()
    blocks = workload.in_blocks(workload.spoken_in_turn(clips))
    units = [to_16_bit_units(clip) for clip in clips]
    longest = to_16_bit_units(workload.long_command())
    settings_s = timing.time_passes(mozilla_file, longest)
    fastest = min(settings_s, key=lambda name: settings_s[name])
    one_pass = timing.SETTINGS[fastest](mozilla_file)
    spent_s = _race(
        {
            OURS: lambda: replay(guard, blocks),
            OURS_ON_CLIPS: lambda: [guard.check(clip) for clip in clips],
            MOZILLA: lambda: [one_pass(clip) for clip in units],
            PAPER: lambda: [(one_pass(clip), one_pass(denoise(clip))) for clip in units],
            SPHINX: lambda: [sphinx_command(sphinx, grammar, clip) for clip in clips],
        },
        effort.rounds,
    )
    latencies_ms = replay(guard, workload.long_command_repeated(effort.latency_trials)).latencies_ms
    return {
        "board": board.name(),
        "rtf": {name: seconds / workload.seconds_of(clips) for name, seconds in spent_s.items()},
        "mozilla_setting": fastest,
        "mozilla_rtf": {
            name: seconds / workload.seconds_of([longest]) for name, seconds in settings_s.items()
        },
        "latency_p95_ms": float(np.percentile(latencies_ms, 95)),
        "mozilla_clip_ms": 1000 * settings_s[fastest],
    }


def _table(figures: dict[str, Any]) -> str:
    rtf, latency_ms, clip_ms = figures["rtf"], figures["latency_p95_ms"], figures["mozilla_clip_ms"]
    return "\n".join(
        [
            f"{figures['board']}, one thread each",
            f"\n{'':<36}{'Real-time factor':>17}{'Times ours':>12}",
            *(f"{name:<36}{value:>17.4f}{value / rtf[OURS]:>12.1f}" for name, value in rtf.items()),
            f"\nMozilla's network at each setting; the table uses {figures['mozilla_setting']}",
            *(f"  {name:<34}{value:>17.4f}" for name, value in figures["mozilla_rtf"].items()),
            f"\nEnd of speech to verdict: {latency_ms:.1f} ms at the 95th percentile, "
            f"1/{clip_ms / latency_ms:.0f} of Mozilla's {clip_ms:.0f} ms for that clip",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        timing.write_full_size(model := Path(folder) / "mozilla.tflite")
        figures = compare(model, Effort())
    print(json.dumps(figures) if args.json else _table(figures))


if __name__ == "__main__":
    main()
