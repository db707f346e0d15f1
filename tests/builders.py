"""Small test data, and the command line as a user runs it."""

import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earwitness import shipped

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
HOME_GRAMMAR = ROOT / "firmware_configs" / "commands" / "home.yaml"
RATE = 16_000
_scratch = tempfile.TemporaryDirectory()
# The default grammar with no command marked as risky, for tests in which "unlock the front door" must pass.
UNMARKED_GRAMMAR = Path(_scratch.name, "home.yaml")
UNMARKED_GRAMMAR.write_text(HOME_GRAMMAR.read_text().replace("{confirm: true}", "{confirm: false}"))
EARWITNESS = [sys.executable, "-m", "earwitness"]


def examples(kind):
    """(path, text) for each example of a kind: "genuine", or "attack" with its target as the text."""
    return [(EXAMPLES / each.path.name, each.text) for each in shipped.examples() if each.kind == kind]


def samples_of(path, dtype="float32"):
    """A file's samples, read without the code under test."""
    return soundfile.read(path, dtype=dtype)[0]


@functools.cache
def spoken(text, voice="rms"):
    """A sentence in one of Flite's voices, which say it the same way every time."""
    if not shutil.which("flite"):
        pytest.skip("needs flite")
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", file.name], check=True)
        return np.pad(samples_of(file.name), RATE // 4)


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def noise(seconds, level_db=-30, seed=0, rate=RATE):
    """White noise whose RMS is `level_db` relative to full scale."""
    draws = np.random.default_rng(seed).standard_normal(round(seconds * rate), np.float32)
    return draws * np.float32(10 ** (level_db / 20))


def tone(seconds, hz=440, amplitude=0.3, rate=RATE):
    return (amplitude * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def chime(kind="bell"):
    """A struck bell, or two plain notes."""
    if kind == "beep":
        return np.concatenate([tone(0.2, hz) + tone(0.2, 1.5 * hz, 0.1) for hz in (660, 880)])
    return (tone(0.5, 1050) + tone(0.5, 2900, 0.1)) * np.exp(np.linspace(0, -5, RATE // 2, dtype=np.float32))


def background(kind, seconds):
    """Sound that never pauses: "talk" that is no command, "notes" or "ticks"."""
    if kind == "talk":
        pieces = [samples_of(path)[::-1] for path, _ in examples("genuine")]
        pieces = [piece[slice(*np.flatnonzero(np.abs(piece) > 0.02)[[0, -1]])] for piece in pieces]
        pieces = [piece / piece.std() for piece in pieces]
    elif kind == "notes":
        fading = np.exp(np.linspace(0, -2, RATE // 2, dtype=np.float32))
        pieces = [sum(tone(0.5, n * hz, 1 / n) for n in range(1, 7)) * fading for hz in (196, 247, 294, 220)]
    else:
        pieces = [noise(0.12), silence(0.38)]
    return np.resize(np.concatenate(pieces), round(seconds * RATE))


def to_int16(samples):
    return np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16)


def write_audio(path, samples, rate=RATE, **options):
    """Save [samples] or [samples, channels] in the format that the suffix names, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def run_earwitness(*arguments, stdin=b"", **options):
    """Run the command in a process of its own. `stdin` is bytes; `stdout` and `stderr` come back as text."""
    command = [*EARWITNESS, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())
