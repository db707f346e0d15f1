"""Keras presets as recognisers on the training host."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import keras
import numpy as np
from keras import ops

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness_training import backend
from earwitness_training.data.batches import Batches
from earwitness_training.data.clips import Clip

if TYPE_CHECKING:
    from earwitness.recognisers.deep_speech.network import Stream

_FEWEST_STEPS = 64


class HostRecogniser:
    """Any preset with the project's front end as a `Recogniser`. It answers when the utterance ends."""

    def __init__(self, model: keras.Model) -> None:
        self._run = backend.compiled(lambda windows: model.heads(windows)[0])
        self._delay_steps = int(model.delay_steps)

    def start(self) -> "Stream":
        return _HostStream(self)

    def log_probs(self, windows: Floats) -> Floats:
        """For a whole utterance, padded with silence to a power of two so that few shapes are compiled."""
        padding = max(_FEWEST_STEPS, 1 << (len(windows) - 1).bit_length()) - len(windows)
        log_probs: Floats = ops.convert_to_numpy(self._run(np.pad(windows, ((0, padding), (0, 0)))[None]))
        return np.array(log_probs[0, : max(0, len(windows) - self._delay_steps)])


class _HostStream:
    def __init__(self, recogniser: HostRecogniser) -> None:
        self._recogniser = recogniser
        self._windows = [np.zeros((0, WINDOW_FEATURES), np.float32)]

    def push(self, windows: Floats) -> Floats:
        self._windows.append(windows)
        return np.zeros((0, ctc.CLASSES), np.float32)

    def rest(self, windows: Floats) -> Floats:
        return self._recogniser.log_probs(np.concatenate([*self._windows, windows]))


def transcribe_clips(model: keras.Model, clips: Sequence[Clip], batch_s: float = 200) -> list[str]:
    """Greedy transcripts in float32, in batches of one shape."""
    batches = Batches(clips, batch_s, shapes=1, seed=0)
    (bucket,) = batches.buckets
    paths_of = backend.compiled(lambda *audio: ops.argmax(model.heads(model.windows(*audio))[0], axis=-1))
    texts = []
    for start in range(0, len(clips), bucket.rows):
        batch = batches.pad(bucket, clips[start : start + bucket.rows])
        audio = np.resize(batch["audio"], (bucket.rows, bucket.width)).astype(np.float32)
        paths = ops.convert_to_numpy(paths_of(audio, np.resize(batch["samples"], bucket.rows)))
        steps = map(model.output_steps, batch["samples"].tolist())
        texts += [ctc.collapse(path[:count]) for path, count in zip(paths, steps, strict=False)]
    return texts
