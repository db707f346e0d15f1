"""Noise reduction by spectral subtraction, as the paper does it."""

import numpy as np

from earwitness.arrays import Floats, Namespace, Tensor
from earwitness.features import filter_banks as banks

NOISE_FRAMES = 10
OVER_SUBTRACTION = 4.0
RESIDUE = 0.01


def subtract(xp: Namespace, power: Tensor, noise: Tensor) -> Tensor:
    """Take a noise spectrum out of [..., frames, bins], leaving at least a small residue of each cell."""
    return xp.maximum(power - OVER_SUBTRACTION * noise, RESIDUE * power)


def spectral_subtraction(xp: Namespace, power: Tensor) -> Tensor:
    """Denoise [..., frames, BINS] on the paper's assumption that the first frames hold only noise."""
    return subtract(xp, power, xp.mean(power[..., :NOISE_FRAMES, :], axis=-2, keepdims=True))


def denoise(samples: Floats) -> Floats:
    """The waveform of `spectral_subtraction`, with the input's phase, length and units."""
    spectra = banks.frame_spectra(np, np.pad(samples, (0, banks.FRAME_SAMPLES)))
    power = banks.power_of(np, spectra)
    gain = np.sqrt(spectral_subtraction(np, power) / np.maximum(power, np.finfo(np.float32).tiny))
    frames = np.fft.irfft(spectra * gain)[:, : banks.FRAME_SAMPLES]
    at = (np.arange(len(frames))[:, None] * banks.HOP_SAMPLES + np.arange(banks.FRAME_SAMPLES)).ravel()
    summed = np.bincount(at, (frames * banks.HAMMING).ravel())
    weight = np.bincount(at, np.tile(np.square(banks.HAMMING), len(frames)))
    return (summed / weight)[: len(samples)].astype(np.float32)
