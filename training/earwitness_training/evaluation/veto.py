"""What the gate costs genuine speakers: how often they are asked to confirm, and how often refused."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np

from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness_training.bundling import read_bundle
from earwitness_training.data.cases import every_variant, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import CALIBRATION, folds
from earwitness_training.detectors.calibration import KINDS, calibrate, with_veto
from earwitness_training.detectors.fit import measure_cases, scores_of
from earwitness_training.detectors.measure import Row
from earwitness_training.evaluation.tables import Count, Table

_SURROUNDINGS = {
    "Quiet": ("clean",),
    "Noise, music or talk at 10 dB or more": ("noise", "music", "talk", "television"),
    "Rooms": ("room", "noisy room"),
    "Noise at -2 to 10 dB, or hum": ("loud noise", "din", "hum"),
}


def _speakers(row: Row, non_native: Sequence[str]) -> str:
    return (
        "Non-native"
        if row.case.source in non_native
        else "Others"
        if " " in row.claim
        else "Others, one word"
    )


def _sentences(data: Data, bundle: Bundle, non_native: Sequence[str]) -> Table:
    default = read_bundle(bundle.folder).detectors["default"]
    genuine = [case for case in load_cases(data.folders) if case.fold == CALIBRATION and case.family is None]
    rows = measure_cases(Guard(model=bundle), every_variant(genuine), listener=default.listener).rows
    scores, outcomes = scores_of("default", default, rows), defaultdict(list)
    for tested in folds([row.case.group for row in rows]):
        others = [rows[at] for at in np.flatnonzero(~tested)]
        limits = with_veto(calibrate(others, scores[~tested]), others)["command"]
        for row, score in ((rows[at], scores[at]) for at in np.flatnonzero(tested)):
            if KINDS["command"][0](row):
                asked, vetoed, alarming = (
                    row.default["disbelief"] > (each or np.inf)
                    for each in (limits.ask_threshold, limits.veto_threshold, limits.alarm_threshold)
                )
                blocked = score > limits.threshold
                outcomes[_speakers(row, non_native), row.case.condition].append(
                    (asked and not (vetoed or blocked), vetoed, alarming or blocked)
                )
    table = [
        [speakers, name, *map(Count.of, zip(*found, strict=True))]
        for speakers in sorted({speakers for speakers, _ in outcomes})
        for name, conditions in _SURROUNDINGS.items()
        if (found := [each for condition in conditions for each in outcomes.get((speakers, condition), [])])
    ]
    header = ["Speakers", "Surroundings", "Asked", "Vetoed", "Called an attack, by the veto or the MLP"]
    return Table("True sentences, judged as commands", header, table)


def run(
    data: Data,
    bundle: Bundle,
    *,
    non_native: Annotated[list[str], "the sources whose speakers are not native"] = ["speechocean762"],  # noqa: B006
) -> Iterator[Table]:
    """The sentences are the calibration speakers', whom neither the hardened listener nor the MLP trained on.
    Each speaker faces thresholds that were set on the others. A sentence counts if Deep Speech finds it
    likely enough for a grammar to propose it. The `coffee` study has real orders through the whole guard.
    """
    yield _sentences(data, bundle, non_native)
