"""The one rule by which every threshold is chosen, in training and by `earwitness calibrate`."""

import math

import numpy as np
from numpy.typing import ArrayLike


def threshold_at(genuine_scores: ArrayLike, false_rejections: float) -> float:
    """The lowest threshold that at most that share of the scores lie above."""
    scores = np.sort(np.asarray(genuine_scores, np.float64), axis=None)
    allowed = math.floor(round(false_rejections * len(scores), 9))
    return float(scores[max(0, len(scores) - 1 - allowed)])
