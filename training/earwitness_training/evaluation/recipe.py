"""Whether another run of the recipe gives the same figures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from earwitness.bundle import Bundle
from earwitness_training import options
from earwitness_training.data.cases import load_cases, with_conditions
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.evaluation.commands import coffee
from earwitness_training.evaluation.report.figures import judge
from earwitness_training.evaluation.tables import Count, Table

_CONDITIONS = {"clean": "clean", "noise": "in noise", "room": "in rooms"}


def _figures(data: Data, bundle: Bundle) -> dict[str, Count]:
    cases = with_conditions([case for case in load_cases(data.folders) if case.fold == CALIBRATION])
    judged = judge(bundle, [case for case in cases if case.condition in _CONDITIONS])
    figures = {}
    for name in ("default", "paper"):
        figures[f"`{name}`: attacks caught"] = Count.of(
            row.rejected[name] for row in judged if row.case.family
        )
        for condition, words in _CONDITIONS.items():
            genuine = (row for row in judged if not row.case.family and row.case.condition == condition)
            figures[f"`{name}`: genuine speech rejected, {words}"] = Count.of(
                row.rejected[name] for row in genuine
            )
    orders = coffee.guarded_orders(data, bundle, 1)
    for title in coffee.CONDITIONS:
        figures |= {f"Orders. {title}: {words.lower()}": count for words, count in orders[title].items()}
    return figures


def _agree(one: Count, other: Count) -> str:
    within = all(
        low <= each.share <= high for each, (low, high) in ((one, other.interval), (other, one.interval))
    )
    return "Yes" if within else "No"


def run(
    data: Data, bundle: Bundle, *, other: Annotated[Path, "the bundle of another run", options.existing]
) -> Iterator[Table]:
    """Two bundles judge the same clips: those of the calibration speakers, whom no detector trains on, the
    attacks on them, and real coffee orders. Each run sets its thresholds on those speakers, so its rejections
    of them say less than the other rows do. Two figures agree if each lies within the other's interval.
    """
    ours, theirs = (_figures(data, each) for each in (bundle, Bundle(other)))
    rows = [[name, ours[name], theirs[name], _agree(ours[name], theirs[name])] for name in ours]
    yield Table("Side by side", ["Figure", "This bundle", "The other", "They agree"], rows)
