"""Drawing an explanation. This is the only module on the device that needs matplotlib."""

import io
import itertools
import math
import textwrap

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earwitness.audio.samples import RATE
from earwitness.explain.explanation import (
    FRAME_S,
    STEP_S,
    SUSPECT_NATS,
    Explanation,
    Reading,
    seconds_of_step,
)

_GOOD, _BAD, _MUTED, _RANGE = "#00714f", "#c2410c", "#5b6470", "#cde7dd"
_GREY, _PALE = "#b8c0cc", "#e5e9f0"
_STYLE = {
    "text.parse_math": False,  # a dollar sign in a claim or a file name is just that
    "font.size": 10,
    "axes.edgecolor": _MUTED,
    "savefig.dpi": 110,
}
_ROW_S = 5.0  # longer clips wrap into several rows, which keeps every letter legible
_DYNAMIC_RANGE_DB = 80
_LINE_CHARACTERS = 112

# The layout, in inches.
_WIDTH, _LEFT, _RIGHT = 13.0, 1.45, 0.35
_LINE, _SPECTROGRAM, _LANE, _SUSPICION, _TIME_AXIS, _GAUGE = 0.24, 1.7, 0.3, 0.55, 0.6, 0.24


class _Page:
    """A figure that is filled from the top down, and then cut to length."""

    def __init__(self) -> None:
        self.figure = Figure()
        self._used = 0.2
        self._placed: list[tuple[Axes, float, float, float, float]] = []

    def skip(self, height: float) -> None:
        self._used += height

    def axes(self, height: float, left: float = _LEFT, right: float = _RIGHT) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._used += height
        self._placed.append((axes, left, _WIDTH - left - right, self._used, height))
        return axes

    def write(self, text: str, size: float = 10, colour: str = "black", weight: str = "normal") -> None:
        lines = textwrap.wrap(_drawable(text), _LINE_CHARACTERS, max_lines=4, placeholder=" ...")
        axes = self.axes(_LINE * len(lines) * size / 10)
        axes.set_axis_off()
        axes.text(0, 1, "\n".join(lines), size=size, color=colour, weight=weight, va="top", linespacing=1.5)

    def encode(self, form: str) -> bytes:
        total = self._used + 0.2
        self.figure.set_size_inches(_WIDTH, total)
        for axes, left, width, bottom, height in self._placed:
            axes.set_position((left / _WIDTH, 1 - bottom / total, width / _WIDTH, height / total))
        encoded = io.BytesIO()
        self.figure.savefig(encoded, format=form)
        return encoded.getvalue()


