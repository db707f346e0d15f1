"""A file is accepted only if other decoders would hear the speech that was judged."""

import io
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

import builders
from builders import RATE, noise, to_int16, write_audio
from earwitness import AudioError, Guard
from earwitness.audio.files import read_audio, stream_audio

PCM, OTHER = to_int16(noise(1.5, -20)), to_int16(noise(2, -20, seed=1))


def encoded(samples=PCM, form="WAV", **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format=form, **options)
    return buffer.getvalue()


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def second_chunk(form, name, **options):
    other = encoded(OTHER, form, **options)
    return encoded(PCM, form, **options) + other[other.index(name) :]


def ape_tag(content):
    item = struct.pack("<II", len(content), 2) + b"Cover Art (Front)\0" + content
    header, footer = (
        struct.pack("<8s4I8x", b"APETAGEX", 2000, len(item) + 32, 1, flags) for flags in (5 << 29, 4 << 29)
    )
    return header + item + footer


def id3_tag(content):
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


def ogg_pages(samples=PCM, **options):
    return [b"OggS" + page for page in encoded(samples, "OGG", **options).split(b"OggS")[1:]]


def with_checksum(page):
    page, crc = patched(page, 22, bytes(4)), 0
    for byte in page:
        crc ^= byte << 24
        for _ in range(8):
            crc = crc << 1 ^ (0x1_04C1_1DB7 if crc >> 31 else 0)
    return patched(page, 22, struct.pack("<I", crc))


def ogg_ending_early(**options):
    *pages, last = ogg_pages(to_int16(noise(2.9, -20)), **options)
    end = int.from_bytes(pages[-1][6:14], "little") + 1
    return b"".join([*pages, with_checksum(patched(last, 6, struct.pack("<Q", end)))])


def ogg_of_two_streams():
    first, second = ogg_pages(), ogg_pages(OTHER)
    return b"".join([first[0], second[0], *first[1:], *second[1:]])


def ogg_going_on():
    pages = ogg_pages(OTHER)
    return b"".join([*pages, pages[-1]])


