"""Mozilla's front end: what TensorFlow's AudioSpectrogram and Mfcc ops compute, and the context windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.audio.samples import FULL_SCALE
from earwitness.features.filter_banks import hz_to_mel, overlapping

_ENERGY_FLOOR = 1e-12
_TINY_POWER = 1e-32  # far under that floor; it keeps the square root's gradient finite in digital silence


@dataclass(frozen=True)
class FrontEnd:
    """A model's feature settings. The defaults are those of the released English model.

    The constants are in double precision, so NumPy works in that as the ops do. Tensors stay in single.
    """

    rate: int = 16_000
    frame_samples: int = 512
    hop_samples: int = 320
    bands: int = 40
    low_hz: float = 20.0
    high_hz: float = 8000.0
    coefficients: int = 26
    context_frames: int = 9  # on each side of a step's own frame

    @property
    def window_frames(self) -> int:
        """How many frames one step sees."""
        return 2 * self.context_frames + 1

    @property
    def window_features(self) -> int:
        """How many numbers one step sees."""
        return self.window_frames * self.coefficients

    @property
    def bins(self) -> int:
        """How many frequencies a frame's spectrum has."""
        return self._fft_size // 2 + 1

    @property
    def _fft_size(self) -> int:
        return 1 << (self.frame_samples - 1).bit_length()

    @cached_property
    def _hann(self) -> Tensor:
        return np.hanning(self.frame_samples + 1)[:-1] / FULL_SCALE

    @cached_property
    def _triangles(self) -> Tensor:
        bins, bin_hz = np.arange(self.bins), self.rate / self._fft_size
        ends = hz_to_mel(self.low_hz), hz_to_mel(self.high_hz)
        centres, spacing = np.linspace(*ends, self.bands + 2, retstep=True)
        weights = np.maximum(1 - np.abs(hz_to_mel(bins * bin_hz)[:, None] - centres[1:-1]) / spacing, 0)
        weights[: int(1.5 + self.low_hz / bin_hz)] = 0  # the op starts a bin late, as HTK does
        return weights

    @cached_property
    def _dct(self) -> Tensor:
        angles = np.outer(np.arange(self.bands) + 0.5, np.arange(self.coefficients)) * np.pi / self.bands
        return np.sqrt(2 / self.bands) * np.cos(angles)

    def span(self, frames: int) -> int:
        """How many samples that many frames cover."""
        return (frames - 1) * self.hop_samples + self.frame_samples

    def steps(self, samples: int) -> int:
        """How many steps a clip of that length gets: its whole frames, and one for what is left over."""
        return max(0, (samples - self.frame_samples) // self.hop_samples + 1) + 1

    def mfcc(self, xp: Namespace, samples: Tensor) -> Tensor:
        """Cepstra [..., frames, coefficients] of the whole frames of [..., samples], in 16-bit units."""
        frames = overlapping(xp, samples, self.frame_samples, self.hop_samples)
        spectra = xp.fft.rfft(frames * self._hann, self._fft_size)
        magnitude = xp.sqrt(xp.square(xp.real(spectra)) + xp.square(xp.imag(spectra)) + _TINY_POWER)
        return xp.log(xp.maximum(magnitude @ self._triangles, _ENERGY_FLOOR)) @ self._dct

    def final_mfcc(self, xp: Namespace, samples: Tensor) -> Tensor:
        """`mfcc` of samples that end a clip. Mozilla's client fills the last frame up with silence."""
        *batch, length = samples.shape
        silence = xp.zeros((*batch, max(0, self.span(self.steps(length)) - length)), "float32")
        return self.mfcc(xp, xp.concatenate([samples, silence], axis=-1))

    def margin(self, xp: Namespace, *batch: int) -> Tensor:
        """The rows of zeros [*batch, context_frames, coefficients] that stand before and after a clip."""
        return xp.zeros((*batch, self.context_frames, self.coefficients), "float32")

    def windows(self, xp: Namespace, rows: Tensor) -> Tensor:
        """The network's input [..., steps, window_features] from cepstra that include their margins."""
        *batch, frames, _ = rows.shape
        flat = xp.reshape(rows, (*batch, frames * self.coefficients))
        return overlapping(xp, flat, self.window_features, self.coefficients)

    def clip_windows(self, xp: Namespace, samples: Tensor, lengths: Tensor = None) -> Tensor:
        """The network's input for whole clips [..., samples], which may be padded beyond `lengths` [...]."""
        rows, margin = self.final_mfcc(xp, samples), self.margin(xp, *samples.shape[:-1])
        if lengths is not None:  # digital silence has cepstra far from the zeros that follow a clip
            shortest = (np.arange(rows.shape[-2], dtype=np.int32) - 1) * self.hop_samples + self.frame_samples
            shortest[0] = 0  # the length from which a clip has each frame
            rows = xp.where(xp.expand_dims(xp.expand_dims(lengths, -1) >= shortest, -1), rows, 0.0)
        return self.windows(xp, xp.concatenate([margin, rows, margin], axis=-2))
