"""Choosing a threshold from the owner's own recordings, and what it costs in attacks caught."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.detection.thresholds import threshold_at

MAX_THRESHOLD = 0.999
_RULE_OF_THREE = 3  # no rejection in 3/p utterances shows a rate under p, with 95% confidence


@dataclass(frozen=True)
class Choice:
    """A threshold, and the shares that it gives."""

    threshold: float
    rejected: float  # of the owner's utterances
    caught: dict[str, float]  # of each family of attack that the bundle was measured on


def choice_at(
    threshold: float, scores: Sequence[float], attack_quantiles: Mapping[str, list[float]]
) -> Choice:
    """`scores` are the owner's. Each family's quantiles run evenly from its least score to its greatest."""
    caught = {
        family: 1 - float(np.interp(threshold, quantiles, np.linspace(0, 1, len(quantiles))))
        for family, quantiles in attack_quantiles.items()
    }
    return Choice(threshold, float(np.mean(np.array(scores) > threshold)), caught)


def enough_to_lower(target: float) -> int:
    """How many utterances it takes to trust a threshold below the present one."""
    return math.ceil(_RULE_OF_THREE / target)


def propose(
    scores: Sequence[float], utterances: int, target: float, present: float, strict: float
) -> float | None:
    """The lowest safe threshold that rejects at most `target` of `scores`. None if that is no gate at all."""
    needed = threshold_at(scores, target)
    lowest = strict if utterances >= enough_to_lower(target) else present
    if needed <= lowest:
        return lowest
    rounded = math.ceil(needed * 1000) / 1000
    return rounded if rounded <= MAX_THRESHOLD else None