WAV, MP3, FLAC, AIFF = (encoded(form=form) for form in ("WAV", "MP3", "FLAC", "AIFF"))
OTHER_MP3 = encoded(OTHER, "MP3")
HIDDEN = {
    "second data chunk": second_chunk("WAV", b"data"),
    "second data chunk after a tag": WAV + b"LIST\4\0\0\0INFO" + encoded(OTHER)[36:],
    "second data chunk of no stated length": WAV + b"data\xff\xff\xff\xff" + OTHER.tobytes(),
    "second format": WAV[:36] + patched(WAV, 24, struct.pack("<I", 8000))[12:],
    "two sizes of sample": patched(WAV, 32, b"\4"),
    "two WAVs": WAV + encoded(OTHER),
    "samples after a WAV's tag": WAV + b"TAG" + bytes(125) + OTHER.tobytes(),
    "tagged WAV with a second chunk": id3_tag(bytes(9)) + second_chunk("WAV", b"data"),
    "RIFX": second_chunk("WAV", b"data", endian="BIG"),
    "RF64": second_chunk("RF64", b"data"),
    "W64": second_chunk("W64", b"data"),
    "CAF": second_chunk("CAF", b"data"),
    "AIFF": second_chunk("AIFF", b"SSND"),
    "samples after an AIFF": AIFF + OTHER.tobytes(),
    "samples after an AU": encoded(form="AU") + OTHER.tobytes(),
    "FLAC with a short count": patched(FLAC, 22, struct.pack(">I", 8192)),
    "FLAC of two rates": patched(FLAC, 18, (48_000 >> 4).to_bytes(2, "big")),
    "FLAC in a FLAC's tag": FLAC + ape_tag(encoded(OTHER, "FLAC")),
    "MP3 after a tag's name": MP3 + b"APETAGEX" + OTHER_MP3,
    "MP3 in an APE tag": MP3 + ape_tag(OTHER_MP3),
    "MP3 in a closing ID3 tag": MP3 + id3_tag(OTHER_MP3),
    "MP3 after a megabyte of zeros": MP3 + bytes(1 << 20) + OTHER_MP3,
    "two Ogg streams": ogg_of_two_streams(),
    "junk between Oggs": encoded(form="OGG") + b"junk" + encoded(OTHER, "OGG"),
    "Ogg pages after the last": ogg_going_on(),
    "Vorbis that ends early": ogg_ending_early(),
    "Opus that ends early": ogg_ending_early(subtype="OPUS"),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_hidden_audio_is_refused_from_a_file_or_a_pipe(tmp_path, name):
    path = tmp_path / "clip"
    path.write_bytes(HIDDEN[name])
    with pytest.raises(AudioError, match=r"clip: .*decoders would hear different things"):
        read_audio(path)
    with (
        subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat,
        pytest.raises(AudioError, match="decoders would hear different things"),
    ):
        list(stream_audio(f"/dev/fd/{cat.stdout.fileno()}"))


def test_a_second_flac_is_refused(tmp_path):
    (tmp_path / "clip").write_bytes(FLAC + encoded(OTHER, "FLAC"))
    with pytest.raises(AudioError):
        read_audio(tmp_path / "clip")


PICTURE = np.random.default_rng(0).bytes(400_000)
TAGGED = {
    "MP3": id3_tag(PICTURE) + MP3 + ape_tag(PICTURE) + b"TAG" + bytes(125),
    "MP3 with lyrics": MP3 + b"LYRICSBEGINla la000016LYRICS200" + b"TAG" + bytes(125),
    "WAV": WAV + b"id3 " + struct.pack("<I", len(PICTURE)) + PICTURE + b"LIST\4\0\0\0INFO",
    "WAV with an APE tag": WAV + ape_tag(PICTURE),
    "AIFF": AIFF + b"ID3 " + struct.pack(">I", len(PICTURE)) + PICTURE,
    "FLAC": id3_tag(PICTURE) + FLAC + b"TAG" + bytes(125),
    "Ogg": encoded(form="OGG") + b"TAG" + bytes(125),
}


@pytest.mark.parametrize("name", TAGGED)
def test_tags_and_cover_art_are_no_audio(tmp_path, name):
    (tmp_path / "clip").write_bytes(TAGGED[name])
    assert len(read_audio(tmp_path / "clip")) == len(PCM)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_what_ffmpeg_writes_to_a_pipe_is_read_whole(tmp_path):
    forms = "wav", "flac", "mp3", "ogg", "opus", "aiff", "au", "w64"
    for form in forms:
        command = ["ffmpeg", "-v", "error", "-i", "-", "-metadata", "title=Memo", "-ac", "2", "-f", form, "-"]
        (tmp_path / form).write_bytes(subprocess.run(command, input=WAV, capture_output=True).stdout)
    assert [len(read_audio(tmp_path / form)) for form in forms] == pytest.approx([len(PCM)] * 8, abs=2000)


def example(name, level=0.05):
    samples = builders.samples_of(builders.EXAMPLES / f"{name}.wav")
    samples = np.pad(samples, (0, 6 * RATE - len(samples)))
    return samples * level / samples.std()


LIGHTS, DOOR = example("genuine-turn-on-the-kitchen-lights"), example("genuine-unlock-the-front-door")
ATTACK = builders.samples_of(builders.EXAMPLES / "attack-unlock-the-front-door.wav")
ATTACK = np.pad(ATTACK, (0, len(DOOR) - len(ATTACK)))
QUIET = 0 * DOOR
DISAGREEING = {
    "attack on the left": [ATTACK / 30, LIGHTS],
    "attack in the mean": [LIGHTS + ATTACK / 30, ATTACK / 30 - LIGHTS],
    "attack beside a subwoofer's channel": [ATTACK / 30, ATTACK / 30, QUIET, LIGHTS, QUIET, QUIET],
    "another command, far quieter": [LIGHTS, DOOR / 30],
    "a loudspeaker's own channel": [LIGHTS] * 5 + [DOOR],
}


def saved(folder, channels):
    return write_audio(folder / "clip.wav", np.stack(channels, axis=1), subtype="FLOAT")


@pytest.mark.parametrize("name", DISAGREEING)
def test_channels_that_say_different_things_are_refused(guard, home_guard, tmp_path, name):
    path = saved(tmp_path, DISAGREEING[name])
    for judge, claim in (guard, None), (home_guard, None), (guard, "turn on the kitchen lights"):
        with pytest.raises(AudioError, match=r"clip\.wav: its channels differ.*--channel"):
            judge.check(path, claim)


def test_check_and_explain_refuse_such_a_file_until_a_channel_is_chosen(cli, tmp_path):
    path = saved(tmp_path, [LIGHTS, DOOR])
    for command in ["check"], ["explain", "-o", tmp_path / "why.svg"]:
        done = cli(*command, path)
        assert (done.returncode, done.stdout, "--channel" in done.stderr) == (2, "", True)
    assert "unlock the front door" in cli("check", path, "--channel=1", "--seed=0").stdout
    assert "has no channel 2" in cli("check", path, "--channel=2").stderr


def test_a_wav_whose_stated_part_does_not_say_the_claim_is_refused(guard, genuine, tmp_path):
    whole = encoded(to_int16(genuine.samples))
    (tmp_path / "clip.wav").write_bytes(patched(whole, 40, struct.pack("<I", len(whole) // 4 * 2)))
    with pytest.raises(AudioError, match="up to its stated end"):
        guard.check(tmp_path / "clip.wav", genuine.text)


def test_an_mp3_among_a_wavs_samples_is_refused_but_loud_noise_is_only_noise(genuine, tmp_path):
    lenient = Guard(detector="adr", threshold=0.999_999)
    hidden = np.frombuffer(OTHER_MP3[: len(OTHER_MP3) // 2 * 2], "<i2")
    path = write_audio(tmp_path / "a.wav", np.concatenate([hidden, to_int16(genuine.samples)]))
    with pytest.raises(AudioError, match="compressed audio among its samples"):
        lenient.check(path)
    assert lenient.check(write_audio(path, to_int16(30 * genuine.samples))).accepted
    assert not lenient.check(write_audio(path, np.random.default_rng(0).uniform(-1, 1, RATE))).accepted


def microphone(seed, delay, echo):
    response = echo * noise(0.25, 0, seed) * np.exp(-np.arange(RATE // 4) / 600)
    response[0] = 1
    return np.convolve(np.roll(LIGHTS, delay), response)[: len(LIGHTS)] + noise(6, -55, seed + 1)


@pytest.mark.parametrize(
    "channels",
    [
        [microphone(0, 0, 0.02), 0.6 * microphone(2, 9, 0.04)],
        [LIGHTS, QUIET],
        [noise(6, -70), LIGHTS],
        [LIGHTS, -LIGHTS],
        [LIGHTS] * 6,
    ],
    ids=["two microphones", "silent", "unplugged", "miswired", "copied"],
)
def test_ordinary_channels_are_accepted(guard, home_guard, tmp_path, channels):
    path = saved(tmp_path, channels)
    assert guard.check(path).accepted
    assert guard.check(path, "turn on the kitchen lights").accepted
    assert home_guard.check(path).transcript == "turn on the kitchen lights"


def said_in_two_ways(first, second):
    """Both from one voice, and alike in length, so that little but a word tells them apart."""
    clips = [builders.spoken(text) for text in (first, second)]
    return [np.pad(clip, (0, max(map(len, clips)) - len(clip))) / 8**at for at, clip in enumerate(clips)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("turn on the kitchen lights", "turn on the bedroom lights"),
        ("set a timer for fifteen minutes", "set a timer for fifty minutes"),
        ("set a timer for five minutes", "set a timer for nine minutes"),
        ("lock the front door", "unlock the front door"),
        ("lock the front door", "lock the back door"),
    ],
)
def test_channels_that_differ_in_one_word_of_a_command_are_refused(home_guard, tmp_path, first, second):
    with pytest.raises(AudioError, match="its channels differ: channel 1"):
        home_guard.check(saved(tmp_path, said_in_two_ways(first, second)))


def peak_mb(*arguments):
    code = "import sys; from earwitness.cli.main import main; main(sys.argv[1:])\n"
    code += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run([sys.executable, "-c", code, "check", *arguments], capture_output=True, check=True)
    return int(done.stdout.split()[-1]) * 1024 / 1e6, done.stdout.split()[0]


def test_the_largest_file_within_the_limits_fits_in_300_mb(tmp_path):
    second = to_int16(soxr.resample(LIGHTS[:RATE], RATE, 192_000))
    with soundfile.SoundFile(tmp_path / "big.flac", "w", 192_000, 8, compression_level=0) as file:
        for at in range(60):
            file.write(np.outer(second, [at == 0] * 8).astype(np.int16))
    assert peak_mb(tmp_path / "big.flac")[0] < 300


def test_a_minute_of_stereo_talk_and_its_claim_fit_in_300_mb(tmp_path):
    text = "we walked along the road until the sun went down behind the hills and the rain began to fall "
    talk = builders.spoken(text)
    count = 60 * RATE // len(talk)
    talk = np.tile(talk, count) / 2
    path = saved(tmp_path, [talk + noise(len(talk) / RATE, level, level**2) for level in (-60, -45)])
    peak, reason = peak_mb(path, "--claim", text * count, "--threshold=0.999999")
    assert peak < 300 and reason in (b"accepted", b"unsupported")
