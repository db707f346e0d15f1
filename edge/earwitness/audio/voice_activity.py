"""The level of speech in each frame: what rises above the noise floor and is a voice to webrtcvad.

webrtcvad alone calls any loud noise speech, for ever. The floor alone would call every thump speech.
"""

import math
from typing import NamedTuple

import numpy as np
import webrtcvad

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE

FRAME_MS = 30
FRAME_SAMPLES = RATE * FRAME_MS // 1000
SILENT = -math.inf
SETTLING_FRAMES = 40  # the floor is the quietest moment among this many

_BAND_EDGES = np.array([130, 400, 700, 1100, 1600, 2300, 3200, 4500, 7000]) * FRAME_SAMPLES // RATE
_WINDOW = np.hanning(FRAME_SAMPLES).astype(np.float32)
_WINDOW /= np.sqrt(np.square(_WINDOW).sum() * FRAME_SAMPLES / 2)  # so that the bands sum to the mean square
_MOMENT_FRAMES = 4
_LOWEST_FLOOR = np.float32(10 ** (-85 / 10))  # so that the last bit flickering in digital silence is no sound
_RISE = 10 ** (6 / 10)  # over the floor, averaged over the bands; steady noise stays near 2 dB
_VAD_MODE = 1
_VAD_LEVEL = 10 ** (-30 / 10)
SUSTAIN_FRAMES = 3  # a level counts once it has lasted this long, so that a click or a tick doesn't
_WEIGHTS = np.array([0.25, 1, 1, 1, 1, 1, 1, 0.5], np.float32)  # music and rooms are loudest at the bottom
_OVER_PITCH = 10 ** (15 / 10)  # a voice is seldom louder than this over its lowest band; a chime is


class Frame(NamedTuple):
    """Levels in dB relative to full scale."""

    speech_db: float  # SILENT unless this frame and those just before it are speech
    voice_db: float  # the same, but no more than its pitch can account for
    floor_db: float


def _band_power(frames: Floats) -> Floats:
    """[frames, FRAME_SAMPLES] to [frames, bands]."""
    spectra = np.fft.rfft(frames * _WINDOW)
    power: Floats = np.add.reduceat(np.square(np.abs(spectra)), _BAND_EDGES, axis=1)[:, :-1]
    return power


def _over_windows(operation: np.ufunc, rows: Floats, length: int) -> Floats:
    """Reduce each run of `length` rows."""
    # As sliding_window_view, whose checks would cost more than all the rest of an idle block.
    shape = (length, len(rows) - length + 1, rows.shape[1])
    runs = np.ndarray(shape, rows.dtype, rows, strides=(rows.strides[0], *rows.strides))
    reduced: Floats = operation.reduce(runs)
    return reduced


class VoiceActivity:
    """Measures the frames of one stream, in order."""

    def __init__(self) -> None:
        self._vad = webrtcvad.Vad(_VAD_MODE)
        self._recent: Floats | None = None  # band power of the last SETTLING_FRAMES frames
        self._last = [(SILENT, SILENT)] * (SUSTAIN_FRAMES - 1)

    def measure(self, frames: Floats) -> list[Frame]:
        """Of [frames, FRAME_SAMPLES], at least one. The first call should bring SETTLING_FRAMES."""
        power = _band_power(frames)
        floors = self._floors(power)
        levels = [(SILENT, SILENT)] * len(frames)
        risen = np.flatnonzero((power / floors).sum(axis=1) > _RISE * len(_WEIGHTS))
        if len(risen):
            # webrtcvad is deaf to quiet speech, so it is raised to an ordinary level.
            gains = np.sqrt(np.maximum(_VAD_LEVEL / power[risen].sum(axis=1, keepdims=True), 1))
            excess = np.maximum(power[risen] - floors[risen], _LOWEST_FLOOR)
            speech = (excess * _WEIGHTS).sum(axis=1)
            both = 10 * np.log10([speech, np.minimum(speech, _OVER_PITCH * excess[:, 0])])
            for at, pcm, level in zip(risen, to_int16(frames[risen] * gains), both.T.tolist(), strict=True):
                if self._vad.is_speech(pcm.tobytes(), RATE):
                    levels[at] = level
        levels = self._last + levels
        self._last = levels[1 - SUSTAIN_FRAMES :]
        floors_db = 10 * np.log10((floors * _WEIGHTS).sum(axis=1))
        return [
            Frame(min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), floor_db)
            for a, b, c, floor_db in zip(levels, levels[1:], levels[2:], floors_db.tolist(), strict=False)
        ]

    def _floors(self, power: Floats) -> Floats:
        if self._recent is None:
            # A stream that ends sooner may be one word and no room at all, so silence stands in for the room.
            missing = max(0, SETTLING_FRAMES - len(power))
            self._recent = np.pad(power[:SETTLING_FRAMES], ((0, missing), (0, 0)))
        known = np.concatenate([self._recent, power])
        self._recent = known[-SETTLING_FRAMES:]
        moments = _over_windows(np.add, known[1:], _MOMENT_FRAMES) / np.float32(_MOMENT_FRAMES)
        floors = _over_windows(np.minimum, moments, SETTLING_FRAMES - _MOMENT_FRAMES + 1)
        return np.maximum(floors, _LOWEST_FLOOR)
