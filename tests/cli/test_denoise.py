import os
import subprocess

import numpy as np
import pytest
import soundfile

from builders import EARWITNESS, RATE, noise, samples_of, silence, tone, write_audio

CLEAN = np.concatenate([silence(0.5), tone(1)])


@pytest.fixture
def noisy(tmp_path):
    return write_audio(tmp_path / "in.wav", CLEAN + noise(1.5))


@pytest.mark.parametrize("name", ["out.wav", "out.FLAC", "out.mp3", "out.ogg"])
def test_noise_goes_and_the_signal_stays(cli, noisy, name):
    assert cli("denoise", noisy, noisy.with_name(name)).returncode == 0
    assert soundfile.info(noisy.with_name(name)).samplerate == RATE
    assert np.std(samples_of(noisy.with_name(name)) - CLEAN) < 0.4 * np.std(noise(1.5))


def test_it_works_in_a_pipeline(cli, noisy):
    piped = subprocess.run([*EARWITNESS, "denoise", "-", "-"], input=noisy.read_bytes(), capture_output=True)
    cli("denoise", noisy, noisy.with_name("out.wav"))
    assert piped.stdout == noisy.with_name("out.wav").read_bytes()


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_overwritten(cli, noisy, link):
    before, output = noisy.read_bytes(), noisy.with_name("link.wav") if link else noisy
    if link:
        link(noisy, output)
    result = cli("denoise", noisy, output)
    assert (result.returncode, noisy.read_bytes()) == (2, before)
    assert "this is the input" in result.stderr


@pytest.mark.parametrize(
    ("name", "cause"), [("a.txt", "can't write .txt"), ("no/a.wav", "No such"), ("", "directory")]
)
def test_a_bad_output_is_named(cli, noisy, name, cause):
    result = cli("denoise", noisy, noisy.parent / name)
    assert result.returncode == 2
    assert cause in result.stderr
    assert list(noisy.parent.iterdir()) == [noisy]


def test_a_write_that_fails_halfway_leaves_the_old_output(noisy):
    output = noisy.with_name("out.wav")
    output.write_bytes(b"old")
    limited = ["sh", "-c", 'ulimit -f 16; exec "$@"', "sh", *EARWITNESS, "denoise", noisy, output]
    result = subprocess.run(
        limited, capture_output=True, text=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert output.read_bytes() == b"old"
    assert sorted(noisy.parent.iterdir()) == [noisy, output]


def test_an_old_output_keeps_its_link_and_its_privacy(cli, noisy):
    private, link = noisy.with_name("private.wav"), noisy.with_name("link.wav")
    private.touch(mode=0o600)
    link.symlink_to(private)
    cli("denoise", noisy, link)
    assert (link.is_symlink(), private.stat().st_mode & 0o777, len(samples_of(private))) == (
        True,
        0o600,
        len(CLEAN),
    )
