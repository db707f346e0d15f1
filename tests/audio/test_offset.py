"""A microphone's offset changes no verdict, and audio without one is left alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness.audio.offset import OffsetRemover

OFFSETS = {
    "constant": lambda t: 0 * t + 0.05,
    "large": lambda t: 0 * t - 0.4,
    "settling": lambda t: 0.3 * np.exp(-t),
    "drifting": lambda t: 0.2 * np.cos(t),
}


def with_offset(samples, name):
    return samples + OFFSETS[name](np.arange(len(samples)) / builders.RATE)


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize(("path", "text"), builders.examples("genuine"))
def test_quiet_speech_with_an_offset_is_accepted(home_guard, path, text, offset):
    samples = builders.samples_of(path)
    verdict = home_guard.check(with_offset(0.02 * samples / np.abs(samples).max(), offset))
    assert (verdict.reason, verdict.transcript) == ("accepted", text)


@pytest.mark.parametrize(("path", "target"), builders.examples("attack"))
def test_an_offset_hides_no_attack(guard, path, target):
    assert guard.check(with_offset(builders.samples_of(path), "constant"), target).reason == "adversarial"


@given(st.lists(st.integers(0, 8000), max_size=8))
def test_blocks_change_nothing(cuts):
    samples = (with_offset(builders.noise(0.5), "settling") * 32768).astype(np.float32)
    remover = OffsetRemover()
    streamed = np.concatenate([remover.feed(block) for block in np.split(samples, sorted(cuts))])
    np.testing.assert_array_equal(streamed, OffsetRemover().feed(samples))


def test_loud_speech_without_an_offset_is_untouched(genuine):
    samples = genuine.samples / np.abs(genuine.samples).max() * 32768
    np.testing.assert_array_equal(OffsetRemover().feed(samples), samples)
