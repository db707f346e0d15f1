"""The sounds of a home, and streams that are made of them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import fftconvolve

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness_training.data.conditions import Random, pick, rms, simulated_room
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.commands.coffee import labelled_orders
from earwitness_training.evaluation.listen.scenes import at_level, trimmed, white_noise

SPEECH_DB = -26.0
_HISS_DB = -74.0
_GAINS_DB = (-14, 6)
_LEAD_S, _TRAIL_S = (3, 9), 2.0
_ROOM_SAMPLES = 12_000


@functools.lru_cache(maxsize=512)
def recording(path: Path) -> Floats:
    """A file of any length."""
    return read_audio(path, any_length=True)


def speech(path: Path) -> Floats:
    """A clip at the talker's level, from its first sound to its last."""
    return trimmed(at_level(recording(path), SPEECH_DB))


def pause(seconds: float) -> Floats:
    return np.zeros(round(seconds * RATE), np.float32)


@dataclass(frozen=True)
class Setting:
    """What goes on behind the talker."""

    background: str | None = None
    down_db: float = 0  # RMS, below the talker's
    room: bool = False

    def __str__(self) -> str:
        behind = f"{self.background}, {self.down_db:g} dB down" if self.background else "Quiet"
        return behind + (", in a room" if self.room else "")


@dataclass(frozen=True)
class Scene:
    """A stream, and where in it the last of its sounds is."""

    stream: Floats
    start: int
    stop: int

    def cut_by_hand(self) -> Floats:
        """That sound, with a fifth of a second on each side."""
        return self.stream[self.start - RATE // 5 : self.stop + RATE // 5]


class Home:
    """Every second order, piece of music and clock. The cutter was tuned on the others."""

    def __init__(self, data: Data, orders: int, tuning: bool) -> None:
        half = slice(not tuning, None, 2)
        self.grammar, labelled = labelled_orders(data)
        self.orders: list[tuple[Floats, dict[str, Any]]] = [
            (speech(path), slots) for path, slots in labelled[half][:orders]
        ]
        self._rooms = [
            path for path in data.find("rooms/*") if "meeting" in path.name or "booth" in path.name
        ]
        self._backgrounds = {
            "Talk": data.talk()[half],
            "Music": data.audio("music")[half],
            "Café": data.need("noise/*coffee-shop*"),
            "Clock": data.need("noise/*clock*")[half],
        }

    def scene(self, random: Random, setting: Setting, sounds: Sequence[Floats]) -> Scene:
        """The sounds in turn, after some seconds of the background alone, and all at a random gain."""
        stream = np.concatenate([pause(random.uniform(*_LEAD_S)), *sounds, pause(_TRAIL_S)])
        stop = len(stream) - len(pause(_TRAIL_S))
        if setting.room:
            stream = self._in_a_room(random, stream)
        if setting.background:
            behind = self._background(random, setting.background, len(stream))
            behind = self._in_a_room(random, behind) if setting.room else behind
            stream += behind * (10 ** ((SPEECH_DB - setting.down_db) / 20) / rms(behind))
        stream += white_noise(len(stream), _HISS_DB, int(random.integers(2**31)))
        stream *= 10 ** (random.uniform(*_GAINS_DB) / 20)
        return Scene(stream.clip(-1, 1), stop - len(sounds[-1]), stop)

    def _background(self, random: Random, kind: str, length: int) -> Floats:
        paths = self._backgrounds[kind]
        pieces = [recording(pick(random, paths))]
        if kind == "Talk":
            pieces = []
            while sum(map(len, pieces)) < length:
                pieces.append(at_level(recording(pick(random, paths)), SPEECH_DB))
        whole = np.concatenate(pieces)
        return whole.take(np.arange(length) + random.integers(len(whole)), mode="wrap")

    def _in_a_room(self, random: Random, sound: Floats) -> Floats:
        response = recording(pick(random, self._rooms)) if self._rooms else simulated_room(random)
        response = response[max(0, int(np.abs(response).argmax()) - 16) :][:_ROOM_SAMPLES]
        heard = fftconvolve(sound, response)[: len(sound)]
        return np.asarray(heard * (rms(sound) / rms(heard)), np.float32)


def beep(random: Random) -> Floats:
    """One to three notes, plain or struck, of any pitch that a satellite might use."""
    notes, hz = int(random.integers(1, 4)), 400 * 2 ** random.uniform(0, 2.5)
    seconds = np.arange(round(RATE * random.uniform(0.15, 0.6) / notes**0.5)) / RATE
    partials = np.array(pick(random, [[1], [1, 1.5], [1, 2, 3], [1, 2.76]]))
    envelope = np.exp(-seconds * pick(random, [0, 5, 12]))
    phases = 2 * np.pi * hz * np.outer(partials, seconds)
    steps = random.choice([-5, 0, 4, 7], notes, replace=False)
    tune = [envelope * (np.sin(phases * 2 ** (step / 12)).T @ (1 / partials)) for step in steps]
    return np.concatenate(tune).astype(np.float32)
