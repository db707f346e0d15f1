"""What training and attacks need of a network, whatever its layers."""

import keras
import numpy as np

from earwitness.arrays import Floats, Tensor
from earwitness.features import filter_banks as banks
from earwitness_training.backend import xp
from earwitness_training.data.batches import Batch
from earwitness_training.recognisers.deep_speech import augmentation


class Preset(keras.Model):
    """A network on the project's own front end. One that brings another overrides the methods for that."""

    delay_steps = 0

    def heads(self, windows: Tensor, training: bool = False) -> list[Tensor]:
        """Log probabilities [batch, steps, CLASSES] of the output, then of any that only training scores."""
        raise NotImplementedError

    def call(self, windows: Tensor, training: bool = False) -> Tensor:
        return self.heads(windows, training)[0]

    def windows(self, samples: Tensor, lengths: Tensor = None) -> Tensor:
        """The input for clips [batch, samples] in 16-bit units. Padded clips need their true `lengths`."""
        return banks.mfcc_windows(xp, banks.mel_energy(xp, banks.power_spectrogram(xp, samples)))

    def augmented_windows(self, samples: Tensor, batch: Batch) -> Tensor:
        """The same, with the augmentation that works on features."""
        return augmentation.windows(samples, batch)

    def output_steps(self, samples: int) -> int:
        """How many steps belong to a clip of that many samples, once flushed."""
        return banks.window_count(banks.frame_count(samples + banks.FLUSH_SAMPLES)) - self.delay_steps

    def standardise_to(self, speech: Floats) -> None:
        """Take the mean and spread of the features from speech in 16-bit units."""
        mfcc = banks.mfcc(np, banks.mel_energy(np, banks.power_spectrogram(np, speech)))
        self.standardise.set_weights([mfcc.mean(axis=0), mfcc.std(axis=0) + 1e-3])
