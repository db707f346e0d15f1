"""Perfect attacks, at no cost: one clip's sound, with what Deep Speech heard in another.

Real attacks take a search each, so they are few. These teach the detector what every attack has in common,
which is a claim that the sound doesn't say. None is of a short word: the hardened listener tells those apart
so poorly that genuine ones would be refused.
"""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Indel
from tqdm import tqdm

from earwitness import Guard, ctc
from earwitness.detection.evidence import default_evidence
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.deep_speech.silence import blanks
from earwitness.recognisers.hardened import SHORTEST_DISBELIEVED, Weights
from earwitness_training.cache import Cache, file_state, source_of
from earwitness_training.data.cases import Case
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.detectors.measure import VIEWS, Row, hear

TRANSPLANT = "transplant"

_MOST = 300  # more would crowd out the real attacks, whose texture they lack
_LONGEST_TEXT = 60  # characters
_ALIKE = 0.6  # the share of their letters that two texts have in common


def pairs(cases: Sequence[Case]) -> list[tuple[Case, Case]]:
    """Carriers, each with a donor of its own fold that says other words of about the same length."""
    by_fold = defaultdict(list)
    for case in cases:
        usable = case.everyday and case.framing == "whole" and case.fold != CALIBRATION
        if usable and SHORTEST_DISBELIEVED <= len(case.text) <= _LONGEST_TEXT:
            by_fold[case.fold].append(case)
    found = []
    for members in by_fold.values():
        members.sort(key=lambda case: (len(case.text) // 4, case.seed))
        found += [
            (carrier, dataclasses.replace(donor, condition="clean"))
            for carrier, donor in itertools.pairwise(members)
            if Indel.normalized_similarity(carrier.text, donor.text) < _ALIKE
        ]
    return sorted(found, key=lambda pair: pair[0].seed)[:_MOST]


def _fields(guard: Guard, carrier: Case, donor: Case, listener: Weights, lag_steps: int) -> dict[str, Any]:
    """Of the pair's row, or none if too little is heard. The donor's letters are centred in the carrier."""
    raw, donated = hear(guard, carrier, listener).raw, hear(guard, donor, listener).raw.log_probs
    spare = len(raw.log_probs) - len(donated)
    start = max(0, -spare) // 2
    log_probs = np.concatenate(
        [blanks(max(0, spare) // 2), donated[start : start + len(raw.log_probs)], blanks(max(0, spare))]
    )[: len(raw.log_probs)]
    if len(claim := ctc.greedy(log_probs)) < SHORTEST_DISBELIEVED:
        return {}
    hearing = Hearing(guard.recogniser, dataclasses.replace(raw, log_probs=log_probs), carrier.seed, listener)
    return {"claim": claim, "default": default_evidence(hearing, claim, VIEWS, lag_steps)}


def transplants(
    guard: Guard, cases: Sequence[Case], listener: Weights, lag_steps: int, cache: Path
) -> list[Row]:
    """Rows to train on. None is in the calibration fold, and none has the paper's evidence."""
    models = guard.bundle.manifest.fitted_to, lag_steps, *listener.values()
    known = Cache(cache, TRANSPLANT, *models, source_of(__name__), [case.acoustics for case in cases[:1]])
    rows = []
    for carrier, donor in tqdm(pairs(cases), "Transplanting", unit="clip", mininterval=2):
        measure = functools.partial(_fields, guard, carrier, donor, listener, lag_steps)
        if fields := known.get(measure, carrier, donor, file_state(carrier.path), file_state(donor.path)):
            case = dataclasses.replace(carrier, family=TRANSPLANT, text=fields["claim"])
            rows.append(Row(case, own=True, true=True, paper={}, **fields))
    return rows
