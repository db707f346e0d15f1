"""`earwitness-lab listener`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness.audio.folders import audio_files_in
from earwitness.errors import EarwitnessError
from earwitness.recognisers.hardened import load_weights
from earwitness_training import backend, options
from earwitness_training.data.clips import read_corpus
from earwitness_training.recognisers.deep_speech.checkpoint import save_arrays
from earwitness_training.recognisers.hardened.corpus import backgrounds, speech
from earwitness_training.recognisers.hardened.train import Recipe, train_hardened


def _weight(text: str) -> tuple[str, float]:
    part, _, number = text.rpartition("=")
    if not part or not number.replace(".", "", 1).isdecimal():
        raise EarwitnessError(f"--weight takes a part of a path and a number, as in accents=2, not {text!r}")
    return part, float(number)


def listener(
    corpus: Annotated[Path, "a folder or table to train on"],
    output: Annotated[Path, "the .npz file to write, for `make detectors LISTENER=`"],
    *,
    more: Annotated[list[Path], "further corpora"] = [],  # noqa: B006
    weight: Annotated[list[str], "PART=N draws clips with PART in their path N times as often"] = [],  # noqa: B006
    spare: Annotated[list[str], "leave out the calibration speakers of clips with this in their path"] = [],  # noqa: B006
    noise: Annotated[Path | None, "a folder of background noise"] = None,
    music: Annotated[Path | None, "a folder of music without singing"] = None,
    start: Annotated[Path | None, "a listener to go on from"] = None,
    updates: Annotated[int, "of the weights", options.at_least(1)] = Recipe.updates,
    clips: Annotated[int, "short ones in an update", options.at_least(4)] = Recipe.clips,
    seed: Annotated[int, "for all draws", options.at_least(0)] = 0,
) -> None:
    """Train a hardened listener to believe true claims and to disbelieve forged ones."""
    print(backend.device_name(), file=sys.stderr)
    weights, first = dict(map(_weight, weight)), load_weights(start) if start else None
    noises, pieces = (audio_files_in(folder) if folder else [] for folder in (noise, music))
    spoken = [clip for each in (corpus, *more) for clip in read_corpus(each).clips]
    sounds = [*speech(spoken, weights, spare), *backgrounds(noises, pieces, seed)]
    trained = train_hardened(sounds, Recipe(updates, clips), first, seed)
    save_arrays(output, **{name: values.astype(np.float16) for name, values in trained.items()})
