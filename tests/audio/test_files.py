"""Every way of saving a clip gives the clip, and every broken file gets its cause."""

import io
import os
import struct
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from builders import RATE, noise, silence, to_int16, tone, write_audio
from earwitness import AudioError
from earwitness.audio.files import read_audio, stream_audio

PCM = to_int16(noise(1.5, level_db=-20))
CLIP = PCM / np.float32(32768)
DATA_AT = 44


def encoded(samples=PCM, form="WAV", rate=RATE, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=form, **options)
    return buffer.getvalue()


def with_length(wav, length):
    riff = min(length + 36, 0xFFFF_FFFF)
    return wav[:4] + struct.pack("<I", riff) + wav[8:40] + struct.pack("<I", length) + wav[DATA_AT:]


def open_descriptors():
    return len(list(Path("/dev/fd").iterdir()))


def without_length_frame(mp3):
    """An MP3 as an encoder writes it to a pipe: without the first frame, which would state the length."""
    return mp3[mp3.index(mp3[:2], 4) :]


@pytest.fixture(params=["file", "fifo"])
def offer(request, tmp_path):
    """Make some bytes readable at a path: as a file, or through a named pipe."""
    path, writers = tmp_path / "clip", []

    def pour(data):
        try:
            path.write_bytes(data)
        except BrokenPipeError:
            return

    def make(data):
        if request.param == "fifo":
            os.mkfifo(path)
        writers.append(threading.Thread(target=pour, args=(data,), daemon=True))
        writers[-1].start()
        if request.param == "file":
            writers[-1].join()
        return path

    yield make
    for writer in writers:
        writer.join(10)


@pytest.mark.parametrize(
    ("form", "subtype"),
    [
        *[(f, s) for f in ("WAV", "WAVEX") for s in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("AIFF", "PCM_16"), ("RF64", "PCM_16"), ("W64", "PCM_16")],
    ],
)
def test_a_lossless_copy_is_exact(offer, form, subtype):
    samples = CLIP if subtype in ("FLOAT", "DOUBLE") else PCM
    result = read_audio(offer(encoded(samples, form, subtype=subtype)))
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, CLIP)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000, 96000])
def test_any_rate_gives_the_same_tone(tmp_path, rate):
    result = read_audio(write_audio(tmp_path / "a.wav", tone(1, rate=rate), rate))
    assert len(result) == RATE
    np.testing.assert_allclose(result[400:-400], tone(1)[400:-400], atol=1e-3)


@pytest.mark.parametrize(
    ("form", "subtype"),
    [("WAV", "PCM_U8"), ("WAV", "ULAW"), ("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS")],
)
def test_a_lossy_copy_is_close(offer, form, subtype):
    result = read_audio(offer(encoded(tone(1, rate=48000), form, 48000, subtype=subtype)))
    assert np.std(result - tone(1)) < 0.02


@pytest.mark.parametrize(
    "gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 0, 1, 1, 0, 0), (1,) * 6, (1, -1, 0, 1)]
)
def test_copied_silent_and_inverted_channels_leave_the_clip_exact(tmp_path, gains):
    path = write_audio(tmp_path / "a.wav", np.outer(PCM, gains).astype(np.int16))
    np.testing.assert_array_equal(read_audio(path), CLIP)
    np.testing.assert_array_equal(np.concatenate(list(stream_audio(path))), CLIP)


@pytest.mark.parametrize("other", [0.1 * CLIP, -0.9 * CLIP, noise(1.5, -60, seed=1), silence(1.5) + 0.5])
def test_a_weak_or_stuck_channel_costs_little(tmp_path, other):
    result = read_audio(write_audio(tmp_path / "a.wav", np.stack([other, CLIP], axis=1), subtype="FLOAT"))
    assert np.std(result - CLIP) < 0.1 * np.std(CLIP)


def test_sound_on_either_channel_is_heard(tmp_path):
    left, right = np.concatenate([tone(2), silence(2)]), np.concatenate([silence(2), tone(2, 700, 0.15)])
    path = write_audio(tmp_path / "a.wav", np.stack([left, right], axis=1))
    for result in (read_audio(path), np.concatenate(list(stream_audio(path)))):
        assert min(np.abs(half).max() for half in np.split(result, 2)) > 0.03


@pytest.mark.parametrize("length", [0, 2000, 0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 0x2AAA_A554])
def test_a_piped_wav_is_read_to_its_end_without_trusting_its_length(offer, length):
    path = offer(with_length(encoded(), length))
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(read_audio(path), CLIP)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("tail", [b"LIST\4\0\0\0INFO", b"id3 \2\0\0\0ab", b"TAG" + bytes(125), b"\n"])
def test_what_follows_the_samples_is_not_audio(offer, tail):
    np.testing.assert_array_equal(read_audio(offer(encoded() + tail)), CLIP)


def test_an_odd_chunk_before_the_samples_is_skipped(offer):
    wav = with_length(encoded(), 0xFFFF_FFFF)
    np.testing.assert_array_equal(read_audio(offer(wav[:36] + b"note\3\0\0\0abc\0" + wav[36:])), CLIP)


