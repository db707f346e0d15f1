"""The whole guard beside Mozilla's DeepSpeech, the paper's detector and PocketSphinx, one thread each."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from earwitness.audio.samples import to_16_bit_units
from earwitness.benchmark import workload
from earwitness.benchmark.loop import replay
from earwitness.benchmark.measure import Effort
from earwitness.bundle import Bundle
from earwitness.detection.paper.denoise import denoise
from earwitness.guard import Guard
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder
from earwitness_training.evaluation.mozilla import timing
from earwitness_training.evaluation.tables import Table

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


def compare(bundle: Bundle, mozilla_file: Path, effort: Effort) -> Iterator[Table]:
    """The tables, for any Mozilla file."""
    guard = Guard(model=bundle, commands=HOME_GRAMMAR)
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
    audio_s, p95_ms = workload.seconds_of(clips), np.percentile(latencies_ms, 95)
    rows = [[name, f"{s / audio_s:.4f}", f"{s / spent_s[OURS]:.1f}"] for name, s in spent_s.items()]
    note = (
        f"From the end of speech to the verdict takes {p95_ms:.1f} ms at the 95th percentile, "
        f"where Mozilla's pass over that clip takes {1000 * settings_s[fastest]:.0f} ms."
    )
    yield Table("Side by side", ["", "Real-time factor", "Times ours"], rows, note)
    rows = [[name, f"{s / workload.seconds_of([longest]):.4f}"] for name, s in settings_s.items()]
    yield Table("Mozilla's network", ["Setting", "Real-time factor"], rows, "The fastest is used above.")


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """All run in turn in one process, on one thread and the same clips, for the median of ten rounds. Only
    our loop is charged for the pauses between commands, and Mozilla's network decodes nothing.
    """
    with tempfile.TemporaryDirectory() as folder:
        timing.write_full_size(model := Path(folder) / "mozilla.tflite")
        yield from compare(bundle, model, Effort())
