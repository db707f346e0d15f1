"""The checkpoint, its int8 export and streaming all hear the same."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import builders
from earwitness import ctc
from earwitness.features import filter_banks as banks
from earwitness.recognisers.deep_speech.network import LiteRecogniser
from earwitness.recognisers.deep_speech.transcriber import Transcriber


def windows_of(samples):
    energy = banks.mel_energy(np, banks.power_spectrogram(np, np.pad(samples, (0, banks.FLUSH_SAMPLES))))
    return banks.mfcc_windows(np, energy)[None]


def heard(recogniser, blocks):
    transcriber = Transcriber(recogniser)
    settled = [transcriber.feed(block) for block in blocks]
    result = transcriber.flushed()
    assert np.array_equal(np.concatenate(settled), result.log_probs[: sum(map(len, settled))])
    return result.log_probs


@settings(max_examples=15)
@given(st.lists(st.integers(0, 25_000), max_size=12))
def test_blocks_of_any_size_give_the_whole_clips_result_bit_for_bit(guard, genuine, cuts):
    samples = genuine.samples * 32768
    assert np.array_equal(
        heard(guard.recogniser, np.split(samples, sorted(cuts))), heard(guard.recogniser, [samples])
    )


def test_the_recogniser_runs_while_audio_is_fed(guard, genuine):
    transcriber = Transcriber(guard.recogniser)
    settled = transcriber.feed(np.tile(genuine.samples, 2) * 32768)
    assert ctc.greedy(settled).startswith(genuine.text)


def test_the_shipped_export_agrees_with_the_shipped_checkpoint(guard):
    from earwitness_training.recognisers.deep_speech import checkpoint

    path, text = builders.examples("genuine")[1]
    samples = builders.samples_of(path) * 32768
    in_float, in_int8 = (
        np.asarray(checkpoint.load()(windows_of(samples)))[0],
        heard(guard.recogniser, [samples]),
    )
    assert ctc.greedy(in_float) == ctc.greedy(in_int8) == text
    assert np.abs(np.exp(in_float) - np.exp(in_int8)).max() < 0.2


def test_a_float_export_streams_what_keras_gives_for_the_whole_clip(genuine, tmp_path):
    from earwitness_training.recognisers.deep_speech import checkpoint
    from earwitness_training.recognisers.deep_speech.export import export_recogniser

    model, samples = checkpoint.build("edge", width=16, blocks=2), genuine.samples * 32768
    (tmp_path / "small.tflite").write_bytes(export_recogniser(model, int8=False))
    streamed = heard(LiteRecogniser(tmp_path / "small.tflite", model.delay_steps), np.array_split(samples, 7))
    np.testing.assert_allclose(streamed, np.asarray(model(windows_of(samples)))[0], atol=1e-3)


@pytest.mark.parametrize("gain", [0, 0.01, 1])
@pytest.mark.parametrize("spoken_samples", [6_000, 30_000])
def test_only_a_closing_silence_is_left_unheard(guard, genuine, gain, spoken_samples):
    again = genuine.samples[:spoken_samples] * gain
    samples = np.concatenate([genuine.samples, builders.silence(5), again])
    samples = (samples + builders.noise(len(samples) / builders.RATE, -90)) * 32768
    transcriber = Transcriber(guard.recogniser)
    worked_out, raw = len(transcriber.feed(samples)), transcriber.flushed()
    whole = guard.recogniser.start().rest(banks.mfcc_windows(np, raw.energy))
    assert raw.log_probs.shape == whole.shape
    np.testing.assert_array_equal(raw.log_probs.argmax(axis=1), whole.argmax(axis=1))
    assert gain or worked_out < len(whole) / 3