def _drawable(text: str) -> str:
    """Spell out, as in \\u97f3, whatever is invisible or missing from the font."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    return "".join(
        c if c.isprintable() and font.get_char_index(ord(c)) else c.encode("unicode_escape").decode()
        for c in text
    )


def _heading(page: _Page, explanation: Explanation, name: str) -> None:
    verdict = explanation.verdict
    outcome = (
        verdict.reason.replace("-", " ").capitalize() if verdict.genuine else f"Rejected: {verdict.reason}"
    )
    page.write(outcome, 16, _GOOD if verdict.genuine else _BAD, "bold")
    page.write(explanation.summary)
    if verdict.transcript:
        page.write(f"Claim: “{verdict.transcript}”")
    page.write(f"{name}, {explanation.seconds:.2f} s", colour=_MUTED)
    page.skip(0.1)


def _spectrogram(axes: Axes, explanation: Explanation, start_s: float, stop_s: float) -> None:
    first = int(start_s / FRAME_S)
    shown = explanation.spectrogram_db[first : math.ceil(stop_s / FRAME_S)]
    loudest = explanation.spectrogram_db.max(initial=40)  # so that silence is black
    axes.set_facecolor("black")
    if len(shown):
        axes.imshow(
            shown.T,
            cmap="magma",
            vmin=loudest - _DYNAMIC_RANGE_DB,
            vmax=loudest,
            origin="lower",
            aspect="auto",
            extent=((first + 0.75) * FRAME_S, (first + len(shown) + 0.75) * FRAME_S, 0, RATE / 2000),
        )
    axes.set(ylim=(0, RATE / 2000), yticks=[2, 4, 6, 8], yticklabels=["2", "4", "6", "8 kHz"], xticks=[])


def _transcripts(axes: Axes, explanation: Explanation, start_s: float, stop_s: float) -> None:
    # A word takes a step or more for each letter, so letters no wider than a step never overlap.
    step_points = 72 * (_WIDTH - _LEFT - _RIGHT) * STEP_S / (stop_s - start_s)
    size = min(11, step_points / 0.602)
    for lane, letters in enumerate(explanation.transcripts.values()):
        shown = [letter for letter in letters if start_s <= letter.start_s + STEP_S / 2 < stop_s]
        runs = itertools.groupby(shown, lambda letter: letter.text == " ")
        words = [list(run) for is_space, run in runs if not is_space]
        spans = [(word[0].start_s, word[-1].start_s + STEP_S - word[0].start_s) for word in words]
        axes.broken_barh(spans, (lane - 0.4, 0.8), color=_PALE)
        for word, (left, width) in zip(words, spans, strict=True):
            text = "".join(letter.text for letter in word)
            axes.text(left + width / 2, lane, text, family="monospace", size=size, ha="center", va="center")
    lanes = len(explanation.transcripts)
    axes.set(
        ylim=(lanes - 0.5, -0.5), yticks=range(lanes), yticklabels=list(explanation.transcripts), xticks=[]
    )
    axes.tick_params(length=0)


def _suspicion(axes: Axes, explanation: Explanation) -> None:
    suspicion = explanation.suspicion
    if suspicion is None:
        axes.text(0.5, 0.5, "not measured", color=_MUTED, ha="center", va="center", transform=axes.transAxes)
    else:
        edges = seconds_of_step(np.arange(len(suspicion) + 1))
        axes.stairs(suspicion, edges, fill=True, color=_GREY)
        axes.stairs(suspicion * (suspicion > SUSPECT_NATS), edges, fill=True, color=_BAD, linewidth=0)
        axes.axhline(SUSPECT_NATS, color=_BAD, linewidth=0.6, linestyle=":")
    axes.set(
        ylim=(0, 2.5 * SUSPECT_NATS), yticks=[SUSPECT_NATS], yticklabels=["looks attacked"], xlabel="seconds"
    )
    axes.tick_params(axis="y", length=0)


def _timeline(page: _Page, explanation: Explanation) -> None:
    ends = [letters[-1].start_s + STEP_S for letters in explanation.transcripts.values() if letters]
    seconds = max(explanation.seconds, 0.5, *ends)
    edges = np.linspace(0, seconds, math.ceil(seconds / _ROW_S) + 1).tolist()
    for start_s, stop_s in itertools.pairwise(edges):
        row = [
            page.axes(height) for height in (_SPECTROGRAM, _LANE * len(explanation.transcripts), _SUSPICION)
        ]
        _spectrogram(row[0], explanation, start_s, stop_s)
        _transcripts(row[1], explanation, start_s, stop_s)
        _suspicion(row[2], explanation)
        for axes in row:
            axes.set_xlim(start_s, stop_s)
        page.skip(_TIME_AXIS)


def _gauges(axes: Axes, readings: list[Reading]) -> None:
    """Each reading on a scale of its own, on which the genuine range runs from 0 to 1."""
    left, right = -1.5, 2.5
    for row, reading in enumerate(readings):
        colour = _BAD if reading.unusual else "black"
        value, genuine = f"{reading.value:.3g}", "no range"
        if reading.benign:
            low, median, high = reading.benign
            at, middle = (np.array([reading.value, median]) - low) / max(high - low, 1e-9)
            axes.barh(row, 1, height=0.6, color=_RANGE)
            axes.vlines(middle, row - 0.3, row + 0.3, color=_GOOD)
            marker = "<" if at < left else ">" if at > right else "o"
            axes.plot(np.clip(at, left, right), row, marker, color=colour, clip_on=False)
            genuine = f"{low:.3g} to {high:.3g}"
        axes.text(right + 0.85, row, value, color=colour, ha="right", va="center")
        axes.text(right + 1.05, row, genuine, color=_MUTED, va="center", size=9)
        axes.text(right + 2.6, row, reading.meaning, color=_MUTED, va="center", size=9)
    names = [reading.name for reading in readings]
    axes.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5), xticks=[], yticks=range(len(names)))
    axes.set_yticklabels(names)
    axes.tick_params(length=0)
    axes.grid(axis="y", color=_PALE)
    axes.set_axisbelow(True)
    axes.set_frame_on(False)


def draw(explanation: Explanation, name: str, form: str = "png") -> bytes:
    """The picture as a "png", "svg" or "pdf" file, headed by the clip's name."""
    with matplotlib.style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        page = _Page()
        _heading(page, explanation, name)
        _timeline(page, explanation)
        if explanation.readings:
            page.write("Evidence", 12, weight="bold")
            page.write("A band holds 98% of genuine speech, with a line at its median.", colour=_MUTED)
            _gauges(page.axes(_GAUGE * len(explanation.readings), 2.3, 7.1), explanation.readings)
        return page.encode(form)
