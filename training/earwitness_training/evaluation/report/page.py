"""A report as JSON, and as one HTML page that needs no other file."""

import base64
import json
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

from earwitness.saving import save
from earwitness_training.evaluation.report.figures import FORMAT_VERSION
from earwitness_training.evaluation.report.plots import Example, plots
from earwitness_training.evaluation.tables import Count, Table

FILES = ("report.html", "report.json")

_INDICATORS = {"acc": "ACC", "auc": "AUC", "precision": "Precision", "recall": "Recall", "f1": "F1"}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ccc; padding: .2rem .8rem; text-align: left }
figure { display: inline-block; margin: .5rem 0 } img { max-width: 100% } figcaption { text-align: center }
.warning { background: #ffe9b3; padding: .6rem 1rem }
"""


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _count(tally: Mapping[str, int]) -> str:
    return str(Count(tally["rejected"], tally["of"]))


def tables(report: Mapping[str, Any]) -> Iterator[Table]:
    """The detectors' figures."""
    detectors = report["detectors"]
    first: Mapping[str, Any] = next(iter(detectors.values()), {})
    as_in_paper = {name: each["cw_against"].get("clean", {}) for name, each in detectors.items()}
    for title, figures in {
        "The paper's setting: cw against clean speech": as_in_paper,
        "All attacks against all genuine speech": {name: each["all"] for name, each in detectors.items()},
    }.items():
        rows = [[name, *map(_number, map(each.get, _INDICATORS))] for name, each in figures.items()]
        if any(each.get("auc") is not None for each in figures.values()):
            yield Table(title, ["Detector", *_INDICATORS.values()], rows)
    for title, column, key, cell in (
        ("AUC of cw against each condition", "Condition", "cw_against", lambda its: _number(its["auc"])),
        ("Attacks caught (95% interval)", "Family", "attacks", _count),
        ("Genuine speech rejected (95% interval)", "Condition", "genuine", _count),
    ):
        rows = [
            [name, *(cell(each[key][name]) for each in detectors.values())] for name in first.get(key, ())
        ]
        if any(value != "n/a" for row in rows for value in row[1:]):
            yield Table(title, [column, *detectors], rows)


def summary(report: Mapping[str, Any]) -> str:
    """What was judged, and what wasn't."""
    clips = report["clips"]
    return (
        f"Genuine clips: {clips['genuine']}. Attacks: {clips['attacks']}. {report['tested_on']} "
        f"Not counted: {clips['not_counted']} in which nothing was heard, or not the attack's target."
    )


def _flattened(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name} / ")
        else:
            yield f"{prefix}{name}".replace("_", " "), value


def _page(report: Mapping[str, Any], images: Mapping[str, bytes]) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>Earwitness report</title>'
    yield f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    yield "<h1>Earwitness report</h1>"
    if report["rehearsal"]:
        yield '<p class="warning">Rehearsal: too few clips and steps for these figures to mean anything.</p>'
    yield f"<p>{escape(summary(report))}</p>"
    yield from (table.html() for table in tables(report))
    yield "<h2>Plots</h2>"
    for caption, png in images.items():
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        yield f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    for name, figures in report["stages"].items():
        yield Table(f"Stage: {name}", ["Figure", "Value"], list(_flattened(figures))).html()
    yield "</html>"


def write_report(folder: Path, report: Mapping[str, Any], example: Example | None) -> None:
    """Write `FILES`. `report` is `detection_figures` with `rehearsal`, `tested_on` and `stages` added."""
    page, data = (folder / name for name in FILES)
    save(page, "\n".join(_page(report, plots(report["measurements"], example))).encode())
    save(data, json.dumps({"format_version": FORMAT_VERSION, **report}, indent=1, allow_nan=False).encode())
