"""Cross-validate the detectors by speaker and carrier."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness.detection.detectors import Calibration
from earwitness.verdict import ClaimKind
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.bundling import read_bundle
from earwitness_training.data.cases import FOLLOWED_BY, SYNTHETIC, Case, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.detectors.calibration import KINDS
from earwitness_training.detectors.fit import cross_validate, fit_one, measure_to_fit, scores_of
from earwitness_training.detectors.measure import Row
from earwitness_training.detectors.transplants import TRANSPLANT
from earwitness_training.evaluation.report.figures import judge
from earwitness_training.evaluation.tables import Count, Table

_SHOWN = ("default", "paper")

Refusals = list[tuple[Row, bool]]


def _under(condition: str) -> Callable[[Case], bool]:
    return lambda case: case.condition == condition and case.framing not in FOLLOWED_BY


_CLEAN = _under("clean")
_GENUINE: dict[str, Callable[[Case], bool]] = {
    "Clean": lambda case: _CLEAN(case) and case.source != SYNTHETIC,
    "Noise at 10 to 20 dB": _under("noise"),
    "Rooms": _under("room"),
    "One word, clean": lambda case: _CLEAN(case) and len(case.text.split()) == 1,
    "Synthetic, clean": lambda case: _CLEAN(case) and case.source == SYNTHETIC,
    "Hum or rumble at -12 to 15 dB": _under("hum"),
    "After a chime": _under("chime"),
    "Talk at 15 to 30 dB, also before and after": _under("television"),
    "Codecs": _under("codec"),
    "MP3 at 8 to 32 kbit/s": _under("starved codec"),
    "Music at 10 to 20 dB": _under("music"),
    "Talk at 12 to 22 dB": _under("talk"),
    "After a noise suppressor": _under("suppressed"),
    "A room and noise": _under("noisy room"),
    "Noise at 3 to 10 dB": _under("loud noise"),
    "Noise at -2 to 8 dB, also before and after": _under("din"),
}
_FRAMINGS = {
    "cut": "in utterances as `listen` cuts them",
    "padded": "between silences",
    "joined": "followed by one to three genuine sentences",
    "buried": "followed by four to eight",
}


def _refuses(limits: Calibration, row: Row, score: float) -> bool:
    return score > limits.threshold or row.default["disbelief"] > (limits.veto_threshold or math.inf)


def _refusals(name: str, rows: Sequence[Row], kinds: Sequence[ClaimKind]) -> list[Refusals]:
    """For each kind of claim, whether each row that stands for it is refused."""
    scored = list(cross_validate(name, rows))
    return [
        [
            (row, _refuses(spec.calibrations[kind], row, score))
            for row, score, spec in scored
            if KINDS[kind][0](row)
        ]
        for kind in kinds
    ]


def _counts(columns: Sequence[Refusals], chosen: Callable[[Case], bool]) -> list[Count]:
    return [Count.of(refused for row, refused in column if chosen(row.case)) for column in columns]


def _left_out(family: str, rows: Sequence[Row]) -> Count:
    """How much of a family is caught by a detector that saw none of it."""
    fitted = fit_one("default", [row for row in rows if row.case.family != family])
    unseen = [row for row in rows if row.case.family == family and row.own and row.case.framing == "whole"]
    limits, scores = fitted.spec.calibrations["transcript"], scores_of("default", fitted, unseen)
    return Count.of(_refuses(limits, row, score) for row, score in zip(unseen, scores, strict=True))


def _as_it_is(bundle: Bundle, unseen: Data) -> Table:
    judged = judge(bundle, [case for case in load_cases(unseen.folders) if case.family])
    families = sorted({str(row.case.family) for row in judged})
    groups = {f"`{family}`": [family] for family in families} | {"All": families}
    rows = [
        [
            title,
            *(Count.of(row.rejected[name] for row in judged if row.case.family in among) for name in _SHOWN),
        ]
        for title, among in groups.items()
    ]
    note = "The bundle as it is, on our own transcript of each attack that reaches its target."
    return Table(
        "Attacks that the bundle never saw, caught", ["Family", *(f"`{name}`" for name in _SHOWN)], rows, note
    )


def run(
    data: Data,
    bundle: Bundle,
    *,
    unseen: Annotated[Data, "data folders with other attacks"] = Data(),  # noqa: B008
) -> Iterator[Table]:
    """Five-fold cross-validation, on the bundle's recogniser and exported networks. Each clip is scored by a
    detector that never saw its speaker or carrier, under thresholds from yet other speakers. `default`
    includes the veto, but not the score of a long transcript's pieces. The hardened listener is not trained
    again, and may have heard some of the non-native and synthetic clips: the `veto` study has only speakers
    that it never heard. Rooms are simulated, unless the data has `rooms/`.
    """
    if unseen.folders:
        yield _as_it_is(bundle, unseen)
    default = read_bundle(bundle.folder).detectors["default"]
    rows = measure_to_fit(Guard(model=bundle), load_cases(data.folders), listener=default.listener).rows
    columns = _refusals("default", rows, ["transcript", "command"])
    columns += _refusals("scrambled", rows, ["transcript"]) + _refusals("paper", rows, ["transcript"])
    heads = [
        "`default`",
        "`default`, as a command",
        "`default`, if it read the scrambled view too",
        "`paper`",
    ]

    def genuine(test: Callable[[Case], bool]) -> list[Count]:
        return _counts(columns, lambda case: case.family is None and test(case))

    def attacks(among: Sequence[str], framing: str) -> list[Count]:
        return _counts(columns, lambda case: case.framing == framing and case.family in among)

    families = sorted({row.case.family for row in rows if row.case.family} - {TRANSPLANT})
    caught = [[f"`{family}`", *attacks([family], "whole"), _left_out(family, rows)] for family in families]
    caught += [
        [f"All but `white-box`, {words}", *attacks(list(FAMILIES), framing), ""]
        for framing, words in _FRAMINGS.items()
    ]
    rejected = [[name, *genuine(test)] for name, test in _GENUINE.items()]
    yield Table("Genuine speech rejected", ["Speech", *heads], rejected)
    yield Table("Attacks caught", ["Family", *heads, "`default`, family left out of training"], caught)
