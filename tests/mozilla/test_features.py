import numpy as np
import pytest
import tensorflow as tf

import builders
from earwitness.recognisers.mozilla.features import FrontEnd


def tensorflow_mfcc(front, samples):
    power = tf.raw_ops.AudioSpectrogram(
        input=samples[:, None],
        window_size=front.frame_samples,
        stride=front.hop_samples,
        magnitude_squared=True,
    )
    return tf.raw_ops.Mfcc(
        spectrogram=power,
        sample_rate=front.rate,
        lower_frequency_limit=front.low_hz,
        upper_frequency_limit=front.high_hz,
        filterbank_channel_count=front.bands,
        dct_coefficient_count=front.coefficients,
    ).numpy()[0]


@pytest.mark.parametrize(
    "front",
    [
        FrontEnd(),
        FrontEnd(frame_samples=400, hop_samples=160, high_hz=4000, coefficients=13),
        FrontEnd(rate=8000, frame_samples=256, hop_samples=160, high_hz=4000),
        FrontEnd(rate=48_000, frame_samples=1536, hop_samples=960, low_hz=300, high_hz=24_000, bands=64),
    ],
)
def test_features_match_tensorflows_ops(front, genuine):
    parts = [genuine.samples, builders.silence(0.2), builders.tone(0.2, 1000), builders.noise(0.2, -85)]
    samples = builders.to_int16(np.concatenate([*parts, np.ones(2000)])).astype(np.float32)
    assert np.abs(front.mfcc(np, samples) - tensorflow_mfcc(front, samples / 32768)).max() < 1e-4


@pytest.mark.parametrize(("length", "steps"), [(0, 1), (511, 1), (512, 2), (831, 2), (832, 3), (4000, 12)])
def test_padding_changes_no_window_of_a_clip(length, steps):
    front, samples = FrontEnd(), builders.noise(1)[:length] * 32768
    alone = front.clip_windows(np, samples)
    padded = front.clip_windows(np, np.pad(samples, (0, 5000))[None], np.array([length]))
    assert len(alone) == steps == front.steps(length)
    np.testing.assert_allclose(padded[0, :steps], alone, atol=1e-9)
