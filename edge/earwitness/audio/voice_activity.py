"""Which frames hold speech: those that rise above the noise floor and that webrtcvad takes for a voice.

webrtcvad alone calls any loud noise speech, for ever. The floor alone would call every thump speech.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np
import webrtcvad

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE

FRAME_MS = 30
FRAME_SAMPLES = RATE * FRAME_MS // 1000
SETTLING_FRAMES = 40  # the floor is the quietest moment among this many

_BAND_EDGES = np.array([130, 400, 700, 1100, 1600, 2300, 3200, 4500, 7000]) * FRAME_SAMPLES // RATE
_WINDOW = np.hanning(FRAME_SAMPLES).astype(np.float32)
_WINDOW /= np.sqrt(np.square(_WINDOW).sum() * FRAME_SAMPLES / 2)  # so that the bands sum to the mean square
_MOMENT_FRAMES = 4
_LOWEST_FLOOR = np.float32(10 ** (-85 / 10))  # so that the last bit flickering in digital silence is no sound
_RISE = 10 ** (6 / 10)  # over the floor, averaged over the bands; steady noise stays near 2 dB
_HEARD_FRAMES = 1000
_DIN_QUANTILE = 0.98
_LULL_FRAMES = 22
_VAD_MODE = 1
_VAD_LEVEL = 10 ** (-30 / 10)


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


def _rise(power: Floats, floor: Floats) -> Floats:
    """How many times louder [..., bands] is than the floor, on average over the bands."""
    rise: Floats = (power / floor).sum(axis=-1) / power.shape[-1]
    return rise


class VoiceActivity:
    """Classifies the frames of one stream, in order."""

    def __init__(self) -> None:
        self._vad = webrtcvad.Vad(_VAD_MODE)
        self._recent: Floats | None = None  # band power of the last SETTLING_FRAMES frames
        self._floor = np.zeros(len(_BAND_EDGES) - 1, np.float32)
        self._heard: deque[Floats] = deque(maxlen=_HEARD_FRAMES)  # band power of the utterance's speech
        self._din: Floats | None = None
        self._lull = 0  # frames since the last one that rose above the floor

    def classify(self, frames: Floats) -> Iterator[bool]:
        """Whether each of [frames, FRAME_SAMPLES] is speech. The first call should bring SETTLING_FRAMES."""
        if not len(frames):
            return
        power = _band_power(frames)
        if self._recent is None:
            # A stream that ends sooner may be one word and no room at all, so silence stands in for the room.
            self._recent = np.pad(
                power[:SETTLING_FRAMES], ((0, max(0, SETTLING_FRAMES - len(power))), (0, 0))
            )
        known = np.concatenate([self._recent, power])
        self._recent = known[-SETTLING_FRAMES:]
        moments = _over_windows(np.add, known[1:], _MOMENT_FRAMES) / np.float32(_MOMENT_FRAMES)
        floors = _over_windows(np.minimum, moments, SETTLING_FRAMES - _MOMENT_FRAMES + 1)
        floors = np.maximum(floors, _LOWEST_FLOOR)
        for index, rise in enumerate(_rise(power, floors).tolist()):
            self._floor = floors[index]
            self._lull = 0 if rise > _RISE else self._lull + 1
            if self._lull > _LULL_FRAMES:
                self._din = None
            speech = (
                not self._lull
                and (self._din is None or bool(_rise(power[index], self._din) > _RISE))
                and self._is_voice(frames[index], power[index].sum())
            )
            if speech:
                self._heard.append(moments[index - len(frames)].copy())
            yield speech

    def _is_voice(self, frame: Floats, power: float) -> bool:
        # webrtcvad is deaf to quiet speech, so it is raised to an ordinary level.
        gain = max(1.0, (_VAD_LEVEL / power) ** 0.5)
        return bool(self._vad.is_speech(to_int16(frame * np.float32(gain)).tobytes(), RATE))

    def begin_utterance(self) -> None:
        """Forget how loud earlier sounds were."""
        self._heard.clear()

    def was_steady_noise(self) -> bool:
        """Whether the floor has caught up with all that was heard since then, as when a fan starts."""
        return bool(self._heard and _rise(np.max(self._heard, axis=0), self._floor) < _RISE)

    def ignore_din(self) -> None:
        """What was heard since then never pauses, like a radio. Until it does, speech must top it."""
        if self._heard:
            # np.quantile would import another 2 MB in mid-run.
            self._din = np.sort(self._heard, axis=0)[int(_DIN_QUANTILE * len(self._heard))] + _LOWEST_FLOOR
        self._heard.clear()
