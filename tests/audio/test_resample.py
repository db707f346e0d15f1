import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import noise, to_int16, tone
from earwitness import AudioError
from earwitness.audio.resample import Resampler, resample


@given(st.sampled_from([8000, 16000, 44100, 48000]), st.lists(st.integers(0, 4000), max_size=8))
def test_blocks_of_any_size_equal_the_whole_clip(rate, cuts):
    samples, resampler = noise(0.5, rate=rate), Resampler(rate)
    blocks = [resampler.feed(block) for block in np.split(samples, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate([*blocks, resampler.flush()]), resample(samples, rate))


def test_int16_comes_back_on_a_scale_of_one():
    result = resample(to_int16(tone(1, rate=48000)), 48000)
    np.testing.assert_allclose(result[400:-400], tone(1)[400:-400], atol=1e-3)


def test_sound_above_the_band_does_not_fold_into_it():
    assert np.abs(resample(tone(1, hz=15000, rate=48000), 48000)[400:-400]).max() < 1e-5


@pytest.mark.parametrize("rate", [0, -16000, 16, 10**7, float("nan")])
def test_an_unusable_rate_is_refused(rate):
    with pytest.raises(AudioError, match="sample rate"):
        resample(tone(0.1), rate)
