"""The `mozilla` preset: the network of Mozilla DeepSpeech and Coqui STT, with its own front end."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from keras import layers, ops

from earwitness.arrays import Floats, Tensor
from earwitness.audio.samples import RATE
from earwitness.ctc import ALPHABET, BLANK, CLASSES
from earwitness.errors import EarwitnessError
from earwitness.recognisers.mozilla.alphabet import Alphabet
from earwitness.recognisers.mozilla.features import FrontEnd
from earwitness.recognisers.mozilla.model_file import Layout
from earwitness_training import backend
from earwitness_training.data.batches import Batch
from earwitness_training.recognisers.deep_speech.preset import Preset
from earwitness_training.recognisers.mozilla import weights as plain
from earwitness_training.recognisers.mozilla.export import export_weights

_IMPOSSIBLE = -1e3


def _regrouping(alphabet: Alphabet) -> Floats:
    """Log weights [its classes, CLASSES] that turn another alphabet's probabilities into ours.

    Case is ignored. A symbol that we lack counts as the apostrophe, so that a loss pushes it down.
    """
    ours = plain.RELEASED_LAYOUT.alphabet
    columns = [ours.index(symbol.lower() if symbol.lower() in ours else b"'") for symbol in alphabet]
    return np.where(np.eye(CLASSES, dtype=bool)[[*columns, BLANK]], 0, _IMPOSSIBLE).astype(np.float32)


class MozillaDeepSpeech(Preset):
    """Windows [batch, steps, window_features] to log probabilities [batch, steps, CLASSES].

    The defaults are the released English model's. `width` is one number, or one for each of the five hidden
    layers. `front_end` holds the fields of `FrontEnd` that differ. `symbols` is the model's own alphabet,
    with a character for each byte, so that every argument can be stored as JSON.
    """

    def __init__(
        self,
        width: int | Sequence[int] = plain.RELEASED_WIDTH,
        dropout: float = 0.05,
        relu_cap: float = plain.RELEASED_RELU_CAP,
        front_end: Mapping[str, Any] | None = None,
        symbols: Sequence[str] = ALPHABET,
        steps_per_call: int = Layout.steps_per_call,
        beam_width: int = Layout.beam_width,
    ) -> None:
        super().__init__()
        alphabet = tuple(symbol.encode("latin-1") for symbol in symbols)
        self.layout = Layout(FrontEnd(**front_end or {}), alphabet, steps_per_call, beam_width)
        self.relu_cap = relu_cap
        shapes = plain.kernel_shapes(self.layout, [width] * 5 if isinstance(width, int) else list(width))
        self.kernels = [self.add_weight(shape=shape, initializer="glorot_uniform") for shape in shapes]
        self.biases = [self.add_weight(shape=shape[1:], initializer="zeros") for shape in shapes]
        self.dropout = layers.Dropout(dropout)
        self.built = True

    def output_steps(self, samples: int) -> int:
        return self.layout.front_end.steps(samples)

    def windows(self, samples: Tensor, lengths: Tensor = None) -> Tensor:
        if (rate := self.layout.front_end.rate) != RATE:
            raise EarwitnessError(f"training and attacks need a model for {RATE} Hz, and this is for {rate}")
        return self.layout.front_end.clip_windows(backend.xp, ops.convert_to_tensor(samples), lengths)

    def augmented_windows(self, samples: Tensor, batch: Batch) -> Tensor:
        return self.windows(samples, batch["heard"])

    def standardise_to(self, speech: Floats) -> None:
        """Mozilla's format has no place for it."""

    def _hidden(self, at: int, x: Tensor, training: bool) -> Tensor:
        x = ops.minimum(ops.relu(ops.matmul(x, self.kernels[at]) + self.biases[at]), self.relu_cap)
        return self.dropout(x, training=training)

    def _lstm(self, x: Tensor) -> Tensor:
        """Every h [steps, batch, width] for [steps, batch, inputs]."""
        kernel, inputs = self.kernels[plain.LSTM], x.shape[-1]
        recurrent = kernel[inputs:]

        def step(memory: tuple[Tensor, Tensor], gates: Tensor) -> tuple[Tensor, Tensor]:
            admit, candidate, keep, emit = ops.split(gates + ops.matmul(memory[0], recurrent), 4, axis=-1)
            cell = ops.sigmoid(keep) * memory[1] + ops.sigmoid(admit) * ops.tanh(candidate)
            return ops.sigmoid(emit) * ops.tanh(cell), cell

        gates = ops.matmul(x, kernel[:inputs]) + self.biases[plain.LSTM]  # hoisted out of the loop
        zeros = ops.zeros((ops.shape(x)[1], recurrent.shape[0]), gates.dtype)
        return backend.scan(step, (zeros, zeros), gates)[0]

    def own_log_probs(self, windows: Tensor, training: bool = False) -> Tensor:
        """Log probabilities [batch, steps, classes] over the model's own alphabet, as its file gives them."""
        x = ops.transpose(ops.cast(windows, self.compute_dtype), (1, 0, 2))
        for at in range(plain.LSTM):
            x = self._hidden(at, x, training)
        x = self._hidden(plain.LSTM + 1, self._lstm(x), training)
        logits = ops.matmul(x, self.kernels[-1]) + self.biases[-1]
        return ops.log_softmax(ops.cast(ops.transpose(logits, (1, 0, 2)), "float32"))

    def heads(self, windows: Tensor, training: bool = False) -> list[Tensor]:
        log_probs, alphabet = self.own_log_probs(windows, training), self.layout.alphabet
        if alphabet == plain.RELEASED_LAYOUT.alphabet:
            return [log_probs]
        return [ops.logsumexp(ops.expand_dims(log_probs, -1) + _regrouping(alphabet), axis=-2)]


def import_model(path: Path) -> tuple[MozillaDeepSpeech, dict[str, Any]]:
    """The network in a Mozilla DeepSpeech or Coqui STT file, and the arguments that a checkpoint needs."""
    weights = plain.read_weights(path)
    sizes: dict[str, Any] = {
        "width": weights.widths,
        "relu_cap": weights.relu_cap,
        "front_end": dataclasses.asdict(weights.layout.front_end),
        "symbols": [symbol.decode("latin-1") for symbol in weights.layout.alphabet],
        "steps_per_call": weights.layout.steps_per_call,
        "beam_width": weights.layout.beam_width,
    }
    model = MozillaDeepSpeech(**sizes)
    for kernel, bias, layer in zip(model.kernels, model.biases, weights.layers, strict=True):
        kernel.assign(layer.kernel)
        bias.assign(layer.bias)
    return model, sizes


def export_model(model: MozillaDeepSpeech, int8: bool = True) -> bytes:
    """A file that Mozilla's and Coqui's clients load, and `earwitness --model` too."""
    affines = (plain.Affine(k.numpy(), b.numpy()) for k, b in zip(model.kernels, model.biases, strict=True))
    return export_weights(plain.Weights(model.layout, tuple(affines), model.relu_cap), int8)
