"""Choosing the cases, and scoring each with a baseline that was fitted without its group."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from earwitness.arrays import Ints
from earwitness.errors import EarwitnessError
from earwitness.recognisers.deep_speech.network import Recogniser
from earwitness_training.cache import Cache, digest
from earwitness_training.data.cases import Case, is_live
from earwitness_training.data.splits import CALIBRATION, folds
from earwitness_training.evaluation.baselines.method import Array, Baseline, Clip, Fit, Measurement

_TRANSCRIPT = Measurement("transcript", lambda clip: np.array(clip.transcript))
_FEWEST_TO_FIT = 2


def shuffled(cases: Sequence[Case], seed: int) -> list[Case]:
    """An order that new cases don't disturb, so that a larger subset contains a smaller one."""
    return sorted(cases, key=lambda case: hashlib.sha256(f"{seed}/{case.seed}".encode()).digest())


def splits(cases: Sequence[Case]) -> Iterator[tuple[Ints, Ints]]:
    """The cases to train on and to score, in each fold. Calibration cases are only ever scored."""
    calibrates = np.array([case.fold == CALIBRATION for case in cases])
    for test in folds([case.group for case in cases]):
        train = np.flatnonzero(~test & ~calibrates)
        attacks = sum(cases[at].family is not None for at in train.tolist())
        if min(attacks, len(train) - attacks) < _FEWEST_TO_FIT:
            raise EarwitnessError("too few genuine cases or live attacks to cross-validate; give more data")
        yield train, np.flatnonzero(test)


def held_out_scores(fit: Fit, cases: Sequence[Case], measurements: Sequence[Array]) -> Array:
    """Each case's score from a fit that saw nothing of its group."""
    is_attack = np.array([case.family is not None for case in cases], bool)
    scores = np.empty(len(cases))
    for train, test in splits(cases):
        scorer = fit([measurements[at] for at in train], is_attack[train])
        scores[test] = scorer([measurements[at] for at in test])
    return scores


@dataclass(frozen=True)
class Comparison:
    """Runs baselines against one recogniser, through that recogniser's cache."""

    recogniser: Recogniser
    cache: Cache

    def _clip(self, case: Case) -> Clip:
        return Clip(case.samples(), self.recogniser, case.seed)

    def _measure(self, measurement: Measurement, clip: Clip) -> Array:
        return self.cache.get(lambda: measurement.of(clip), measurement.recipe, clip.samples, clip.seed)

    def _counts(self, case: Case) -> bool:
        transcript = self._measure(_TRANSCRIPT, self._clip(case)).item()
        return is_live(case, transcript) if case.family else bool(transcript)

    def choose(self, cases: Sequence[Case], genuine: int, attacks: int | None, seed: int) -> list[Case]:
        """That many genuine cases in which words are heard, and attacks that reach their target."""
        order = shuffled(cases, seed)
        chosen: list[Case] = []
        for is_attack, most in ((False, genuine), (True, attacks)):
            usable = (c for c in order if (c.family is not None) == is_attack and self._counts(c))
            chosen += itertools.islice(usable, most)
        list(splits(chosen))  # too little data is refused now, before the slow part
        return chosen

    def scores(self, cases: Sequence[Case], baselines: Sequence[Baseline]) -> list[Array]:
        """Each baseline's held-out scores."""
        wanted = {baseline.measurement.recipe: baseline.measurement for baseline in baselines}
        measured: dict[str, list[Array]] = {recipe: [] for recipe in wanted}
        data = []
        for case in tqdm(cases, "measuring", disable=None):
            clip = self._clip(case)
            data.append(digest(clip.samples, clip.seed, case.family, case.group))
            for recipe, measurement in wanted.items():
                measured[recipe].append(self._measure(measurement, clip))
        scores = []
        for baseline in tqdm(baselines, "fitting", disable=None):
            run = partial(held_out_scores, baseline.fit, cases, measured[baseline.measurement.recipe])
            slow = baseline.fit_recipe
            scores.append(self.cache.get(run, slow, data) if slow else run())
        return scores
