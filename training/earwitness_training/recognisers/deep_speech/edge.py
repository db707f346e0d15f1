"""The `edge` preset: a causal Deep Speech that streams with explicit state."""

import functools

import keras
from keras import layers, ops

from earwitness.arrays import Tensor
from earwitness.ctc import CLASSES
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness_training import backend
from earwitness_training.recognisers.deep_speech.layers import Standardise, clipped_dense
from earwitness_training.recognisers.deep_speech.preset import Preset

CONVOLUTION_TAPS = 7
LOOK_AHEAD_STEPS = 2  # for each block
STATE_ROWS = CONVOLUTION_TAPS + 1  # for each block: the convolution's past inputs, then the LSTM's h and c


def _layer_norm() -> keras.Layer:
    return layers.LayerNormalization(epsilon=1e-5)


def _near_delay(shape: tuple[int, int], dtype: str | None = None) -> Tensor:
    """Start the convolution close to a pure delay, which gives the blocks after it their look-ahead."""
    delay = ops.one_hot(CONVOLUTION_TAPS - 1 - LOOK_AHEAD_STEPS, CONVOLUTION_TAPS, dtype=dtype)
    return delay[:, None] + keras.initializers.RandomUniform(-0.1, 0.1)(shape, dtype)


def _lstm_step(kernel: Tensor, memory: tuple[Tensor, Tensor], gates: Tensor) -> tuple[Tensor, Tensor]:
    hidden, cell = memory
    admit, keep, candidate, emit = ops.split(gates + ops.matmul(hidden, kernel), 4, axis=-1)
    cell = ops.sigmoid(keep) * cell + ops.sigmoid(admit) * ops.tanh(candidate)
    return ops.sigmoid(emit) * ops.tanh(cell), cell


class Block(keras.Layer):
    """A causal depthwise convolution, an LSTM and a feed-forward layer, the last two residual."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.taps = self.add_weight(shape=(CONVOLUTION_TAPS, width), initializer=_near_delay)
        self.recurrent_kernel = self.add_weight(shape=(width, 4 * width), initializer="orthogonal")
        self.lstm_norm, self.gates = _layer_norm(), layers.Dense(4 * width)
        self.feed_forward_norm, self.up, self.down = (
            _layer_norm(),
            clipped_dense(2 * width),
            layers.Dense(width),
        )
        self.dropout = layers.Dropout(dropout)

    def call(
        self, x: Tensor, state: Tensor, unroll: bool = False, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Advance over `x` [steps, batch, width] from `state` [STATE_ROWS, batch, width]."""
        steps = ops.shape(x)[0]
        inputs = ops.concatenate([state[:-2], x], axis=0)
        x = sum(inputs[tap : tap + steps] * self.taps[tap] for tap in range(CONVOLUTION_TAPS))
        gates = self.gates(self.lstm_norm(x))  # hoisted out of the loop: one large product
        # Read inside the loop, the kernel would be kept once for each step, for TensorFlow's gradient.
        step = functools.partial(_lstm_step, ops.copy(self.recurrent_kernel))
        if unroll:  # with slices, as XNNPACK has no stack or unstack
            memory = (state[-2:-1], state[-1:])
            hidden = ops.concatenate(
                [(memory := step(memory, gates[at : at + 1]))[0] for at in range(steps)], axis=0
            )
        else:
            hidden, cells = backend.scan(step, (state[-2], state[-1]), gates)
            memory = (hidden[-1:], cells[-1:])
        x = x + self.dropout(hidden, training=training)
        expanded = self.dropout(self.up(self.feed_forward_norm(x)), training=training)
        x = x + self.dropout(self.down(expanded), training=training)
        return x, ops.concatenate([inputs[steps:], *memory], axis=0)


class EdgeDeepSpeech(Preset):
    """MFCC windows [batch, steps, WINDOW_FEATURES] to log probabilities [batch, steps - delay, CLASSES]."""

    def __init__(self, width: int = 384, blocks: int = 5, dropout: float = 0.1) -> None:
        super().__init__()
        self.width = width
        self.delay_steps = LOOK_AHEAD_STEPS * blocks
        self.standardise = Standardise()
        self.front = [clipped_dense(width) for _ in range(3)]
        self.blocks = [Block(width, dropout) for _ in range(blocks)]
        self.norm, self.back, self.out = _layer_norm(), clipped_dense(width), layers.Dense(CLASSES)
        self.middle_norm, self.middle_out = _layer_norm(), layers.Dense(CLASSES)
        self.heads(ops.zeros((1, self.delay_steps + 1, WINDOW_FEATURES)))
        self.built = True

    def state_shape(self, batch: int) -> tuple[int, int, int]:
        """The shape of the streaming state, which starts as zeros."""
        return len(self.blocks) * STATE_ROWS, batch, self.width

    def _encode(
        self, windows: Tensor, state: Tensor, unroll: bool, training: bool
    ) -> tuple[list[Tensor], Tensor]:
        """Every block's output [steps, batch, width], and the next state."""
        x = self.standardise(windows)
        for layer in self.front:
            x = layer(x)
        outputs, states = [], []
        for block, old in zip(self.blocks, ops.split(state, len(self.blocks)), strict=True):
            x, new = block(x, old, unroll=unroll, training=training)
            outputs.append(x)
            states.append(new)
        return outputs, ops.concatenate(states, axis=0)

    def _logits(self, encoded: Tensor) -> Tensor:
        return self.out(self.back(self.norm(encoded)))

    def stream(self, windows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [steps, batch, CLASSES], `delay_steps` late, and the next state. Time comes first here."""
        outputs, state = self._encode(windows, state, unroll=True, training=False)
        return self._logits(outputs[-1]), state

    def activations(self, windows: Tensor, training: bool = False) -> list[Tensor]:
        """Every block's output [steps, batch, width] for whole clips [batch, steps, WINDOW_FEATURES]."""
        state = ops.zeros(self.state_shape(ops.shape(windows)[0]), self.compute_dtype)
        return self._encode(ops.transpose(windows, (1, 0, 2)), state, False, training)[0]

    def heads(self, windows: Tensor, training: bool = False) -> list[Tensor]:
        """Log probabilities of the output, then of the training-only head in the middle of the network."""
        outputs = self.activations(windows, training)
        middle = len(self.blocks) // 2
        final = self._logits(outputs[-1])[self.delay_steps :]
        early = self.middle_out(self.middle_norm(outputs[middle]))[LOOK_AHEAD_STEPS * (middle + 1) :]
        return [
            ops.log_softmax(ops.cast(ops.transpose(logits, (1, 0, 2)), "float32"))
            for logits in (final, early[: ops.shape(final)[0]])
        ]
