"""The recogniser's float checkpoint, for methods that need what the exported model hides."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from earwitness.arrays import Floats, Tensor
from earwitness.bundle import file_hash
from earwitness.features import filter_banks as banks
from earwitness_training import backend
from earwitness_training.evaluation.baselines.method import Clip
from earwitness_training.recognisers.deep_speech import checkpoint

# Each length is compiled anew, so clips are padded to a multiple. The model is causal: no step changes.
_PADDED_STEPS = 32


class Probe:
    """Loads the checkpoint on first use, which a run from the cache never reaches."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.fingerprint = file_hash(path)[:12]

    @cached_property
    def _model(self) -> keras.Model:
        return checkpoint.load(self._path)

    @cached_property
    def _activations(self) -> Callable[..., Any]:
        model = self._model
        return backend.compiled(lambda windows: keras.ops.concatenate(model.activations(windows), axis=1))

    @cached_property
    def _with_dropout(self) -> Callable[..., Any]:
        model = self._model
        states = [block.dropout.seed_generator.state for block in model.blocks]

        def run(windows: Tensor, seeds: Tensor) -> Tensor:
            seeds = keras.ops.unstack(keras.ops.cast(seeds, states[0].dtype))
            with keras.StatelessScope(list(zip(states, seeds, strict=True))):
                return model(windows, training=True)

        return backend.compiled(run)

    @staticmethod
    def _windows(clip: Clip, copies: int) -> tuple[Floats, int]:
        windows = banks.mfcc_windows(np, clip.raw.energy)
        padded = np.pad(windows, ((0, -len(windows) % _PADDED_STEPS), (0, 0)))
        return np.tile(padded, (copies, 1, 1)), len(windows)

    def activations(self, clip: Clip) -> Floats:
        """Every block's output [steps, blocks, width]."""
        windows, steps = self._windows(clip, 1)
        return np.asarray(self._activations(windows))[:steps]

    def with_dropout(self, clip: Clip, passes: int) -> Floats:
        """Log probabilities [passes, steps, CLASSES], each pass with its own units dropped as in training."""
        windows, steps = self._windows(clip, passes)
        seeds = np.random.default_rng(clip.seed).integers(
            2**30, size=(len(self._model.blocks), 2), dtype="i4"
        )
        return np.asarray(self._with_dropout(windows, seeds))[:, : steps - self._model.delay_steps]
