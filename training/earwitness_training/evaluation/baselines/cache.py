"""Arrays kept on disk, so that a comparison resumes where it stopped and grows at the cost of what is new."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from earwitness.saving import save
from earwitness_training.evaluation.baselines.method import Array, Clip, Measurement


def clip_key(clip: Clip) -> str:
    """Changes with the audio itself, so that a file made anew under an old name is measured anew."""
    return f"{hashlib.sha256(clip.samples.tobytes()).hexdigest()[:24]}-{clip.seed:08x}"


class Cache:
    """A folder for each recipe and a file for each key. Give every recogniser a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, recipe: str, key: str, compute: Callable[[], Array]) -> Array:
        """The stored array, which is computed first if it is missing or damaged."""
        path = self._folder / recipe / f"{key}.npy"
        try:
            return np.asarray(np.load(path))
        except (FileNotFoundError, EOFError, ValueError):
            array, stored = compute(), io.BytesIO()
        np.save(stored, array, allow_pickle=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        save(path, stored.getvalue())
        return array

    def measure(self, measurement: Measurement, clip: Clip) -> Array:
        """That measurement of that clip."""
        return self.get(measurement.recipe, clip_key(clip), lambda: measurement.of(clip))
