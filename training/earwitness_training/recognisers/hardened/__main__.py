"""Train a hardened listener on a corpus. `make detectors LISTENER=file` then puts it in a bundle."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.samples import to_16_bit_units
from earwitness.errors import EarwitnessError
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


def main(arguments: Sequence[str] | None = None) -> None:
    """The corpus is held in memory, at 10 MB an hour."""
    parser = argparse.ArgumentParser(
        "python -m earwitness_training.recognisers.hardened", description=__doc__
    )
    parser.add_argument("corpus", type=Path, help="folder or table to train on")
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--noise", type=Path, help="folder of background noise")
    parser.add_argument("--start", type=Path, help="a listener to go on from")
    parser.add_argument("--updates", type=int, default=Recipe.updates)
    parser.add_argument("--batch-steps", type=int, default=28_000, help="30 ms steps of audio an update")
    args = parser.parse_args(arguments)
    print(backend.device_name(), file=sys.stderr)
    clips = read_corpus(args.corpus).clips
    examples = [
        Example(_coarse(read_audio(clip.path)), clip.text) for clip in tqdm(clips, "Reading", unit="clip")
    ]
    random = np.random.default_rng(0)
    noises = [_coarse(coloured_noise(random, 1 << 16)) for _ in range(_STEADY_NOISES)]
    noises += [
        _coarse(read_audio(path, any_length=True))
        for path in (audio_files_in(args.noise) if args.noise else ())
    ]
    start = load_weights(args.start) if args.start else None
    weights = train_hardened(batches(examples, noises, args.batch_steps, 0), Recipe(args.updates), start)
    save_arrays(args.output, **{name: values.astype(np.float16) for name, values in weights.items()})


if __name__ == "__main__":
    try:
        main()
    except (EarwitnessError, OSError) as error:
        sys.exit(f"error: {error}")
