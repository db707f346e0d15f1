"""Counts with their uncertainty, and the tables that they are published in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from tabulate import tabulate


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
        from scipy.stats import binomtest

        low, high = binomtest(self.hits, self.total).proportion_ci(method="wilson") if self.total else (0, 1)
        return float(low), float(high)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.hits + other.hits, self.total + other.total)

    def __str__(self) -> str:
        if not self.total:
            return "0/0"
        low, high = self.interval
        return f"{self.hits}/{self.total} = {self.share:.1%} ({100 * low:.1f} to {100 * high:.1f})"


@dataclass(frozen=True)
class Table:
    """What a study yields. It prints as Markdown, and a cell is anything that prints."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""  # a paragraph under it

    def __str__(self) -> str:
        cells = [[" ".join(str(cell).split()).replace("|", "\\|") for cell in row] for row in self.rows]
        table = tabulate(cells, self.header, "github", disable_numparse=True)
        return f"## {self.title}\n\n{table}\n\n{self.note}".strip()

    def html(self) -> str:
        """The same, without the note."""
        table = tabulate([map(str, row) for row in self.rows], self.header, "html", disable_numparse=True)
        return f"<h2>{escape(self.title)}</h2>{table}"
