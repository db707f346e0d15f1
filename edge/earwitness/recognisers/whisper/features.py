"""Whisper's front end."""

import numpy as np

from earwitness.arrays import Floats, Namespace, Tensor
from earwitness.audio.samples import RATE
from earwitness.features.filter_banks import FRAME_SAMPLES, HOP_SAMPLES, overlapping
from earwitness.recognisers.whisper.shapes import BANDS, MOST_STEPS, STEP_SAMPLES

PAUSE_STEPS = 4  # of silence after an utterance, without which its last word is often lost
MOST_SAMPLES = (MOST_STEPS - PAUSE_STEPS) * STEP_SAMPLES

_RMS = 0.06
_RANGE_BELS = 8


def _slaney_filters() -> Floats:
    """Triangles [bins, BANDS] of equal area, spaced evenly up to 1 kHz and logarithmically above."""
    knee, per_mel = 15, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(RATE / 2 / 1000) / per_mel, BANDS + 2)
    edges = 1000 * np.where(mels < knee, mels / knee, np.exp((mels - knee) * per_mel))
    hz = np.fft.rfftfreq(FRAME_SAMPLES, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.stack([np.interp(hz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], 1, dtype=np.float32)


_FILTERS = _slaney_filters()
_HANN = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)


def log_mel(xp: Namespace, samples: Tensor) -> Tensor:
    """The encoder's input [..., 2 * steps, BANDS] for [..., samples] at any gain, with a pause after them."""
    *batch, length = samples.shape
    centred = samples - xp.mean(samples, axis=-1, keepdims=True)
    levelled = centred * (_RMS / xp.sqrt(xp.mean(xp.square(centred), axis=-1, keepdims=True) + 1e-14))
    before = FRAME_SAMPLES // 2
    after = -length % STEP_SAMPLES + PAUSE_STEPS * STEP_SAMPLES + before - HOP_SAMPLES
    padded = xp.concatenate(
        [xp.zeros((*batch, before), "float32"), levelled, xp.zeros((*batch, after), "float32")], axis=-1
    )
    spectra = xp.fft.rfft(overlapping(xp, padded, FRAME_SAMPLES, HOP_SAMPLES) * _HANN, FRAME_SAMPLES)
    energy = xp.matmul(xp.square(xp.real(spectra)) + xp.square(xp.imag(spectra)), _FILTERS)
    bels = xp.log10(xp.maximum(energy, 1e-10))
    return xp.maximum(bels, xp.max(bels, axis=(-2, -1), keepdims=True) - _RANGE_BELS) / 4 + 1
