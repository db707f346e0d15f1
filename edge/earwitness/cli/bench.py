"""Measure the listening loop's speed and memory on this board. Exit status 1 means that it can't keep up."""

import argparse
import dataclasses
import json

from earwitness.benchmark.measure import QUICK, Effort, Figures, measure
from earwitness.cli.options import add_guard_options, guard_keywords
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.shipped import HOME_GRAMMAR


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--quick", action="store_true", help="take a few seconds, for rough figures")
    add_guard_options(parser)


def _rows(figures: Figures) -> list[tuple[str, str]]:
    rows = [
        ("Board", f"{figures.board} ({figures.machine}, {figures.cores} cores, Python {figures.python})"),
        (
            "Last sound to delivery",
            f"{figures.wait_p50_ms:.0f} ms median, {figures.wait_p95_ms:.0f} ms 95th percentile",
        ),
        ("Real-time factor", f"{figures.rtf:.4f} of one core, while someone speaks"),
        *((f"  {stage.replace('_', ' ')}", f"{rtf:.4f}") for stage, rtf in figures.stages.items()),
        ("Commands judged", f"{figures.commands_judged} of {figures.commands_spoken}"),
        (
            "End declared to verdict",
            f"{figures.latency_p50_ms:.1f} ms median, {figures.latency_p95_ms:.1f} ms 95th percentile, "
            f"for a {figures.latency_command_s:.1f} s command",
        ),
        ("  with no head start", f"{figures.judging_p95_ms:.1f} ms 95th percentile"),
        ("Idle", f"{figures.idle_cpu:.2%} of one core"),
        ("Peak memory", f"{figures.peak_rss_mb:.0f} MB"),
        ("Start to first verdict", f"{figures.startup_s:.2f} s"),
    ]
    if figures.temperature_c is not None:
        rows.append(("Temperature", f"{figures.temperature_c:.0f} C"))
    if figures.throttling is not None:
        rows.append(("Throttling", ", ".join(figures.throttling) or "none"))
    return rows


def _table(figures: Figures) -> str:
    lines = [f"{label:<26}{value}" for label, value in _rows(figures)]
    verdicts = [f'{e.kind:<9}{e.reason:<20}{e.score:.3f}  "{e.transcript}"' for e in figures.examples]
    conclusion = "This board keeps up." if figures.keeps_up else "This board does not keep up."
    return "\n".join([*lines, "", *verdicts, "", conclusion])


def run(args: argparse.Namespace) -> int:
    keywords = {"commands": HOME_GRAMMAR, **guard_keywords(args)}
    if "wake" in keywords:
        raise EarwitnessError("the examples have no wake phrase, so none would be judged; leave out --wake")
    options = [f"--{name}={value}" for name, value in keywords.items()]
    figures = measure(Guard(**keywords), options, QUICK if args.quick else Effort())
    print(json.dumps(dataclasses.asdict(figures)) if args.json else _table(figures))
    return 0 if figures.keeps_up else 1
