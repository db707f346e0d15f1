"""The `paper` preset: the first Deep Speech, as the paper describes it. It needs a whole utterance."""

import keras
from keras import layers, ops

from earwitness.arrays import Tensor
from earwitness.ctc import CLASSES
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness_training import backend
from earwitness_training.recognisers.deep_speech.layers import Standardise, clipped_dense, clipped_relu
from earwitness_training.recognisers.deep_speech.preset import Preset


class BidirectionalRnn(keras.Layer):
    """A simple RNN in each direction, summed. They share their input weights and bias."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shared = layers.Dense(width)
        initializer = keras.initializers.Orthogonal(gain=0.5)
        self.recurrent_kernels = self.add_weight(shape=(width, 2 * width), initializer=initializer)

    def call(self, x: Tensor, sounding: Tensor) -> Tensor:
        """[steps, batch, width]. The backward pass starts where `sounding` [steps, batch, 1] turns to 1."""
        inputs = self.shared(x)
        kernels = ops.stack(ops.split(self.recurrent_kernels, 2, axis=1))

        def step(hidden: Tensor, item: tuple[Tensor, Tensor]) -> Tensor:
            return clipped_relu(item[0] + ops.matmul(hidden, kernels)) * item[1]

        both = ops.stack([inputs, ops.flip(inputs, 0)], axis=1)
        live = ops.stack([ops.ones_like(sounding), ops.flip(sounding, 0)], axis=1)
        hidden = backend.scan(step, ops.zeros_like(both[0]), (both, live))
        return hidden[:, 0] + ops.flip(hidden[:, 1], 0)


class PaperDeepSpeech(Preset):
    """MFCC windows [batch, steps, WINDOW_FEATURES] to log probabilities [batch, steps, CLASSES].

    Digital silence at the end of a clip has no effect on the steps before it, so padding a batch is exact.
    """

    def __init__(self, width: int = 1024, dropout: float = 0.1) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.front = [clipped_dense(width) for _ in range(3)]
        self.rnn = BidirectionalRnn(width)
        self.back, self.out = clipped_dense(width), layers.Dense(CLASSES)
        self.dropout = layers.Dropout(dropout)
        self.heads(ops.zeros((1, 1, WINDOW_FEATURES)))
        self.built = True

    def heads(self, windows: Tensor, training: bool = False) -> list[Tensor]:
        """Log probabilities of the one output."""
        windows = ops.transpose(windows, (1, 0, 2))
        audible = ops.cast(ops.any(ops.not_equal(windows, 0), axis=-1, keepdims=True), "float32")
        sounding = ops.minimum(ops.flip(ops.cumsum(ops.flip(audible, 0), axis=0), 0), 1)
        x = self.standardise(windows)
        for layer in self.front:
            x = self.dropout(layer(x), training=training)
        x = self.dropout(self.back(self.rnn(x, ops.cast(sounding, x.dtype))), training=training)
        return [ops.log_softmax(ops.cast(ops.transpose(self.out(x), (1, 0, 2)), "float32"))]
