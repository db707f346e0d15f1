"""The whole guard beside Mozilla's DeepSpeech, the paper's detector, PocketSphinx and faster-whisper."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE, to_16_bit_units
from earwitness.benchmark import workload
from earwitness.benchmark.loop import replay
from earwitness.benchmark.measure import Effort
from earwitness.bundle import Bundle
from earwitness.detection.paper.denoise import denoise
from earwitness.guard import Guard
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import options
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.commands.coffee import labelled_orders
from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder
from earwitness_training.evaluation.full_whisper import FOLDER_HELP
from earwitness_training.evaluation.mozilla import timing
from earwitness_training.evaluation.speed.serving import serving_table
from earwitness_training.evaluation.tables import Table

OURS = "Earwitness, listening loop"
OURS_ON_CLIPS = "Earwitness, Guard.check"
MOZILLA = "Mozilla DeepSpeech, one pass"
PAPER = "The paper's detector, two passes"
SPHINX = "PocketSphinx, same grammar"

_ORDERS, _ORDER_ROUNDS = 20, 3
_REQUESTS, _REQUEST_S = 40, 3


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _race(runners: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median CPU seconds. They take turns, after a round to warm up, so a busy spell slows all alike."""
    laps = [{name: cpu_s(run) for name, run in runners.items()} for _ in range(1 + rounds)]
    return {name: statistics.median(lap[name] for lap in laps[1:]) for name in runners}


def _table(title: str, spent_s: dict[str, float], audio_s: float, note: str) -> Table:
    """Ours comes first."""
    ours_s = next(iter(spent_s.values()))
    rows = [[name, f"{s / audio_s:.4f}", f"{s / ours_s:.1f}"] for name, s in spent_s.items()]
    return Table(title, ["", "Real-time factor", "Times ours"], rows, note)


def _on_orders(bundle: Bundle, data: Data, one_pass: Callable[[Floats], object]) -> Table:
    grammar, orders = labelled_orders(data)
    guard = Guard(model=bundle, commands=grammar)
    clips = [read_audio(path) for path, _ in orders[-_ORDERS:]]
    spent_s = _race(
        {
            OURS_ON_CLIPS: lambda: [guard.check(clip) for clip in clips],
            MOZILLA: lambda: [one_pass(to_16_bit_units(clip)) for clip in clips],
        },
        _ORDER_ROUNDS,
    )
    audio_s, accepted = workload.seconds_of(clips), sum(guard.check(clip).accepted for clip in clips)
    note = (
        f"{len(clips)} orders as they were recorded, {audio_s / len(clips):.1f} s each with their silence, "
        f"for the median of {_ORDER_ROUNDS} rounds. {accepted} were accepted."
    )
    return _table("Real coffee orders, with their grammar", spent_s, audio_s, note)


def compare(bundle: Bundle, data: Data, mozilla_file: Path, effort: Effort) -> Iterator[Table]:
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
    note = (
        f"From the end of speech to the verdict takes {p95_ms:.1f} ms at the 95th percentile, "
        f"where Mozilla's pass over that clip takes {1000 * settings_s[fastest]:.0f} ms."
    )
    yield _table("The example commands", spent_s, audio_s, note)
    if data.find("coffee/slots.json"):
        yield _on_orders(bundle, data, one_pass)
    rows = [[name, f"{s / workload.seconds_of([longest]):.4f}"] for name, s in settings_s.items()]
    yield Table("Mozilla's network", ["Setting", "Real-time factor"], rows, "The fastest is used above.")


def run(
    data: Data,
    bundle: Bundle,
    *,
    faster_whisper: Annotated[Path | None, FOLDER_HELP, options.existing] = None,
) -> Iterator[Table]:
    """All run in turn in one process, on one thread and the same clips, for the median of ten rounds. Only
    our loop is charged for the pauses between commands, and Mozilla's network decodes nothing.
    """
    with tempfile.TemporaryDirectory() as folder:
        timing.write_full_size(model := Path(folder) / "mozilla.tflite")
        yield from compare(bundle, data, model, Effort())
    if faster_whisper:
        speech = map(read_audio, data.audio("benign"))
        fitting = (clip for clip in speech if abs(len(clip) / RATE - _REQUEST_S) < 0.25)
        yield serving_table(bundle, faster_whisper, list(itertools.islice(fitting, _REQUESTS)))