def test_a_piped_flac_of_unknown_length_is_exact(offer):
    flac = bytearray(encoded(form="FLAC"))
    flac[22:26] = bytes(4)
    np.testing.assert_array_equal(read_audio(offer(flac)), CLIP)


def test_a_piped_mp3_is_read_past_the_length_that_its_first_frames_suggest(offer):
    mp3 = without_length_frame(encoded(np.concatenate([CLIP, silence(5)]), "MP3"))
    assert len(read_audio(offer(mp3))) == pytest.approx(6.5 * RATE, abs=2500)


def test_an_mp3_with_cover_art_and_tags_is_whole(offer):
    art = b"ID3\3\0\0\0\x20\0\0" + b"\xff" * (0x20 << 14) + bytes(100)
    assert len(read_audio(offer(art + encoded(form="MP3") + b"TAG" + bytes(125)))) == len(CLIP)


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "FLAC", "MP3", "OGG", "AIFF", "RF64", "W64", "AU"])
@pytest.mark.parametrize("kept", [30, 5000, -10])
def test_a_truncated_file_is_refused(offer, form, kept):
    with pytest.raises(AudioError, match="clip: truncated"):
        read_audio(offer(encoded(form=form)[:kept]))


def test_an_ogg_cut_between_pages_is_refused(offer):
    ogg = encoded(noise(5), "OGG")
    with pytest.raises(AudioError, match="truncated"):
        read_audio(offer(ogg[: ogg.rindex(b"OggS")]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(encoded(PCM[:0]), "empty", id="no samples"),
        pytest.param(b"wav_filename,kind\n" * 99, "not audio", id="text"),
        pytest.param(PCM.tobytes(), "not audio", id="headerless"),
        pytest.param(b"RIFF\0\0\0\0WAVE" + bytes(999), "damaged", id="zeroed header"),
        pytest.param(encoded(np.append(CLIP, np.nan), subtype="FLOAT"), "NaN", id="NaN"),
        pytest.param(encoded(np.array([[0.1, np.inf]] * 9), subtype="FLOAT"), "infinite", id="infinite"),
        pytest.param(encoded(PCM.astype(float), subtype="FLOAT"), "within ±1", id="wrong units"),
        pytest.param(encoded(rate=1), "sample rate", id="1 Hz"),
        pytest.param(encoded(np.zeros((9, 99))), "99 channels", id="99 channels"),
        pytest.param(encoded(form="MP3") * 2, "joined", id="two MP3s"),
        pytest.param(encoded(form="OGG") + encoded(form="OGG"), "joined", id="two Oggs"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(offer, data, cause):
    path = offer(data)
    with pytest.raises(AudioError, match=cause) as raised:
        read_audio(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.wav", "No such file"), ("a\0", "No such"), ("", "directory")]
)
def test_a_path_that_is_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(AudioError, match=cause):
        read_audio(tmp_path / name)


def test_the_length_limit_is_exact(tmp_path):
    assert len(read_audio(write_audio(tmp_path / "a.wav", silence(60)))) == 60 * RATE
    longer = write_audio(tmp_path / "b.wav", silence(60 + 1 / RATE))
    with pytest.raises(AudioError, match="limit of 60 s"):
        read_audio(longer)
    assert len(read_audio(longer, any_length=True)) == 60 * RATE + 1


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    path = tmp_path / "day.wav"
    path.write_bytes(with_length(encoded(), 0xFFFF_FFFF))
    os.truncate(path, 1 << 36)
    with pytest.raises(AudioError, match="limit of 60 s"):
        read_audio(path)


def test_a_stream_gives_the_same_samples_as_the_whole_clip(offer, tmp_path):
    samples = noise(2.5, rate=44100)
    whole = read_audio(write_audio(tmp_path / "a.wav", samples, 44100, subtype="PCM_24"))
    path = offer(with_length(encoded(samples, rate=44100, subtype="PCM_24"), 0))
    np.testing.assert_array_equal(np.concatenate(list(stream_audio(path))), whole)


def test_a_stream_can_pick_one_channel(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.stack([PCM[::-1], PCM], axis=1))
    np.testing.assert_array_equal(np.concatenate(list(stream_audio(path, channel=1))), CLIP)
    with pytest.raises(AudioError, match="no channel 2"):
        next(stream_audio(path, channel=2))


def test_a_pipe_yields_audio_before_it_ends():
    reading, writing = os.pipe()
    os.write(writing, with_length(encoded(PCM[:4000]), 0x8000_0000))
    first = next(stream_audio(f"/dev/fd/{reading}"))
    os.close(reading)
    os.close(writing)
    np.testing.assert_array_equal(first, CLIP[:1600])


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3", "OGG", "AIFF", "RF64", "W64", "CAF", "AU", "NIST"])
def test_damage_gives_valid_audio_or_an_audio_error_and_leaks_nothing(tmp_path, form):
    original, path = encoded(PCM[:4000], form), tmp_path / "a"
    descriptors = open_descriptors()

    @given(st.dictionaries(st.integers(0, 60) | st.integers(0, len(original) - 1), st.integers(0, 255)))
    def damage(changes):
        path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(original)))
        try:
            assert np.abs(read_audio(path)).max(initial=0) <= 1
        except AudioError as error:
            assert str(error).startswith(f"{path}: ")

    damage()
    assert open_descriptors() <= descriptors
