"""Feature extraction: power spectrogram, mel filter banks and MFCC. Samples are in 16-bit units."""

import numpy as np

from earwitness.arrays import Floats, Namespace, Tensor
from earwitness.audio.samples import RATE

FRAME_SAMPLES = 400
HOP_SAMPLES = 160
FFT_SIZE = 512
BINS = FFT_SIZE // 2 + 1
BANDS = 40
COEFFICIENTS = 26
PRE_EMPHASIS = 0.97
CONTEXT_FRAMES = 9  # frames that one recogniser step sees
STEP_FRAMES = 3  # frames from one step to the next
STEP_SAMPLES = STEP_FRAMES * HOP_SAMPLES
WINDOW_FEATURES = CONTEXT_FRAMES * COEFFICIENTS
FLUSH_SAMPLES = 6000  # silence after an utterance, which brings out the answers that the network still owes

_WARP_KNEE_HZ = 5000


def hz_to_mel(hz: Tensor) -> Tensor:
    return 1127 * np.log1p(hz / 700)


def mel_filters(warp: float = 1.0) -> Floats:
    """Triangles [BINS, BANDS] with peak 1, from 20 to 7600 Hz. `warp` stretches the frequency axis."""
    nyquist = RATE / 2
    hz = np.interp(
        np.linspace(0, nyquist, BINS), [0, _WARP_KNEE_HZ, nyquist], [0, _WARP_KNEE_HZ * warp, nyquist]
    )
    centres, spacing = np.linspace(hz_to_mel(20), hz_to_mel(7600), BANDS + 2, retstep=True)
    distance = np.abs(hz_to_mel(hz)[:, None] - centres[1:-1]) / spacing
    return np.asarray(np.maximum(1 - distance, 0), np.float32)


def orthonormal_dct(terms: int) -> Floats:
    """The first terms of a DCT-II over the bands, [BANDS, terms]."""
    basis = np.cos(np.outer(np.arange(BANDS) + 0.5, np.arange(terms)) * np.pi / BANDS)
    return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)


HAMMING = np.hamming(FRAME_SAMPLES).astype(np.float32)
MEL_FILTERS = mel_filters()
DCT = orthonormal_dct(COEFFICIENTS)


def frame_count(samples: int) -> int:
    """How many whole frames fit in that many samples."""
    return max(0, (samples - FRAME_SAMPLES) // HOP_SAMPLES + 1)


def window_count(frames: int) -> int:
    """How many recogniser steps fit in that many frames."""
    return max(0, (frames - CONTEXT_FRAMES) // STEP_FRAMES + 1)


def overlapping(xp: Namespace, values: Tensor, size: int, hop: int) -> Tensor:
    """Cut [..., n] into [..., pieces, size]. Slices and one concatenation have a cheap gradient."""
    *batch, length = values.shape
    pieces, hops = max(0, (length - size) // hop + 1), -(-size // hop)
    rows = pieces + hops - 1
    padded = xp.concatenate([values, xp.zeros((*batch, size + hop), "float32")], axis=-1)
    grid = xp.reshape(padded[..., : rows * hop], (*batch, rows, hop))
    return xp.concatenate([grid[..., k : k + pieces, : size - k * hop] for k in range(hops)], axis=-1)


def pre_emphasise(xp: Namespace, samples: Tensor) -> Tensor:
    """Boost high frequencies in [..., samples], as if silence came before."""
    return xp.concatenate([samples[..., :1], samples[..., 1:] - PRE_EMPHASIS * samples[..., :-1]], axis=-1)


def frame_spectra(xp: Namespace, signal: Tensor) -> Tensor:
    """Complex spectra [..., frames, BINS] of the Hamming-windowed frames of [..., samples]."""
    return xp.fft.rfft(overlapping(xp, signal, FRAME_SAMPLES, HOP_SAMPLES) * HAMMING, FFT_SIZE)


def power_of(xp: Namespace, spectra: Tensor) -> Tensor:
    """Power [..., frames, BINS] of complex spectra."""
    return (xp.square(xp.real(spectra)) + xp.square(xp.imag(spectra))) / FFT_SIZE


def power_spectrogram(xp: Namespace, samples: Tensor) -> Tensor:
    """Power [..., frames, BINS] of [..., samples], after pre-emphasis."""
    return power_of(xp, frame_spectra(xp, pre_emphasise(xp, samples)))


def mel_energy(xp: Namespace, power: Tensor) -> Tensor:
    """Filter-bank energies [..., frames, BANDS]."""
    return xp.matmul(power, MEL_FILTERS)


def mfcc(xp: Namespace, energy: Tensor) -> Tensor:
    """Cepstra [..., frames, COEFFICIENTS] of filter-bank energies. The network normalises them."""
    return xp.matmul(xp.log1p(energy), DCT)


def mfcc_windows(xp: Namespace, energy: Tensor) -> Tensor:
    """The recogniser's input [..., steps, WINDOW_FEATURES], oldest frame first, from filter-bank energies."""
    *batch, frames, _ = energy.shape
    flat = xp.reshape(mfcc(xp, energy), (*batch, frames * COEFFICIENTS))
    return overlapping(xp, flat, WINDOW_FEATURES, STEP_FRAMES * COEFFICIENTS)
