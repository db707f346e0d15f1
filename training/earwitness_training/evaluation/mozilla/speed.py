"""Time and memory of a Mozilla file at each LiteRT setting, and as Earwitness runs it."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from earwitness import shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import FULL_SCALE, RATE, to_16_bit_units
from earwitness.errors import EarwitnessError
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness_training.evaluation.mozilla import timing


def _guarded(path: Path) -> Callable[[Floats], object]:
    from earwitness import Guard  # only here, so that the other rows' memory is without it

    guard = Guard(model=path)
    return lambda samples: guard.check(samples / FULL_SCALE)


_ROWS: dict[str, Callable[[Path], Callable[[Floats], object]]] = {
    **timing.SETTINGS,
    "MozillaRecogniser, with decoding": lambda path: MozillaRecogniser(path).transcribe,
    "Guard(model=...).check": _guarded,
}


def _measure(row: str, path: Path) -> str:
    clips = [read_audio(example.path) for example in shipped.examples() if example.kind == "genuine"]
    samples = to_16_bit_units(np.concatenate(clips))
    rtf = timing.quickest_seconds(_ROWS[row](path), samples) * RATE / len(samples)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{row:36}{rtf:18.3f}{peak_mb:10.0f}"


def _in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _report(model: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if model is None:
            model = Path(folder, "full-size.tflite")
            _in_fresh_process(timing.write_full_size, model)
        print(f"{'':36}{'real-time factor':>18}{'peak MiB':>10}")
        for row in _ROWS:
            print(_in_fresh_process(_measure, row, model), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("make mozilla-speed", description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="by default the full size, with random weights")
    try:
        _report(parser.parse_args().model)
    except EarwitnessError as error:
        sys.exit(f"error: {error}")
