"""Half-precision checkpoints: the weights that training and attacks start from."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from earwitness_training.deep_speech.edge import EdgeDeepSpeech

SHIPPED = Path(__file__).parents[2] / "checkpoints" / "edge.npz"
PRESETS: dict[str, Callable[..., keras.Model]] = {"edge": EdgeDeepSpeech}

_LARGE = 10_000  # smaller arrays stay in single precision, as they cost nothing


def save(path: Path, model: keras.Model, preset: str, sizes: dict[str, Any]) -> None:
    """Write `model`, which was made as `PRESETS[preset](**sizes)`. The file appears whole or not at all."""
    weights = [w.astype(np.float16) if w.size > _LARGE else w for w in model.get_weights()]
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, *weights, model=json.dumps({"preset": preset, "sizes": sizes}))
    partial.replace(path)


def load(path: Path = SHIPPED) -> keras.Model:
    """The model in a checkpoint."""
    with np.load(path) as arrays:
        recipe = json.loads(arrays["model"].item())
        model = PRESETS[recipe["preset"]](**recipe["sizes"])
        model.set_weights([arrays[f"arr_{at}"].astype(np.float32) for at in range(len(arrays) - 1)])
    return model
