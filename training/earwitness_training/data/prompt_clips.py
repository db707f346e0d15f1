"""Makes the clips from which the device speaks a challenge, and those with which the demo answers it."""

from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile

from earwitness import shipped
from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.guard import Guard
from earwitness.recognisers.whisper import load_whisper
from earwitness.service.challenge.clips import OPENING
from earwitness.service.challenge.words import WORDS

_VOICES = {"prompt": ("en_US-ljspeech-medium", (OPENING, *WORDS)), "owner": ("en_US-john-medium", WORDS)}
_SPEED = 0.9
_SILENT = 0.005


def _clarity(guard: Guard, text: str, samples: Floats) -> tuple[bool, float]:
    spelt = guard.check(samples).transcript == text.replace(",", "")
    return spelt, load_whisper().hear(samples).score([text.capitalize()])[0].log_prob


def make_prompt_clips(
    *,
    output: Annotated[Path, "the folder to write"] = shipped.VOICES,
    readings: Annotated[int, "how many of each word to choose from"] = 10,
) -> None:
    """Piper often slurs a lone word, so the reading that both recognisers hear best is kept."""
    from earwitness_training.data.synthesis import say

    guard = Guard()
    for name, (voice, texts) in _VOICES.items():
        (output / name).mkdir(parents=True, exist_ok=True)
        for text in texts:
            tries = [say(text.capitalize(), voice, _SPEED) for _ in range(readings)]
            best = tries[
                max(range(readings), key=[_clarity(guard, text, each) for each in tries].__getitem__)
            ]
            first, last = np.flatnonzero(np.abs(best) > _SILENT)[[0, -1]]
            path = output / name / f"{text.split()[-1]}.ogg"
            soundfile.write(path, best[first:last], RATE, "VORBIS", compression_level=0.3)
