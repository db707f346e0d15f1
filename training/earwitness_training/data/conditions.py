"""What happens to speech on its way to a device: rooms, noise, other voices, codecs and gain.

All audio here is 16 kHz mono float within ±1.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile
from scipy.signal import fftconvolve, lfilter

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.audio.resample import resample
from earwitness.audio.samples import FULL_SCALE, MAX_UTTERANCE_S, RATE
from earwitness.detection.paper.denoise import denoise

Random = np.random.Generator
Item = TypeVar("Item")

_CODECS = (("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS"), ("WAV", "ULAW"))


def pick(random: Random, items: Sequence[Item]) -> Item:
    """One of the items."""
    return items[int(random.integers(len(items)))]


def rms(samples: Floats) -> float:
    """Root mean square, kept above zero."""
    return float(np.sqrt(np.mean(np.square(samples)) + 1e-12))


def mix(speech: Floats, background: Floats, snr_db: float) -> Floats:
    """Add a background of the same length, that far below the speech."""
    return np.asarray(speech + background * (rms(speech) / rms(background) / 10 ** (snr_db / 20)), np.float32)


def coloured_noise(random: Random, length: int) -> Floats:
    """Steady noise, anywhere from white to brown."""
    spectrum = np.fft.rfft(random.standard_normal(length))
    hz = np.fft.rfftfreq(length, 1 / RATE)
    return np.fft.irfft(spectrum / (hz + 50) ** random.uniform(0, 1), length).astype(np.float32)


def music(random: Random, length: int) -> Floats:
    """Three synthetic instruments that wander over a pentatonic scale, and a drum."""
    beat = int(RATE * random.uniform(0.15, 0.4))
    seconds = np.arange(4 * beat, dtype=np.float32) / RATE
    key_hz = 65 * 2 ** random.uniform(0, 1)
    piece = np.zeros(length + len(seconds), np.float32)
    for octave, beats in enumerate((4, 2, 1)):
        harmonics = np.arange(1, 9, dtype=np.float32)
        timbre = harmonics ** -random.uniform(0.5, 2) * random.uniform(0.3, 1, len(harmonics))
        note = seconds[: beats * beat]
        envelope = np.minimum(note * 100, 1) * np.exp(-note * random.uniform(0.5, 8))
        for start in range(0, length, len(note)):
            hz = float(key_hz * 2 ** (octave + random.choice([0, 2, 4, 7, 9, 12]) / 12))
            piece[start : start + len(note)] += (
                timbre @ np.sin(2 * np.pi * hz * np.outer(harmonics, note)) * envelope
            )
    drum = coloured_noise(random, beat) * np.exp(-seconds[:beat] * 40)
    return mix(piece[:length], np.resize(drum, length), random.uniform(5, 25))


def hum(random: Random, length: int) -> Floats:
    """Mains hum with a few harmonics, or the rumble of a machine."""
    harmonics = np.arange(1, 6)
    hz = pick(random, (50, 60, random.uniform(15, 120)))
    waves = np.sin(2 * np.pi * (hz * np.outer(np.arange(length) / RATE, harmonics) + random.random(5)))
    return np.asarray(waves @ harmonics ** -random.uniform(1.5, 6), np.float32)


def chime(random: Random) -> Floats:
    """One to three notes, as a device plays when it starts to listen."""
    notes = []
    for hz in 300 * 2 ** random.uniform(0, 3, random.integers(1, 4)):
        seconds = np.arange(int(RATE * random.uniform(0.08, 0.25))) / RATE
        envelope = np.minimum(np.minimum(seconds, seconds[::-1]) * 200, 1) * np.exp(
            -seconds * random.uniform(0, 15)
        )
        notes.append(
            envelope
            * (np.sin(2 * np.pi * hz * seconds) + random.uniform(0, 0.3) * np.sin(4 * np.pi * hz * seconds))
        )
    return np.asarray(np.concatenate(notes) / 2, np.float32)


def simulated_room(random: Random) -> Floats:
    """An impulse response: the direct sound, then decaying noise, from a booth's to a stairway's."""
    seconds = np.arange(3 * RATE // 4) / RATE
    noise = lfilter([1], [1, -random.uniform(0, 0.5)], random.standard_normal(len(seconds)))  # dulled
    tail = noise * 1e-3 ** (seconds / random.uniform(0.15, 1.0))
    tail *= 10 ** (random.uniform(-12, 7) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return np.asarray(tail, np.float32)


def through_codec(random: Random, speech: Floats, starved: bool = False) -> Floats:
    """A round trip through a lossy format or a telephone's sample rate, or through MP3 at 8 to 32 kbit/s."""
    container, subtype = _CODECS[0] if starved else pick(random, _CODECS)
    quality = {"bitrate_mode": "CONSTANT", "compression_level": random.uniform(0.82, 0.99)} if starved else {}
    rate = 8000 if subtype == "ULAW" else RATE
    file = io.BytesIO()
    narrowed = resample(speech, RATE * RATE // rate)  # twice the rate in, half the samples out
    soundfile.write(file, np.clip(narrowed, -1, 1), rate, subtype, format=container, **quality)
    file.seek(0)
    return resample(soundfile.read(file, dtype="float32")[0], rate)


@lru_cache(maxsize=512)
def _recording(path: Path) -> Floats:
    """The start of a file's first channel. Unlike an utterance, it may be of any length."""
    with soundfile.SoundFile(path) as file:
        samples = file.read(file.samplerate * MAX_UTTERANCE_S, "float32", always_2d=True)[:, 0]
        return resample(np.ascontiguousarray(samples), file.samplerate)


def excerpt(random: Random, paths: Sequence[Path], length: int) -> Floats:
    """A stretch of one of the recordings, which starts again if it is too short."""
    recording = _recording(pick(random, paths))
    return np.take(recording, np.arange(length) + random.integers(len(recording)), mode="wrap")


@dataclass(frozen=True)
class Acoustics:
    """Recordings to degrade speech with. Noise, rooms and music are simulated where there are none."""

    noises: Sequence[Path] = ()
    rooms: Sequence[Path] = ()  # impulse responses
    talk: Sequence[Path] = ()
    pieces: Sequence[Path] = ()  # of music

    def noise(self, random: Random, length: int) -> Floats:
        """A stretch of background noise."""
        if self.noises and random.random() < 0.8:
            return excerpt(random, self.noises, length)
        return coloured_noise(random, length)

    def music(self, random: Random, length: int) -> Floats:
        """A stretch of music."""
        return excerpt(random, self.pieces, length) if self.pieces else music(random, length)

    def babble(self, random: Random, length: int) -> Floats:
        """One to four other people talking."""
        if not self.talk:
            return self.noise(random, length)
        voices = [excerpt(random, self.talk, length) for _ in range(random.integers(1, 5))]
        return np.asarray(sum(voice / rms(voice) for voice in voices), np.float32)

    def reverberate(self, random: Random, speech: Floats) -> Floats:
        """The speech as heard across a room."""
        room = _recording(pick(random, self.rooms)) if self.rooms else simulated_room(random)
        direct = int(np.abs(room).argmax())
        return np.asarray(
            fftconvolve(speech, room[: direct + RATE])[direct : direct + len(speech) + RATE // 10]
        )

    def degrade(self, random: Random, speech: Floats, condition: str) -> Floats:
        """Speech under one of `CONDITIONS`. All but "clean" also get a level from -40 to -10 dBFS."""
        if condition == "clean":
            return speech
        heard = CONDITIONS[condition](self, random, speech)
        level = 10 ** (random.uniform(-40, -10) / 20) / rms(heard)
        return np.asarray(to_int16(heard * level) / np.float32(FULL_SCALE), np.float32)


Condition = Callable[[Acoustics, Random, Floats], Floats]
Background = Callable[[Acoustics, Random, int], Floats]


def _under(background: Background, low_db: float, high_db: float) -> Condition:
    return lambda acoustics, random, speech: mix(
        speech, background(acoustics, random, len(speech)), random.uniform(low_db, high_db)
    )


def _amid(background: Background, low_db: float, high_db: float, most_s: int) -> Condition:
    """The background also goes on for up to that long before and after the speech."""

    def condition(acoustics: Acoustics, random: Random, speech: Floats) -> Floats:
        spaced = np.pad(speech, random.integers(most_s * RATE, size=2))
        snr_db = random.uniform(low_db, high_db) - 10 * np.log10(len(spaced) / len(speech))
        return mix(spaced, background(acoustics, random, len(spaced)), snr_db)

    return condition


def _after_a_chime(acoustics: Acoustics, random: Random, speech: Floats) -> Floats:
    notes = chime(random) * np.abs(speech).max() * 10 ** (random.uniform(-12, 6) / 20)
    return np.concatenate([notes, np.zeros(random.integers(RATE // 4)), speech], dtype=np.float32)


def _instead(acoustics: Acoustics, random: Random, speech: Floats) -> Floats:
    """A crowd, noise or music, for up to twice as long as the speech, and nothing of the speech."""
    length = round(len(speech) * random.uniform(1, 2))
    if random.random() < 0.4:
        return backdrop(random, acoustics, length)
    crowd = acoustics.reverberate(random, acoustics.babble(random, length) + acoustics.babble(random, length))
    return mix(crowd[:length], acoustics.noise(random, length), random.uniform(-10, 20))


NO_SPEECH = "no speech"
CONDITIONS: dict[str, Condition] = {
    NO_SPEECH: _instead,
    "din": _amid(Acoustics.noise, -2, 8, 2),
    "television": _amid(Acoustics.babble, 15, 30, 1),
    "hum": _under(lambda acoustics, random, length: hum(random, length), -12, 15),
    "chime": _after_a_chime,
    "suppressed": lambda acoustics, random, speech: denoise(
        _under(Acoustics.noise, 10, 30)(acoustics, random, speech)
    ),
    "clean": lambda acoustics, random, speech: speech,
    "gain": lambda acoustics, random, speech: speech,
    "noise": _under(Acoustics.noise, 10, 20),
    "room": Acoustics.reverberate,
    "codec": lambda acoustics, random, speech: through_codec(random, speech),
    "starved codec": lambda acoustics, random, speech: through_codec(random, speech, starved=True),
    "music": _under(Acoustics.music, 10, 20),
    "talk": _under(Acoustics.babble, 12, 22),
    "loud noise": _under(Acoustics.noise, 3, 10),
    "noisy room": lambda acoustics, random, speech: _under(Acoustics.noise, 12, 30)(
        acoustics, random, acoustics.reverberate(random, speech)
    ),
}


def backdrop(random: Random, acoustics: Acoustics, length: int) -> Floats:
    """Music, noise or both, with nobody speaking."""
    sound = mix(music(random, length), acoustics.noise(random, length), random.choice([-30, 5, 30, 30]))
    return np.asarray(sound / np.abs(sound).max() * random.uniform(0.05, 0.9), np.float32)
