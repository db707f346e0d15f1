"""Comparing our transcripts with those of Mozilla's and Coqui's own clients."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import keras
import numpy as np
import soxr
from rapidfuzz.distance import Levenshtein

from earwitness import saving, shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import FULL_SCALE, RATE
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness_training.data.clips import Clip
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Table
from earwitness_training.recognisers.deep_speech import checkpoint, training
from earwitness_training.recognisers.mozilla.preset import export_model, import_model

CLIENTS = ("deepspeech", "stt")

# Runs under the clients' own Python, as they stop at 3.9.
_CLIENT = """
import importlib, json, sys, numpy
model = importlib.import_module(sys.argv[1]).Model(sys.argv[2])
print(json.dumps([model.stt(clip) for clip in numpy.load(sys.argv[3]).values()]))
"""
_HEADER = ["File", "Client", "Same transcript as ours", "Characters that differ"]
_NARROW_WIDTH = 96
_PLAN = training.Plan(steps=600, learning_rate=5e-3, batch_s=32, shapes=1, augment=False)


def _samples(path: Path) -> Floats:
    """Whole numbers in 16-bit units, as the clients take nothing finer."""
    return to_int16(read_audio(path)).astype(np.float32)


def _client_transcripts(
    python: Path, package: str, model: MozillaRecogniser, clips: list[Floats]
) -> list[str]:
    rate = model.layout.front_end.rate
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *(to_int16(soxr.resample(clip, RATE, rate) / FULL_SCALE) for clip in clips))
        command = [str(part) for part in (python, "-I", "-c", _CLIENT, package, model.path, file.name)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        last_words = " ".join(done.stderr.splitlines()[-1:])
        raise EarwitnessError(f"{package} ended with status {done.returncode} on {model.path}: {last_words}")
    return [" ".join(text.split()) for text in json.loads(done.stdout)]


def _agreement(
    python: Path, path: Path, files: Sequence[Path], xnnpack: bool | None = None
) -> list[list[object]]:
    model, clips = MozillaRecogniser(path, xnnpack=xnnpack), [_samples(file) for file in files]
    ours, rows = [model.transcribe(clip) for clip in clips], list[list[object]]()
    for package in CLIENTS:
        theirs = _client_transcripts(python, package, model, clips)
        same, edits = sum(map(str.__eq__, ours, theirs)), sum(map(Levenshtein.distance, ours, theirs))
        shares = f"{same} of {len(files)}", f"{edits} of {sum(map(len, theirs))}"
        rows.append([path.name + (" on XNNPACK" if xnnpack else ""), package, *shares])
    return rows


def _narrow_model(python: Path, folder: Path) -> Iterator[Table]:
    genuine = [example for example in shipped.examples() if example.kind == "genuine"]
    clips = [Clip(example.path, example.text, "", len(read_audio(example.path))) for example in genuine]
    keras.utils.set_random_seed(0)
    model = checkpoint.build("mozilla", width=_NARROW_WIDTH)
    training.train(model, clips, _PLAN)
    files, exports, rows = [clip.path for clip in clips], [], []
    windows = [model.windows(_samples(file)[None]) for file in files]
    for int8, path in ((False, folder / "narrow-float.tflite"), (True, folder / "narrow-int8.tflite")):
        saving.save(path, export_model(model, int8))
        right = sum(MozillaRecogniser(path).transcribe(_samples(clip.path)) == clip.text for clip in clips)
        imported, _ = import_model(path)
        moved = max(float(np.abs(np.exp(model(each)) - np.exp(imported(each))).max()) for each in windows)
        exports.append([path.name, f"{right} of {len(clips)}", f"{moved:.2g}"])
        rows += _agreement(python, path, files)
    yield Table(
        "Export and import", ["File", "Clips heard rightly", "Largest change of a probability"], exports
    )
    # A file of the released size would run on XNNPACK.
    yield Table("Agreement", _HEADER, rows + _agreement(python, path, files, xnnpack=True))


def run(
    data: Data,
    bundle: Bundle,
    *,
    python: Annotated[Path, "a Python 3.9 that has deepspeech-tflite and stt"],
    model: Annotated[Path | None, "a file to check, on the data's benign/ or else the examples"] = None,
) -> Iterator[Table]:
    """Mozilla's and Coqui's own clients and Earwitness transcribe the same clips with the same file. Without
    `--model`, that is a narrow network that is first trained on the genuine examples.
    """
    if model:
        files = data.audio("benign") if data.folders else [example.path for example in shipped.examples()]
        yield Table("Agreement", _HEADER, _agreement(python, model, files))
        return
    with tempfile.TemporaryDirectory() as folder:
        yield from _narrow_model(python, Path(folder))
