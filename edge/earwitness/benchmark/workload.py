"""The audio that is measured: the example commands, spoken one after another in a quiet room."""

from collections.abc import Iterable

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.resample import resample
from earwitness.audio.samples import RATE
from earwitness.shipped import examples

BLOCK_S = 0.1  # as a microphone delivers them

_ROOM_DB = -65
_LONG_COMMAND_S = 3
_PAUSE_S = 1.5  # long enough to end an utterance that could go on
_LAST_SOUND = 0.02  # of the peak


def commands() -> list[Floats]:
    """The genuine examples."""
    return [read_audio(example.path) for example in examples() if example.kind == "genuine"]


def quiet_room(seconds: float) -> Floats:
    """Faint noise. Digital silence would be easier than any real room."""
    noise = np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)
    return noise * np.float32(10 ** (_ROOM_DB / 20))


def spoken_in_turn(clips: Iterable[Floats]) -> Floats:
    """One stream with a pause before and after each clip."""
    pause = np.zeros(round(_PAUSE_S * RATE), np.float32)
    stream = np.concatenate([pause, *(part for clip in clips for part in (clip, pause))])
    stream += quiet_room(len(stream) / RATE)
    return stream


def last_sounds_s(clips: Iterable[Floats]) -> list[float]:
    """When each clip's sound ends in `spoken_in_turn(clips)`."""
    start_s, ends_s = _PAUSE_S, []
    for clip in clips:
        ends_s.append(start_s + np.flatnonzero(np.abs(clip) > _LAST_SOUND * np.abs(clip).max())[-1] / RATE)
        start_s += len(clip) / RATE + _PAUSE_S
    return ends_s


def in_blocks(stream: Floats) -> list[Floats]:
    """A stream cut as a microphone would deliver it."""
    size = round(BLOCK_S * RATE)
    return [stream[start : start + size] for start in range(0, len(stream), size)]


def long_command() -> Floats:
    """What latency is measured on: the longest example, slowed to three seconds."""
    clip = max(commands(), key=len)
    return resample(clip, len(clip) / _LONG_COMMAND_S)


def long_command_repeated(times: int) -> list[Floats]:
    return in_blocks(spoken_in_turn([long_command()] * times))


def seconds_of(clips: Iterable[Floats]) -> float:
    return sum(map(len, clips)) / RATE
