"""`earwitness-lab second-opinion`, and `speak-commands`, which makes clips for it."""

import dataclasses
from pathlib import Path
from typing import Annotated

from earwitness import Guard, ctc
from earwitness.bundle import MANIFEST, SHIPPED
from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.spoken_commands import speak_commands
from earwitness_training.detectors.second_opinion import LEAST_CLIPS, fit_second_opinion


def refit(
    bundle: Annotated[Path, "the bundle to change; a new one starts as the shipped one"],
    *,
    data: Annotated[Data, "data folders with transcribed clips, noise and rooms"],
) -> None:
    """Fit the detectors "choice" and "agreement" to a bundle's recogniser, and keep its other detectors."""
    source = bundle if (bundle / MANIFEST).exists() else SHIPPED
    if not (fitted := fit_second_opinion(Guard(model=source, seed=0), load_cases(data.folders))):
        raise EarwitnessError(f"the fit needs at least {LEAST_CLIPS} transcribed clips; give more data")
    contents = read_bundle(source)
    write_bundle(bundle, dataclasses.replace(contents, detectors={**contents.detectors, **fitted}))
    print(f"Bundle: {bundle}")


def speak(
    folder: Annotated[Path, "the data folder to write"],
    *,
    data: Annotated[Data, "data folders whose text/ has more requests, one to a line"] = Data(),  # noqa: B008
    clips: Annotated[int, "how many to make", options.at_least(1)] = 3000,
    seed: Annotated[int, "chooses the sentences and voices", options.at_least(0)] = 0,
) -> None:
    """Have Piper, Flite and eSpeak say commands, each followed by a sentence that only nearly is it."""
    lines = (line for path in data.find("text/*.txt") for line in path.read_text("utf-8-sig").splitlines())
    speak_commands(folder, clips, [line for line in lines if line and set(line) <= set(ctc.ALPHABET)], seed)
