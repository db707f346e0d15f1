"""Which samples Whisper hears, and in what parts."""

import numpy as np

from earwitness.arrays import Floats
from earwitness.recognisers.whisper.features import MOST_SAMPLES
from earwitness.recognisers.whisper.shapes import STEP_SAMPLES

_SILENT_DB = 36  # below the level that the loudest steps reach
_LOUDEST_STEPS = 10  # more than a click or a clap lasts
_MARGIN_STEPS = 8
_PAUSE_STEPS = 12  # the length of the quiet stretch in which a long clip is cut


def passages(samples: Floats) -> list[slice]:
    """The clip, cut in pauses if it is too long for Whisper, each part without silence at its ends."""
    steps = len(samples) // STEP_SAMPLES
    if not steps:
        return [slice(0, len(samples))]
    power = samples[: steps * STEP_SAMPLES].reshape(steps, STEP_SAMPLES).var(axis=1)
    audible = np.flatnonzero(power >= np.sort(power)[-_LOUDEST_STEPS:][0] * 10 ** (-_SILENT_DB / 10))
    most, parts, stop = MOST_SAMPLES // STEP_SAMPLES, [], 0
    while len(audible):
        start, stop = max(int(audible[0]) - _MARGIN_STEPS, stop), int(audible[-1]) + 1 + _MARGIN_STEPS
        if stop - start > most:
            cut = _quietest(power, start + most // 2, min(start + most, stop - most // 4))
            stop = min(cut, int(audible[audible < cut][-1]) + 1 + _MARGIN_STEPS)
        parts.append(slice(start * STEP_SAMPLES, stop * STEP_SAMPLES))
        audible = audible[audible >= stop]
    return parts


def _quietest(power: Floats, first: int, last: int) -> int:
    """The middle of the quietest stretch between two steps."""
    return (
        first
        + int(np.convolve(power[first:last], np.ones(_PAUSE_STEPS), "valid").argmin())
        + _PAUSE_STEPS // 2
    )
