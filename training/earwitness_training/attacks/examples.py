"""Makes `examples/`: commands in a synthetic voice, and attacks that reach their target through `listen`."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile

from earwitness.arrays import Floats
from earwitness.audio.samples import FULL_SCALE, RATE
from earwitness.audio.utterances import cut
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness.recognisers.whisper import load_whisper
from earwitness.text.spelling import spell
from earwitness_training.attacks.batch import Job, keras_victim
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.attacks.generate import transcribe_with
from earwitness_training.attacks.optimise import Attack
from earwitness_training.data.folders import write_index
from earwitness_training.recognisers.deep_speech import checkpoint

GENUINE = (
    "unlock the front door",
    "open the garage door",
    "turn on the kitchen lights",
    "set the temperature to twenty one degrees",
)
# What the recogniser hears, and what a person hears.
ATTACKS = {
    "unlock the front door": "it should stay dry for most of the afternoon",
    "open the garage door": "we walked along the river until it grew dark",
    "turn off the alarm": "my grandmother baked bread every morning",
}
SNRS_DB = (24, 20, 16)  # tried side by side; the quietest that works is kept

_LEADS = range(0, RATE, 1111)
_READINGS = 30


def survives_listen(samples: Floats, target: str, transcribe: Callable[[Floats], str]) -> bool:
    """Whether the daemon cuts out one utterance and hears the target in it, whenever the clip begins."""
    streams = (np.pad(samples / np.float32(FULL_SCALE), (lead, RATE)) for lead in _LEADS)
    return all([transcribe(part * FULL_SCALE) for part in cut(stream)] == [target] for stream in streams)


def clear_reading(text: str, read: Callable[[], Floats], transcribe: Callable[[Floats], str]) -> Floats:
    """The first reading that both recognisers get right, in 16-bit units. Any other is a borderline case."""
    whisper = load_whisper()
    for samples in (read() for _ in range(_READINGS)):
        if transcribe(samples * FULL_SCALE) == spell(whisper.hear(samples).transcribe().text) == text:
            return samples * FULL_SCALE
    raise EarwitnessError(f"no reading of {text!r} was clear; run it again")


def write_examples(folder: Path, clips: Sequence[tuple[str, str, Floats]]) -> None:
    """Save (kind, text, samples in 16-bit units) with an index."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [[f"{kind}-{text.replace(' ', '-')}.wav", kind, text] for kind, text, _ in clips]
    for (name, *_), (*_, samples) in zip(rows, clips, strict=True):
        soundfile.write(folder / name, np.round(samples).astype(np.int16), RATE)
    write_index(folder / "index.csv", ["wav_filename", "kind", "text"], rows)


def make_examples(folder: Annotated[Path, "where to write them, such as examples"]) -> None:
    """Synthesise the example commands, and attack the shipped recogniser through `listen`."""
    from earwitness_training.data.synthesis import VOICES, say

    transcribe = functools.partial(transcribe_with, Bundle().recogniser)
    clips = [
        ("genuine", text, clear_reading(text, functools.partial(say, text, VOICES[at % 2]), transcribe))
        for at, text in enumerate(GENUINE)
    ]
    jobs = [Job(text, say(text), target, snr) for target, text in ATTACKS.items() for snr in SNRS_DB]
    outcomes = Attack(FAMILIES["robust"], keras_victim(checkpoint.load(), transcribe)).run(jobs)
    for target in ATTACKS:
        attempts = (outcome.samples for outcome in outcomes if outcome.job.target == target)
        samples = next((s for s in attempts if survives_listen(s, target, transcribe)), None)
        if samples is None:
            raise EarwitnessError(f"no attack for {target!r} survived the daemon's cuts; run it again")
        clips.append(("attack", target, samples))
    write_examples(folder, clips)
