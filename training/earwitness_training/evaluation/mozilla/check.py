"""Comparing our transcripts with those of Mozilla's and Coqui's own clients."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import soxr
from rapidfuzz.distance import Levenshtein

from earwitness import saving, shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import FULL_SCALE, RATE
from earwitness.errors import EarwitnessError
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness_training.data.clips import Clip
from earwitness_training.recognisers.deep_speech import checkpoint, training
from earwitness_training.recognisers.mozilla.preset import MozillaDeepSpeech, export_model, import_model

CLIENTS = ("deepspeech", "stt")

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
        script = Path(__file__).with_name("client.py")
        command = [str(part) for part in (python, "-I", script, package, model.path, file.name)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        except OSError as error:
            raise EarwitnessError(f"{python}: {error.strerror}") from error
    if done.returncode:
        last_words = " ".join(done.stderr.splitlines()[-1:])
        raise EarwitnessError(f"{package} ended with status {done.returncode} on {model.path}: {last_words}")
    return [" ".join(text.split()) for text in json.loads(done.stdout)]


def compare(python: Path, path: Path, files: Sequence[Path], xnnpack: bool | None = None) -> bool:
    """Print how each client's transcripts of the files differ from ours, and return whether none does."""
    name = f"{path.name} on XNNPACK" if xnnpack else path.name
    model, clips = MozillaRecogniser(path, xnnpack=xnnpack), [_samples(file) for file in files]
    ours, agreed = [model.transcribe(clip) for clip in clips], True
    for package in CLIENTS:
        theirs = _client_transcripts(python, package, model, clips)
        differing = [row for row in zip(files, ours, theirs, strict=True) if row[1] != row[2]]
        for file, our_text, their_text in differing:
            print(f"  {file.name}: ours {our_text!r}, {package}'s {their_text!r}")
        edits = sum(map(Levenshtein.distance, ours, theirs))
        print(
            f"{name}: {package} gives our transcript for {len(files) - len(differing)} of {len(files)} "
            f"clips; {edits} of {sum(map(len, theirs))} characters differ"
        )
        agreed &= not differing
    return agreed


def _round_trip_error(model: MozillaDeepSpeech, path: Path, clips: Sequence[Clip]) -> float:
    """The largest change in any probability from export and import."""
    imported, _ = import_model(path)
    windows = [model.windows(_samples(clip.path)[None]) for clip in clips]
    return max(float(np.abs(np.exp(model(each)) - np.exp(imported(each))).max()) for each in windows)


def check_narrow_model(python: Path, folder: Path) -> bool:
    """Train on the genuine examples, export into `folder`, and return whether everyone hears them rightly."""
    genuine = [example for example in shipped.examples() if example.kind == "genuine"]
    clips = [Clip(example.path, example.text, "", len(read_audio(example.path))) for example in genuine]
    keras.utils.set_random_seed(0)
    model = checkpoint.build("mozilla", width=_NARROW_WIDTH)
    training.train(model, clips, _PLAN)
    folder.mkdir(parents=True, exist_ok=True)
    passed, files = True, [clip.path for clip in clips]
    for int8, path in ((False, folder / "narrow-float.tflite"), (True, folder / "narrow-int8.tflite")):
        saving.save(path, export_model(model, int8))
        recogniser = MozillaRecogniser(path)
        right = sum(recogniser.transcribe(_samples(clip.path)) == clip.text for clip in clips)
        print(
            f"{path.name}: we transcribe {right} of {len(clips)} clips rightly; "
            f"export and import move a probability by at most {_round_trip_error(model, path, clips):.2g}"
        )
        passed &= compare(python, path, files) and right == len(clips)
    return compare(python, path, files, xnnpack=True) and passed  # as a file of the released size would run
