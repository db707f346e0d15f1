"""Muting chimes and beeps, such as the one with which a satellite says that it is listening.

A chime starts abruptly, and is a few spectral lines that stay where they are. A held vowel comes close, but
its lines waver, and it has its pitch below them.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE

_FRAME = 480  # samples; sound is muted in whole frames
_AHEAD = 8  # frames that decide whether a sound is a chime
_JUST_BEHIND = 4  # frames that it must stand out from, but for the last, which may hold its very beginning
_BEHIND = 12  # the same, for a sound that might be a syllable
_ONSET = 10.0  # how many times more power than came before
_TINY = 1e-20

_RUMBLE_HZ, _HUM_HZ, _PITCH_HZ = 70, 220, 340
_HISS_HZ = 2500  # higher up, even noise drifts little for its frequency
_WIDEST_HZ, _MOST_HUM = 350.0, 0.1
_STILL = 0.001  # a drift that no voice is as steady as
_NEARLY_STILL, _NO_PITCH = 0.005, 10 ** (-24 / 10)  # struck notes and rooms blur a chime's lines
_DRIFT_WINDOW, _DRIFT_HOP = np.hanning(1024).astype(np.float32), 256

_FRAME_WINDOW = np.hanning(_FRAME).astype(np.float32)
# Flat but for its ends, as the loudest part of a chime is its beginning.
_ONSET_WINDOW = np.minimum(6 * np.hanning(_AHEAD * _FRAME), 1).astype(np.float32)
_LINE = 0.01  # of the strongest
_ON_LINES, _ON_LINES_FADING = 0.9, 0.5  # the share of a frame's power
_CUT_OFF = 4.0


def _shares(samples: Floats, window: Floats) -> Floats:
    """How the power of [..., samples] is spread over frequency, without rumble."""
    power = np.square(np.abs(np.fft.rfft((samples - samples.mean(axis=-1, keepdims=True)) * window)))
    power[..., : round(_RUMBLE_HZ * len(window) / RATE)] = 0
    return np.asarray((power + _TINY) / (power + _TINY).sum(axis=-1, keepdims=True))


def _drift(samples: Floats) -> float:
    """By what share of its frequency a typical strong line moves in 32 ms."""
    spectra = np.fft.rfft(sliding_window_view(samples, len(_DRIFT_WINDOW))[::_DRIFT_HOP] * _DRIFT_WINDOW)
    turns, amplitude = np.diff(np.angle(spectra), axis=0), np.abs(spectra[1:-2])
    hz = np.fft.rfftfreq(len(_DRIFT_WINDOW), 1 / RATE)
    amplitude[:, hz < _HUM_HZ] = 0
    step, line = np.nonzero(amplitude > amplitude.max(axis=1, keepdims=True) / 8)
    moved = np.abs((turns[step + 2, line] - turns[step, line] + np.pi) % (2 * np.pi) - np.pi)
    drifts = moved / (2 * np.pi) * RATE / _DRIFT_HOP / np.minimum(hz[line], _HISS_HZ)
    order = drifts.argsort()
    weight = amplitude[step, line][order].cumsum()
    return float(drifts[order[weight.searchsorted(weight[-1] / 2)]]) if len(order) else np.inf


def _lines(frames: Floats, alone: bool) -> Floats | None:
    """If a chime begins with [_AHEAD, _FRAME], 1 for each bin of a frame that it sounds in, and else 0."""
    shares, bin_hz = _shares(frames.ravel(), _ONSET_WINDOW), RATE / frames.size
    width_hz = bin_hz * np.exp(-shares @ np.log(shares + _TINY))
    if width_hz > _WIDEST_HZ or shares[: round(_HUM_HZ / bin_hz)].sum() > _MOST_HUM:
        return None
    pitchless = shares[: round(_PITCH_HZ / bin_hz)].sum() < _NO_PITCH
    if _drift(frames.ravel()) > (_NEARLY_STILL if alone and pitchless else _STILL):
        return None
    power = frames.var(axis=1) @ _shares(frames, _FRAME_WINDOW)
    return np.asarray(power > _LINE * power.max(), np.float32)


def _rings_on(frame: Floats, lines: Floats, before: float, power: float, after: float) -> bool:
    """Whether a frame is more of a chime, given its own power and its neighbours'."""
    if not power:
        return False
    share = _shares(frame, _FRAME_WINDOW) @ lines
    return bool(
        share > _ON_LINES or (power < before and (share > _ON_LINES_FADING or power > _CUT_OFF * after))
    )


class ChimeMuter:
    """Passes one utterance on, a quarter of a second late, with silence in place of each chime.

    The scale of the samples makes no difference, and neither does the size of the blocks.
    """

    def __init__(self) -> None:
        self._samples = np.zeros(_BEHIND * _FRAME, np.float32)  # from `_BEHIND` frames before the undecided
        self._muted = [False] * _BEHIND
        self._chime: Floats | None = None  # the lines of one that is sounding
        self._passed = _BEHIND * _FRAME

    def feed(self, samples: Floats) -> Floats:
        """Take more samples, and return those that are settled."""
        self._samples = np.concatenate([self._samples, samples], dtype=np.float32)
        muted, self._chime = self._decide(self._samples)
        settled = self._pass_on(muted, (len(muted) - 1) * _FRAME)
        done = (len(muted) - _BEHIND) * _FRAME
        self._samples, self._muted, self._passed = self._samples[done:], muted[-_BEHIND:], self._passed - done
        return settled

    def flush(self) -> Floats:
        """Return the rest, as if silence followed. Feeding can go on afterwards."""
        muted, _ = self._decide(np.pad(self._samples, (0, _AHEAD * _FRAME - 1)))
        return self._pass_on(muted, len(self._samples))

    def _pass_on(self, muted: list[bool], stop: int) -> Floats:
        start, self._passed = self._passed, max(self._passed, stop)
        samples = self._samples[start:stop]
        return samples * ~np.repeat(muted, _FRAME)[start:stop] if any(muted) else samples

    def _decide(self, samples: Floats) -> tuple[list[bool], Floats | None]:
        """Whether to mute each frame that has `_AHEAD` frames from it on, and the chime that then sounds."""
        muted, chime = self._muted.copy(), self._chime
        frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
        power = frames.var(axis=1).tolist()
        for at in range(_BEHIND, len(frames) - _AHEAD + 1):
            if chime is None or not _rings_on(frames[at], chime, *power[at - 1 : at + 2]):
                chime, edge = None, max(power[at : at + _AHEAD]) / _ONSET
                if power[at] > edge:
                    quiet = [muted[past] or power[past] < edge for past in range(at - _BEHIND, at - 1)]
                    if all(quiet[1 - _JUST_BEHIND :]):
                        chime = _lines(frames[at : at + _AHEAD], alone=all(quiet))
                muted[-1] |= chime is not None
            muted.append(chime is not None)
        return muted, chime
