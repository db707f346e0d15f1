"""Reading what the hardened listener is trained on."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness_training.data.clips import Clip
from earwitness_training.data.conditions import chime, coloured_noise, music
from earwitness_training.data.splits import CALIBRATION, fold_of, group_of
from earwitness_training.recognisers.hardened.sounds import Sound, levels_of, trimmed

_LONGEST_S = 9.5  # a longer clip seldom fits a scene, even without its pauses
_SYNTHETIC, _SYNTHETIC_SAMPLES = 80, 4 * RATE
_USUAL_STEPS = 160  # a longer background is drawn more often, but not in proportion


def speech(clips: Sequence[Clip], weights: Mapping[str, float], sparing: Sequence[str]) -> Iterator[Sound]:
    """A clip with a key of `weights` in its path is drawn that much more often.

    Of those with one of `sparing` in it, the calibration speakers are left for setting thresholds.
    """
    for clip in tqdm(clips, "Reading", unit="clip", mininterval=2):
        spared = any(part in str(clip.path) for part in sparing)
        if clip.seconds > _LONGEST_S or (
            spared and fold_of(group_of(clip.speaker, clip.text)) == CALIBRATION
        ):
            continue
        weight = next((weight for part, weight in weights.items() if part in str(clip.path)), 1.0)
        yield Sound("speech", trimmed(levels_of(read_audio(clip.path))), clip.text, weight)


def backgrounds(noises: Sequence[Path], pieces: Sequence[Path], seed: int) -> Iterator[Sound]:
    """The recordings outside the calibration fold, and synthetic noise, music and chimes."""
    for path in (*noises, *pieces):
        if fold_of(path.stem) != CALIBRATION:
            levels = levels_of(read_audio(path, any_length=True))
            yield Sound(
                "music" if path in pieces else "noise", levels, weight=(len(levels) / _USUAL_STEPS) ** 0.5
            )
    random = np.random.default_rng(seed)
    for _ in range(_SYNTHETIC):
        yield Sound("noise", levels_of(0.1 * coloured_noise(random, _SYNTHETIC_SAMPLES)))
        yield Sound("music", levels_of(0.02 * music(random, _SYNTHETIC_SAMPLES)), weight=0.3)
        yield Sound("noise", levels_of(np.pad(chime(random), (0, 3 * RATE))), weight=0.4)
