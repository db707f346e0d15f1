"""Time and memory of a Mozilla file at each LiteRT setting, and as Earwitness runs it."""

import multiprocessing
import resource
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from earwitness import shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import FULL_SCALE, RATE, to_16_bit_units
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.mozilla import timing
from earwitness_training.evaluation.tables import Table


def _guarded(path: Path) -> Callable[[Floats], object]:
    from earwitness import Guard  # only here, so that the other rows' memory is without it

    guard = Guard(model=path)
    return lambda samples: guard.check(samples / FULL_SCALE)


_ROWS: dict[str, Callable[[Path], Callable[[Floats], object]]] = {
    **timing.SETTINGS,
    "MozillaRecogniser, with decoding": lambda path: MozillaRecogniser(path).transcribe,
    "Guard(model=...).check": _guarded,
}


def _measure(row: str, path: Path) -> list[str]:
    clips = [read_audio(example.path) for example in shipped.examples() if example.kind == "genuine"]
    samples = to_16_bit_units(np.concatenate(clips))
    rtf = timing.quickest_seconds(_ROWS[row](path), samples) * RATE / len(samples)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [row, f"{rtf:.3f}", f"{peak_mb:.0f}"]


def _in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(
    data: Data, bundle: object, *, model: Annotated[Path | None, "a Mozilla .tflite file"] = None
) -> Iterator[Table]:
    """Each row runs on one thread in a process of its own. Without `--model`, the network has the size of
    the released one, and random weights.
    """
    with tempfile.TemporaryDirectory() as folder:
        if model is None:
            _in_fresh_process(timing.write_full_size, model := Path(folder, "full-size.tflite"))
        rows = [_in_fresh_process(_measure, row, model) for row in _ROWS]
    yield Table("Speed and memory", ["Run", "Real-time factor", "Peak, MiB"], rows)
