"""`earwitness-lab synthesise` and `speak-commands`, which make data folders of synthetic speech."""

from pathlib import Path
from typing import Annotated

from earwitness.ctc import ALPHABET
from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.data.folders import Data
from earwitness_training.data.spoken_commands import speak_commands
from earwitness_training.data.synthesis import VOICES, synthesise_corpus


def synthesise(
    folder: Annotated[Path, "the data folder to write"],
    *,
    clips: Annotated[int, "how many to make"] = 400,
    voices: Annotated[int, "how many of the three to use"] = 2,
    seed: Annotated[int, "chooses the sentences, voices and speeds", options.at_least(0)] = 0,
) -> None:
    """Have Piper say commands and single words, as genuine clips. It can be resumed."""
    if (folder / "benign" / "index.csv").exists() and not any(folder.glob("benign/00000-en_*")):
        raise EarwitnessError(f"{folder}: already a data folder; choose a new one")
    synthesise_corpus(folder / "benign", clips, VOICES[:voices], seed)


def speak(
    folder: Annotated[Path, "the data folder to write"],
    *,
    data: Annotated[Data, "data folders whose text/ has more requests, one to a line"] = Data(),  # noqa: B008
    clips: Annotated[int, "how many to make", options.at_least(1)] = 3000,
    seed: Annotated[int, "chooses the sentences and voices", options.at_least(0)] = 0,
) -> None:
    """Have Piper, Flite and eSpeak say commands, each followed by a sentence that only nearly is it."""
    lines = (line for path in data.find("text/*.txt") for line in path.read_text("utf-8-sig").splitlines())
    speak_commands(folder, clips, [line for line in lines if line and set(line) <= set(ALPHABET)], seed)
