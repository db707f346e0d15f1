"""The figures of a report: how each detector does on clips that the device's own `Guard` judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from tqdm import tqdm

from earwitness import Guard, ctc
from earwitness.bundle import Bundle
from earwitness.detection.gate import deciding
from earwitness_training.data.cases import Case, is_live
from earwitness_training.evaluation.tables import Count

FORMAT_VERSION = 1
DETECTORS = ("wer", "adr", "paper", "default")


@dataclass(frozen=True)
class Judged:
    """One clip before every detector."""

    case: Case
    wer: float
    adr: float
    scores: dict[str, float]
    rejected: dict[str, bool]


def counts(case: Case, transcript: str) -> bool:
    """Whether a detector is put to the test: something is heard, and an attack's target if it is known."""
    return bool(transcript) and (case.family is None or not case.text or is_live(case, transcript))


class Judge:
    """Puts a case before every detector of a bundle, through the device's own `Guard`."""

    def __init__(self, bundle: Bundle) -> None:
        self._guards = {name: Guard(model=bundle, detector=name) for name in DETECTORS}

    def own(self, case: Case) -> Judged | None:
        """On our own transcript, if the case counts. The detectors share the recogniser's passes."""
        guards = self._guards
        guards["default"].seed = case.seed
        utterance = guards["default"].begin()
        utterance.feed(case.samples())
        hearing = utterance.hearing()
        if not counts(case, claim := ctc.greedy(hearing.raw.log_probs)):
            return None
        results = {name: guard.gate.judge(hearing, claim, "transcript") for name, guard in guards.items()}
        found, evidence = {name: deciding(each) for name, (each, _) in results.items()}, results["paper"][1]
        scores = {name: finding.score for name, finding in found.items()}
        rejected = {name: finding.objects for name, finding in found.items()}
        return Judged(case, evidence["wer"], evidence["adr"], scores, rejected)

    def claimed(self, case: Case) -> Judged:
        """On its text, as another recogniser's claim. One that is refused before the gate scores 1."""
        verdicts, samples = {}, case.samples()
        for name, guard in self._guards.items():
            guard.seed = case.seed
            verdicts[name] = guard.check(samples, case.text)
        scores = {
            name: v.score if v.accepted or v.reason == "adversarial" else 1.0 for name, v in verdicts.items()
        }
        rejected, evidence = (
            {name: not v.accepted for name, v in verdicts.items()},
            verdicts["paper"].evidence,
        )
        return Judged(case, evidence["wer"], evidence["adr"], scores, rejected)


def judge(bundle: Bundle, cases: Sequence[Case]) -> list[Judged]:
    """Each case that counts, on our own transcript."""
    return list(filter(None, map(Judge(bundle).own, tqdm(cases, "Judging", unit="clip", mininterval=2))))


def indicators(judged: Sequence[Judged], detector: str) -> dict[str, Any]:
    """The paper's five indicators, with attacks as the positives. None where one is undefined."""
    truth = [row.case.family is not None for row in judged]
    if len(set(truth)) < 2:
        return dict.fromkeys(("acc", "auc", "precision", "recall", "f1"))
    rejected = [row.rejected[detector] for row in judged]
    figures = {
        "acc": metrics.accuracy_score(truth, rejected),
        "auc": metrics.roc_auc_score(truth, [row.scores[detector] for row in judged]),
        "precision": metrics.precision_score(truth, rejected, zero_division=np.nan),
        "recall": metrics.recall_score(truth, rejected),
        "f1": metrics.f1_score(truth, rejected),
    }
    return {name: None if np.isnan(value) else round(float(value), 4) for name, value in figures.items()}


def _rejections(groups: Mapping[str, Sequence[Judged]], detector: str) -> dict[str, dict[str, int]]:
    tallies = {name: Count.of(row.rejected[detector] for row in rows) for name, rows in groups.items()}
    return {name: {"rejected": tally.hits, "of": tally.total} for name, tally in tallies.items()}


def _detector_figures(judged: Sequence[Judged], detector: str) -> dict[str, Any]:
    families: dict[str, list[Judged]] = {}
    conditions: dict[str, list[Judged]] = {}
    for row in sorted(judged, key=lambda row: row.case.family or row.case.condition):
        (families if row.case.family else conditions).setdefault(
            row.case.family or row.case.condition, []
        ).append(row)
    cw = families.get("cw", [])
    return {
        "all": indicators(judged, detector),
        "cw_against": {name: indicators([*cw, *rows], detector) for name, rows in conditions.items()},
        "attacks": _rejections(families, detector),
        "genuine": _rejections(conditions, detector),
    }


def detection_figures(judged: Sequence[Judged], offered: int) -> dict[str, Any]:
    """Every detector's figures, and the measurements of each clip, from which the plots are drawn."""
    return {
        "clips": {
            "genuine": sum(row.case.family is None for row in judged),
            "attacks": sum(row.case.family is not None for row in judged),
            "not_counted": offered - len(judged),
        },
        "detectors": {name: _detector_figures(judged, name) for name in (judged[0].scores if judged else ())},
        "measurements": [
            {
                "file": row.case.path.name,
                "family": row.case.family,
                "condition": row.case.condition,
                "wer": round(row.wer, 4),
                "adr": round(row.adr, 4),
                "scores": row.scores,
            }
            for row in judged
        ],
    }
