"""Telling the silence after speech, which the network needs to run over only if more speech follows."""

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats

_QUIET = 10 ** (-30 / 10)  # of the loudest frame so far
_STEADY = 10 ** (6 / 10)  # times the median frame; speech never is, however faint it is after a bang
_SURE_BLANK = np.array([-30] * ctc.BLANK + [0], np.float32)


def is_silence(levels: Floats, loudest: float) -> bool:
    """Whether some frames, given as their total energies, are faint and steady."""
    levels = np.sort(levels)
    return not len(levels) or bool(
        levels[-1] < _QUIET * loudest and levels[-1] <= _STEADY * levels[len(levels) // 2]
    )


def blanks(steps: int) -> Floats:
    """The log probabilities [steps, CLASSES] that stand for it."""
    return np.tile(_SURE_BLANK, (steps, 1))
