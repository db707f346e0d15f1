"""`earwitness-lab listener`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.samples import to_16_bit_units
from earwitness.features import filter_banks as banks
from earwitness.features.levels import coarse_energy
from earwitness.recognisers.hardened import load_weights
from earwitness_training import backend
from earwitness_training.data.clips import read_corpus
from earwitness_training.data.conditions import coloured_noise
from earwitness_training.recognisers.deep_speech.checkpoint import save_arrays
from earwitness_training.recognisers.hardened.batches import Example, batches
from earwitness_training.recognisers.hardened.train import Recipe, train_hardened

_STEADY_NOISES = 80


def _coarse(samples: Floats) -> Floats:
    padded = np.pad(to_16_bit_units(samples), 2 * banks.STEP_SAMPLES)
    return np.asarray(coarse_energy(np, banks.mel_energy(np, banks.power_spectrogram(np, padded))))


def listener(
    corpus: Annotated[Path, "a folder or table to train on"],
    output: Annotated[Path, "the .npz file to write, for `make detectors LISTENER=`"],
    *,
    noise: Annotated[Path | None, "a folder of background noise"] = None,
    start: Annotated[Path | None, "a listener to go on from"] = None,
    updates: Annotated[int, "of the weights"] = Recipe.updates,
    batch_steps: Annotated[int, "30 ms steps of audio an update"] = 28_000,
) -> None:
    """Train a hardened listener. The corpus is held in memory, at 10 MB an hour."""
    print(backend.device_name(), file=sys.stderr)
    clips = read_corpus(corpus).clips
    examples = [
        Example(_coarse(read_audio(clip.path)), clip.text) for clip in tqdm(clips, "Reading", unit="clip")
    ]
    random = np.random.default_rng(0)
    noises = [_coarse(coloured_noise(random, 1 << 16)) for _ in range(_STEADY_NOISES)]
    noises += [
        _coarse(read_audio(path, any_length=True)) for path in (audio_files_in(noise) if noise else ())
    ]
    weights = load_weights(start) if start else None
    weights = train_hardened(batches(examples, noises, batch_steps, 0), Recipe(updates), weights)
    save_arrays(output, **{name: values.astype(np.float16) for name, values in weights.items()})
