"""WaveGuard (Hussain et al., USENIX Security 2021): does the transcript survive a resynthesis?"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import Levenshtein
from scipy import fft, signal

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness_training.evaluation.baselines.method import Array, Baseline, Clip, Measurement, fit_nothing

_MEL_FRAME, _MEL_HOP, _MEL_BANDS = 1024, 256, 80
_MEL_RANGE_HZ = (125, 7600)
_PHASE_ROUNDS = 16
_MOMENTUM = 0.99

_LPC_FRAME, _LPC_HOP, _LPC_ORDER = 400, 200, 20
_EMPHASIS = (1, -0.9)
_PERIODS = slice(RATE // 400, RATE // 70)  # of a voice, in samples
_VOICED = 0.3  # the autocorrelation at the period, as a share of the energy


def _frames(samples: Array, size: int, hop: int) -> Array:
    """[frames, size], padded so that every sample lies in `size // hop` frames."""
    return sliding_window_view(np.pad(samples, (size - hop, size - 1)), size)[::hop]


def _overlap_add(frames: Array, hop: int, length: int) -> Array:
    """The sum of frames that lie where `_frames` cut them."""
    parts = frames.reshape(len(frames), -1, hop)
    overlap = parts.shape[1]
    total = np.zeros((len(frames) + overlap - 1, hop), frames.dtype)
    for part in range(overlap):
        total[part : part + len(frames)] += parts[:, part]
    return total[overlap - 1 :].ravel()[:length]


def _window(size: int, hop: int) -> Floats:
    """Applied before analysis and again after synthesis, it adds up to 1."""
    return np.asarray(np.sqrt(signal.get_window("hann", size) * 2 * hop / size), np.float32)


@cache
def _mel_and_back() -> tuple[Floats, Floats]:
    """Triangles [bins, bands] on Slaney's scale, and their pseudo-inverse."""
    hz = np.maximum(np.concatenate([_MEL_RANGE_HZ, fft.rfftfreq(_MEL_FRAME, 1 / RATE)]), 1)
    mel = np.where(hz < 1000, hz * 0.015, 15 + 27 * np.log(hz / 1000) / np.log(6.4))
    centres, spacing = np.linspace(mel[0], mel[1], _MEL_BANDS + 2, retstep=True)
    filters = np.maximum(1 - np.abs(mel[2:, None] - centres[1:-1]) / spacing, 0)
    return filters.astype(np.float32), np.linalg.pinv(filters).astype(np.float32)


def through_mel(samples: Floats, random: np.random.Generator) -> Floats:
    """Keep only the mel magnitudes, and find a phase for them by fast Griffin-Lim."""
    window = _window(_MEL_FRAME, _MEL_HOP)

    def analyse(audio: Array) -> Array:
        return np.asarray(fft.rfft(_frames(audio, _MEL_FRAME, _MEL_HOP) * window))

    filters, inverse = _mel_and_back()
    magnitude = np.maximum(np.abs(analyse(samples)) @ filters @ inverse, 0)

    def with_phase_of(spectra: Array) -> Array:
        frames = fft.irfft(spectra * (magnitude / (np.abs(spectra) + 1e-12)))
        return _overlap_add(frames * window, _MEL_HOP, len(samples))

    previous = guess = analyse(random.standard_normal(len(samples), np.float32))
    for _ in range(_PHASE_ROUNDS):
        consistent = analyse(with_phase_of(guess))
        previous, guess = consistent, consistent + _MOMENTUM * (consistent - previous)
    return with_phase_of(guess)


def _autocorrelation(frames: Array) -> Array:
    return np.asarray(fft.irfft(np.abs(fft.rfft(frames, 2 * _LPC_FRAME)) ** 2)[:, :_LPC_FRAME])


def _excitation(samples: Floats, random: np.random.Generator) -> Array:
    """Pulses at the pitch where the audio is voiced and white noise elsewhere, both of power 1."""
    low = signal.sosfilt(signal.butter(4, 900, fs=RATE, output="sos"), samples)
    likeness = _autocorrelation(_frames(low, _LPC_FRAME, _LPC_HOP))
    frame_of_sample = (np.arange(len(samples)) + _LPC_HOP // 2) // _LPC_HOP
    period = (likeness[:, _PERIODS].argmax(axis=1) + _PERIODS.start)[frame_of_sample]
    voiced = (likeness[:, _PERIODS].max(axis=1) > _VOICED * likeness[:, 0])[frame_of_sample]
    pulses = np.diff(np.floor(np.cumsum(1 / period)), prepend=0) * np.sqrt(period)
    return np.where(voiced, pulses, random.standard_normal(len(samples)))


def through_lpc(samples: Floats, random: np.random.Generator) -> Floats:
    """Keep only each frame's all-pole filter, gain and pitch, and excite the filter afresh."""
    hann = signal.get_window("hann", _LPC_FRAME)
    frames = _frames(signal.lfilter(_EMPHASIS, 1, samples), _LPC_FRAME, _LPC_HOP)
    lags = _autocorrelation(frames * hann)[:, : _LPC_ORDER + 1] / np.sum(hann**2)
    lags[:, 0] = lags[:, 0] * (1 + 1e-9) + 1e-20  # keeps silence and pure tones solvable
    taps = np.arange(_LPC_ORDER)
    predictor = np.linalg.solve(lags[:, np.abs(taps[:, None] - taps)], lags[:, 1:, None])[..., 0]
    inverse_filter = np.insert(-predictor, 0, 1, axis=1)
    gain = np.sqrt(np.sum(inverse_filter * lags, axis=1, keepdims=True))
    size = 4 * _LPC_FRAME  # room for the filter's ringing
    source = fft.rfft(_frames(_excitation(samples, random), _LPC_FRAME, _LPC_HOP), size)
    voice = fft.irfft(gain * source / fft.rfft(inverse_filter, size))[:, :_LPC_FRAME]
    emphasised = _overlap_add(voice * hann, _LPC_HOP, len(samples))
    return np.asarray(signal.lfilter([1], _EMPHASIS, emphasised), np.float32)


def _baseline(name: str, transform: Callable[[Floats, np.random.Generator], Floats]) -> Baseline:
    def distance(clip: Clip) -> Array:
        after = clip.transcribe(transform(clip.samples, np.random.default_rng(clip.seed)))
        return np.array(Levenshtein.normalized_distance(clip.transcript, after))

    return Baseline(f"WaveGuard, {name}", 2, Measurement(f"waveguard-{name.lower()}", distance), fit_nothing)


def baselines() -> list[Baseline]:
    """The two transforms that the authors found to resist adaptive attacks."""
    return [_baseline("mel", through_mel), _baseline("LPC", through_lpc)]
