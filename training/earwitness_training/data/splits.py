"""The one rule that keeps test speech from training: clips form groups, and a group is never divided."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

FOLDS = 5
CALIBRATION = -1  # the fold that no detector trains on, and that thresholds come from

_CALIBRATION_SHARE = 0.3


def stable_hash(text: str) -> int:
    """The same 32 bits in every process."""
    return zlib.crc32(text.encode(errors="surrogateescape"))


def group_of(speaker: str, text: str, name: str = "") -> str:
    """The speaker if known, or else the sentence, or else the clip alone."""
    return speaker or (f"sentence: {text}" if text else name)


def _draws(group: str) -> tuple[bool, int]:
    random = np.random.default_rng(stable_hash(group))
    return random.random() < _CALIBRATION_SHARE, int(random.integers(FOLDS))


def fold_of(group: str) -> int:
    """`CALIBRATION`, or a fold below `FOLDS`. It follows from the name alone, so new data moves no group."""
    calibrates, fold = _draws(group)
    return CALIBRATION if calibrates else fold


def folds(groups: Sequence[str]) -> Iterator[NDArray[np.bool_]]:
    """Which items to test in each round of cross-validation. Calibration groups are spread over them too."""
    dealt = np.array([_draws(group)[1] for group in groups])
    return (dealt == fold for fold in np.unique(dealt))
