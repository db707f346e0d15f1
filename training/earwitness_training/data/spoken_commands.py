"""Commands in synthetic voices, each beside a sentence that only nearly is that command."""

import io
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import numpy as np
import soundfile
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.resample import resample
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.grammar import load_grammar
from earwitness.saving import save
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data import synthesis
from earwitness_training.data.cases import SYNTHETIC
from earwitness_training.data.folders import write_index
from earwitness_training.data.misquotes import Misquoter

HOUSEHOLD_GRAMMAR = Path(__file__).with_name("household.yaml")
_FLITE = ("slt", "rms", "awb", "kal16")
_ESPEAK = ("en-us+f3", "en-gb-scotland", "en-029", "en-gb-x-rp+m3")
_VOICES = {synthesis.VOICES[0]: 22, synthesis.VOICES[1]: 22, synthesis.VOICES[2]: 4}
_VOICES |= dict.fromkeys(_FLITE, 11) | dict.fromkeys(_ESPEAK, 2)
_CHANGES = {
    "sound changed": 9,
    "word replaced": 2,
    "number changed": 5,
    "opposite or unit": 2,
    "words added": 3,
}
_LONGEST_WORDS = 7


def _speak(random: Random, text: str, voice: str) -> Floats:
    """At a random speed, and with a longer or shorter throat, so that a few voices stand for many."""
    speed = random.uniform(0.85, 1.15)
    if voice in synthesis.VOICES:
        samples = synthesis.say(text, voice, speed)
    else:
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            flite = ["flite", "-voice", voice, "--setf", f"duration_stretch={1 / speed}", "-t", text, "-o"]
            espeak = ["espeak-ng", "-v", voice, "-s", str(round(160 * speed)), text, "-w"]
            try:
                subprocess.run([*(flite if voice in _FLITE else espeak), file.name], check=True)
            except FileNotFoundError as error:
                raise EarwitnessError("the voices need `sudo apt install flite espeak-ng`") from error
            samples = np.pad(read_audio(file.name), RATE // 5)
    return resample(samples / 2, round(RATE * random.uniform(0.9, 1.1), -2))


def _texts(random: Random, count: int, requests: Sequence[str]) -> Iterator[str]:
    """Each command, and then a near miss of it."""
    home, household = (
        [command.sentence for command in load_grammar(path).sample(count, random.getrandbits(32))]
        for path in (HOME_GRAMMAR, HOUSEHOLD_GRAMMAR)
    )
    short = [text for text in requests if len(text.split()) <= _LONGEST_WORDS] or household
    misquoter = Misquoter([*requests, *home, *household])
    while True:
        yield (text := random.choice(random.choices([home, household, short], [4, 4, 2])[0]))
        kinds = random.choices(list(_CHANGES), list(_CHANGES.values()), k=9)
        yield next(filter(None, (misquoter.misquote(random, text, kind) for kind in kinds)), text)


def speak_commands(folder: Path, count: int, requests: Sequence[str] = (), seed: int = 0) -> Path:
    """Write a data folder of that many clips. `requests` are more sentences to say and to take words from.

    Clips that are already there are kept, so a killed run goes on where it stopped.
    """
    (folder / "benign").mkdir(parents=True, exist_ok=True)
    rows = []
    texts = _texts(Random(seed), count, requests)
    for at, text in zip(
        tqdm(range(count), "Speaking commands", unit="clip", disable=None), texts, strict=False
    ):
        random = Random(f"{seed} {at}")
        (voice,) = random.choices(list(_VOICES), list(_VOICES.values()))
        path = folder / "benign" / f"{seed}-{at:05}-{voice}-{text.replace(' ', '-')}.flac"
        if not path.exists():
            flac = io.BytesIO()
            soundfile.write(flac, _speak(random, text, voice), RATE, format="FLAC")
            save(path, flac.getvalue())
        rows.append([path.name, text, SYNTHETIC, voice])
    write_index(folder / "benign" / "index.csv", ["wav_filename", "transcript", "source", "speaker"], rows)
    return folder
