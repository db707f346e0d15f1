"""Transcription: MFCC windows in, character log probabilities out, as the audio arrives."""

from pathlib import Path
from typing import Protocol

import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc import CLASSES, log_softmax
from earwitness.errors import BundleError
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness.runtime.litert import Network

NO_STEPS: Floats = np.zeros((0, CLASSES), np.float32)


class Stream(Protocol):
    """One pass of a recogniser over one utterance."""

    def push(self, windows: Floats) -> Floats:
        """Take [steps, WINDOW_FEATURES] and return the log probabilities that have become final, if any."""

    def rest(self, windows: Floats) -> Floats:
        """The remaining log probabilities if the utterance ended with `windows`. Changes nothing."""


class Recogniser(Protocol):
    """The exported model on the device, or any Keras preset on the training host."""

    def start(self) -> Stream:
        """Begin an utterance. Streams are independent of each other."""


class LiteRecogniser:
    """The int8 streaming Deep Speech, which answers `delay_steps` late."""

    def __init__(self, path: Path, delay_steps: int) -> None:
        self.network = Network(path)
        if self.network.input_shapes.keys() != {"windows", "state"}:
            raise BundleError(f"{path}: not a streaming Deep Speech; copy the bundle again")
        self.delay_steps = delay_steps

    def start(self) -> Stream:
        return _LiteStream(self.network, self.delay_steps)


class _LiteStream:
    def __init__(self, network: Network, delay_steps: int) -> None:
        self._network = network
        self._steps_per_call = network.input_shapes["windows"][0]
        self._state = np.zeros(network.input_shapes["state"], np.float32)
        self._waiting = np.zeros((0, WINDOW_FEATURES), np.float32)
        self._to_drop = delay_steps

    def _run(self, windows: Floats) -> tuple[Floats, Floats]:
        state, logits = self._state, [NO_STEPS]
        for call in windows.reshape(-1, self._steps_per_call, WINDOW_FEATURES):
            outputs = self._network(windows=call, state=state)
            state = outputs["next_state"]
            logits.append(outputs["logits"][:, 0])
        return log_softmax(np.concatenate(logits)), state

    def push(self, windows: Floats) -> Floats:
        windows = np.concatenate([self._waiting, windows])
        whole = len(windows) - len(windows) % self._steps_per_call
        log_probs, self._state = self._run(windows[:whole])
        self._waiting = windows[whole:]
        log_probs, self._to_drop = log_probs[self._to_drop :], max(0, self._to_drop - whole)
        return log_probs

    def rest(self, windows: Floats) -> Floats:
        steps = len(self._waiting) + len(windows)
        filler = np.zeros((-steps % self._steps_per_call, WINDOW_FEATURES), np.float32)
        log_probs, _ = self._run(np.concatenate([self._waiting, windows, filler]))
        return log_probs[self._to_drop : steps]
