"""`earwitness-lab evaluate`."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated

from earwitness.bundle import SHIPPED, Bundle
from earwitness.cli.main import EXIT_ERROR, report_error
from earwitness.errors import AudioError
from earwitness_training import options
from earwitness_training.evaluation import own_folders
from earwitness_training.evaluation.report import page


def evaluate(
    *,
    genuine: Annotated[Path, "a folder of real speech, with or without an index.csv", options.existing],
    attacks: Annotated[
        Path, "a folder of attacks; an index.csv may give each one's target", options.existing
    ],
    bundle: Annotated[Path, "the bundle to score (default: the shipped one)", options.existing] = SHIPPED,
    output: Annotated[Path, "the folder for the report (default: runs/evaluate)"] = Path("runs/evaluate"),
    json: Annotated[bool, "print one JSON object, which has an object for each detector"] = False,
) -> int:
    """Score a bundle as it is, and write an HTML report. An attack whose target our recogniser doesn't hear
    is taken to be on another recogniser, and its target is judged as that one's claim.
    """
    errors: list[AudioError] = []

    def complain(error: AudioError) -> None:
        errors.append(error)
        report_error(error)

    report = own_folders.evaluate(Bundle(bundle), genuine, attacks, complain)
    if json:
        counts = {
            name: {key: each[key] for key in ("attacks", "genuine")}
            for name, each in report["detectors"].items()
        }
        print(dumps({name: each["all"] | counts[name] for name, each in report["detectors"].items()}))
    else:
        print(*page.tables(report), sep="\n\n", end="\n\n")
    output.mkdir(parents=True, exist_ok=True)
    page.write_report(output, report, None)
    print(
        f"{page.summary(report)}\nReport: {output / page.FILES[0]}", file=sys.stderr if json else sys.stdout
    )
    return EXIT_ERROR if errors else 0
