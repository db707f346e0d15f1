"""Counts with their uncertainty, and the tables that they are published in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Count:
    """How many trials out of how many. It prints as "3/200 = 1.5% (0.5 to 4.3)"."""

    hits: int
    total: int

    def __post_init__(self) -> None:
        if not 0 <= self.hits <= self.total:
            raise ValueError(f"{self.hits} out of {self.total} is not a count")

    @classmethod
    def of(cls, outcomes: Iterable[object]) -> "Count":
        """How many of the outcomes are true."""
        truths = [bool(outcome) for outcome in outcomes]
        return cls(sum(truths), len(truths))

    @property
    def share(self) -> float:
        """From 0 to 1, or NaN without trials."""
        return self.hits / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval of the share, which takes the trials to be independent."""
        if not self.total:
            return 0.0, 1.0
        centre = self.hits + _Z**2 / 2
        radius = _Z * math.sqrt(self.hits * (1 - self.share) + _Z**2 / 4)
        scale = self.total + _Z**2
        low, high = (centre - radius) / scale, (centre + radius) / scale
        return low if self.hits else 0.0, high if self.hits < self.total else 1.0

    def __add__(self, other: "Count") -> "Count":
        return Count(self.hits + other.hits, self.total + other.total)

    def __str__(self) -> str:
        if not self.total:
            return "0/0"
        low, high = self.interval
        return f"{self.hits}/{self.total} = {self.share:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def threshold_at(genuine_scores: ArrayLike, false_rejections: float) -> float:
    """The lowest threshold that at most that share of the scores lie above."""
    scores = np.sort(np.asarray(genuine_scores, np.float64))
    allowed = math.floor(round(false_rejections * len(scores), 9))
    return float(scores[max(0, len(scores) - 1 - allowed)])


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table of anything that prints, with no final newline."""
    lines = []
    for row in (header, *rows):
        if len(row) != len(header):
            raise ValueError(f"{len(row)} cells under {len(header)} headings: {row}")
        cells = (" ".join(str(cell).split()).replace("|", "\\|") for cell in row)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
