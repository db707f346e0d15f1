"""Layers that every preset uses."""

import keras
from keras import layers, ops

from earwitness.arrays import Tensor
from earwitness.features.filter_banks import COEFFICIENTS, CONTEXT_FRAMES

RELU_CAP = 20.0


def clipped_relu(x: Tensor) -> Tensor:
    """Deep Speech's activation."""
    return ops.minimum(ops.relu(x), RELU_CAP)


def clipped_dense(width: int) -> keras.Layer:
    """A dense layer with Deep Speech's activation."""
    return layers.Dense(width, activation=clipped_relu, kernel_initializer="he_normal")


class Standardise(keras.Layer):
    """Gives each coefficient of MFCC windows zero mean and unit variance over the training corpus."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.mean = self.add_weight(shape=(COEFFICIENTS,), initializer="zeros", trainable=False)
        self.std = self.add_weight(shape=(COEFFICIENTS,), initializer="ones", trainable=False)

    def call(self, windows: Tensor) -> Tensor:
        return (windows - ops.tile(self.mean, [CONTEXT_FRAMES])) / ops.tile(self.std, [CONTEXT_FRAMES])
