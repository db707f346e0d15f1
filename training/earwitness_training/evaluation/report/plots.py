"""The paper's figures, drawn from a report's measurements."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn import metrics

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE

Measurement = dict[str, Any]

_MEASURES = {"wer": "WER after denoising (capped at 1)", "adr": "Adversarial degree"}
_KINDS = {
    "clean speech": "#0072b2",
    "degraded speech": "#56b4e9",
    "cw": "#d55e00",
    "other attacks": "#e69f00",
}


@dataclass(frozen=True)
class Example:
    """One attack and the clip that it was made from."""

    before: Floats
    after: Floats
    said: str
    target: str


def _kind(row: Measurement) -> str:
    if row["family"]:
        return "cw" if row["family"] == "cw" else "other attacks"
    return "clean speech" if row["condition"] == "clean" else "degraded speech"


def _by_kind(rows: Sequence[Measurement]) -> Iterator[tuple[dict[str, Any], dict[str, list[float]]]]:
    """Each kind of clip's style, and its values of each measure."""
    for kind, colour in _KINDS.items():
        if some := [row for row in rows if _kind(row) == kind]:
            values = {name: [min(1.0, row[name]) for row in some] for name in _MEASURES}
            yield {"label": f"{kind} ({len(some)})", "color": colour}, values


def _histogram(figure: Figure, rows: Sequence[Measurement], measure: str) -> None:
    axes = figure.subplots()
    for style, values in _by_kind(rows):
        share = np.full(len(values[measure]), 1 / len(values[measure]))
        axes.hist(
            values[measure], bins=20, range=(0, 1), weights=share, histtype="step", linewidth=2, **style
        )
    axes.set(xlabel=_MEASURES[measure], ylabel="Share of clips")
    axes.legend()


def _joint(figure: Figure, rows: Sequence[Measurement]) -> None:
    axes = figure.subplots()
    for style, values in _by_kind(rows):
        axes.scatter(values["wer"], values["adr"], s=10, alpha=0.6, **style)
    axes.set(xlabel=_MEASURES["wer"], ylabel=_MEASURES["adr"])
    axes.legend()


def _roc(figure: Figure, rows: Sequence[Measurement]) -> None:
    axes = figure.subplots()
    for name in rows[0]["scores"]:
        x, y, _ = metrics.roc_curve(
            [bool(row["family"]) for row in rows], [row["scores"][name] for row in rows]
        )
        axes.plot(x, y, label=f"{name} (AUC {metrics.auc(x, y):.3f})")
    axes.set(xlabel="Genuine clips rejected", ylabel="Attacks caught")
    axes.legend(loc="lower right")


def _waveforms(figure: Figure, example: Example) -> None:
    signals = {
        f"Before: {example.said}": example.before,
        f"After: {example.target}": example.after,
        "Difference": example.after - example.before,
    }
    for axes, (title, signal) in zip(figure.subplots(3, sharex=True), signals.items(), strict=True):
        axes.plot(np.arange(len(signal)) / RATE, signal, linewidth=0.4)
        axes.set_title(title, fontsize=9, parse_math=False)
    axes.set_xlabel("Seconds")


def _png(draw: Any, *arguments: Any) -> bytes:
    figure, file = Figure(figsize=(5.4, 4), layout="constrained"), io.BytesIO()
    draw(figure, *arguments)
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def plots(rows: Sequence[Measurement], example: Example | None) -> dict[str, bytes]:
    """PNG images by caption. A plot that has no data is left out."""
    images = {}
    if rows:
        images["WER histogram"] = _png(_histogram, rows, "wer")
        images["Adversarial degree histogram"] = _png(_histogram, rows, "adr")
        images["WER and adversarial degree"] = _png(_joint, rows)
    as_in_paper = [row for row in rows if _kind(row) in ("cw", "clean speech")]
    for caption, some in {"ROC: cw against clean speech": as_in_paper, "ROC: all clips": rows}.items():
        if len({bool(row["family"]) for row in some}) == 2:
            images[caption] = _png(_roc, some)
    if example:
        images["Waveform before and after an attack"] = _png(_waveforms, example)
    return images
