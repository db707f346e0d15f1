"""A report as JSON, and as one HTML page that needs no other file."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from earwitness.saving import save
from earwitness_training.evaluation.report.figures import FORMAT_VERSION
from earwitness_training.evaluation.report.plots import Example, plots
from earwitness_training.evaluation.tables import Count

FILES = ("report.html", "report.json")

Table = tuple[list[str], list[list[object]]]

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


def tables(report: Mapping[str, Any]) -> dict[str, Table]:
    """The detectors' figures by heading, each as a header and rows."""
    detectors = report["detectors"]
    first: Mapping[str, Any] = next(iter(detectors.values()), {})

    def indicators(of: Mapping[str, Mapping[str, float]]) -> Table:
        rows = [[name, *(_number(each.get(key)) for key in _INDICATORS)] for name, each in of.items()]
        return ["Detector", *_INDICATORS.values()], [list(row) for row in rows]

    def rejections(title: str, key: str) -> Table:
        return [title, *detectors], [
            [
                group,
                *(Count(each[key][group]["rejected"], each[key][group]["of"]) for each in detectors.values()),
            ]
            for group in first.get(key, ())
        ]

    return {
        "The paper's setting: cw against clean speech": indicators(
            {name: each["cw_against"].get("clean", {}) for name, each in detectors.items()}
        ),
        "All attacks against all genuine speech": indicators(
            {name: each["all"] for name, each in detectors.items()}
        ),
        "AUC of cw against each condition": (
            ["Condition", *detectors],
            [
                [condition, *(_number(each["cw_against"][condition]["auc"]) for each in detectors.values())]
                for condition in first.get("cw_against", ())
            ],
        ),
        "Attacks caught (95% interval)": rejections("Family", "attacks"),
        "Genuine speech rejected (95% interval)": rejections("Condition", "genuine"),
    }


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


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
    clips = report["clips"]
    yield (
        f"<p>{clips['genuine']} genuine clips and {clips['attacks']} attacks. {escape(report['tested_on'])} "
        f"Not counted: {clips['not_counted']} in which nothing was heard, or not the attack's target.</p>"
    )
    for heading, (header, rows) in tables(report).items():
        yield f"<h2>{escape(heading)}</h2>{_table(header, rows)}"
    yield "<h2>Plots</h2>"
    for caption, png in images.items():
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        yield f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    for name, figures in report["stages"].items():
        yield f"<h2>Stage: {escape(name)}</h2>{_table(['Figure', 'Value'], _flattened(figures))}"
    yield "</html>"


def write_report(folder: Path, report: Mapping[str, Any], example: Example | None) -> None:
    """Write `FILES`. `report` is `detection_figures` with `rehearsal`, `tested_on` and `stages` added."""
    page, data = (folder / name for name in FILES)
    save(page, "\n".join(_page(report, plots(report["measurements"], example))).encode())
    save(data, json.dumps({"format_version": FORMAT_VERSION, **report}, indent=1, allow_nan=False).encode())
