"""Filter banks, denoising and the paper's two measurements, against independent implementations."""

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, signal

import builders
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.detection.paper.denoise import denoise, spectral_subtraction
from earwitness.detection.paper.wer import wer
from earwitness.features import filter_banks as banks
from earwitness.features.levels import loud_mean, moving_sum


@given(st.integers(400, 3000))
def test_power_matches_scipy(length):
    samples = builders.noise(1, seed=length)[:length] * 32768
    emphasised = signal.lfilter([1, -0.97], 1, samples)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, 400)[::160] * signal.windows.hamming(400)
    expected = np.abs(fft.rfft(frames, 512)) ** 2 / 512
    np.testing.assert_allclose(banks.power_spectrogram(np, samples), expected, rtol=1e-3, atol=1)


def test_windows_are_nine_frames_of_scipys_dct_every_third_frame():
    energy = np.random.default_rng(0).uniform(0, 1e6, (20, 40)).astype(np.float32)
    cepstra = fft.dct(np.log1p(energy), norm="ortho")[:, :26]
    expected = [cepstra[at : at + 9].ravel() for at in (0, 3, 6, 9)]
    np.testing.assert_allclose(banks.mfcc_windows(np, energy), expected, atol=1e-4)


def test_a_tone_lands_in_the_band_that_the_mel_scale_gives_it():
    edges = np.linspace(1127 * np.log(1 + 20 / 700), 1127 * np.log(1 + 7600 / 700), 42)
    hz = 700 * (np.exp(edges[21] / 1127) - 1)
    energy = banks.mel_energy(np, banks.power_spectrogram(np, builders.tone(0.1, hz)))
    assert set(energy.argmax(axis=1)) == {20}


def test_subtraction_takes_four_times_the_first_frames_and_leaves_a_hundredth():
    power = np.array([[1.0, 2.0]] * 10 + [[10.0, 3.0]])
    np.testing.assert_allclose(spectral_subtraction(np, power)[-1], [6, 0.03])


def test_denoising_removes_steady_noise_and_keeps_the_tone():
    clean = np.concatenate([builders.silence(0.3), builders.tone(0.7)])
    noisy = clean + builders.noise(1, -35)
    assert np.std(denoise(noisy) - clean) < np.std(noisy - clean) / 3


@given(st.text("abc", min_size=1, max_size=12), st.text("abc", min_size=1, max_size=12))
def test_the_papers_wer_is_jiwers_character_error_rate(reference, hypothesis):
    assert wer(reference, hypothesis) == pytest.approx(jiwer.cer(reference, hypothesis))


def test_adversarial_degree_counts_whole_frames_inside_the_clip():
    energy = np.ones((6, 40), np.float32)
    energy[1, 7] = 0.99
    assert adversarial_degree(np, energy, 4) == 0.75
    assert adversarial_degree(np, energy, 0) == 0


@given(st.integers(-9, 9), st.integers(0, 9))
def test_moving_sums_match_brute_force(first, span):
    values = np.random.default_rng(0).random((12, 2), np.float32)
    expected = [values[max(0, at + first) : max(0, at + first + span + 1)].sum(axis=0) for at in range(12)]
    np.testing.assert_allclose(moving_sum(np, values, first, first + span), expected, atol=1e-5)


def test_a_minute_of_silence_hardly_moves_the_loud_mean():
    energy = np.random.default_rng(0).uniform(0, 1e6, (100, 40)).astype(np.float32)
    padded = np.pad(energy, ((6000, 0), (0, 0)))
    np.testing.assert_allclose(loud_mean(np, padded, padded), loud_mean(np, energy, energy), rtol=0.01)
