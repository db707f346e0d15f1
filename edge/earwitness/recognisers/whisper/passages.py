"""Which samples Whisper hears, and in what parts."""

import itertools

import numpy as np

from earwitness.arrays import Floats
from earwitness.recognisers.whisper.features import MOST_SAMPLES
from earwitness.recognisers.whisper.shapes import STEP_SAMPLES

_SILENT_DB = 36  # below the level that the loudest steps reach
_LOUDEST_STEPS = 10  # more than a click or a clap lasts
_MARGIN_STEPS = 8
_PAUSE_STEPS = 12  # the length of the quiet stretch in which a long clip is cut


def passages(samples: Floats) -> list[slice]:
    """The clip without the silence at its ends, cut in pauses if it is longer than Whisper can hear."""
    steps = len(samples) // STEP_SAMPLES
    if not steps:
        return [slice(0, len(samples))]
    power = samples[: steps * STEP_SAMPLES].reshape(steps, STEP_SAMPLES).var(axis=1)
    audible = np.flatnonzero(power >= np.sort(power)[-_LOUDEST_STEPS:][0] * 10 ** (-_SILENT_DB / 10))
    cuts, end = (
        [max(int(audible[0]) - _MARGIN_STEPS, 0)],
        min(int(audible[-1]) + 1 + _MARGIN_STEPS, steps + 1),
    )
    most = MOST_SAMPLES // STEP_SAMPLES
    while end - cuts[-1] > most:
        first, last = cuts[-1] + most // 2, min(cuts[-1] + most, end - most // 4)
        quietest = np.convolve(power[first:last], np.ones(_PAUSE_STEPS), "valid").argmin()
        cuts.append(first + int(quietest) + _PAUSE_STEPS // 2)
    return [
        slice(start * STEP_SAMPLES, stop * STEP_SAMPLES) for start, stop in itertools.pairwise([*cuts, end])
    ]
