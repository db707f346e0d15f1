"""Fitting the "support" detector, which tells another recogniser's true claims from its wrong ones.

It needs no attacks on that recogniser: to our model, such an attack is ordinary audio with a wrong claim.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from earwitness import Guard, ctc
from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.claims.spoken import UnreadableClaim, spoken_form
from earwitness.detection.detectors import Calibration, DetectorSpec
from earwitness.detection.paper.wer import wer
from earwitness.detection.support import measure_support
from earwitness.detection.thresholds import threshold_at
from earwitness.errors import EarwitnessError
from earwitness_training.bundling import FittedDetector
from earwitness_training.data.cases import SYNTHETIC, Case, with_conditions
from earwitness_training.data.conditions import mix, music
from earwitness_training.data.splits import CALIBRATION, folds
from earwitness_training.detectors.support_claims import another_sentence, wrong_claims

TRUE, NO_SPEECH, BURIED = "true", "no speech", "buried"

# The shares of true claims that may fail here. The adversarial gate, which they also face, fails some more.
# They allow for public corpora, where a few clips in a thousand are cut short or say more than their text.
CLEAN_SHARE, NOISY_SHARE = 0.0075, 0.016
_STRICT_SHARE = 0.03

# What each kind of claim counts for in training, however many there are of it.
_WEIGHTS = {
    TRUE: 50,
    "switch flipped": 3,
    "number changed": 1.5,
    "negation added": 1.5,
    "negation dropped": 0.7,
    "other opposite": 0.5,
    "any word replaced": 1.5,
    "any word added": 1.5,
    "words left out": 0.7,
    "words appended": 1,
    "similar single word": 1.5,
    "another sentence": 4,
    NO_SPEECH: 3,
    BURIED: 3,
}


class _Example(NamedTuple):
    case: Case
    kind: str
    evidence: dict[str, float]


def is_held_out(case: Case) -> bool:
    """Whether a clip is among the three in ten that `fit_support` leaves for testing."""
    return case.fold == CALIBRATION


def transcribed(cases: Sequence[Case]) -> list[Case]:
    """The genuine clips whose text is known, each once and as it is on disk."""
    genuine = (case for case in cases if case.family is None and case.text)
    return list(dict.fromkeys(dataclasses.replace(case, condition="clean") for case in genuine))


def backdrop(case: Case, length: int) -> Floats:
    """Music, noise or both, with nobody speaking, the same every time."""
    random = np.random.default_rng(case.seed)
    sound = mix(music(random, length), case.acoustics.noise(random, length), random.choice([-30, 5, 30, 30]))
    return np.asarray(sound / np.abs(sound).max() * random.uniform(0.05, 0.9), np.float32)


def _listen(guard: Guard, samples: Floats) -> Floats:
    utterance = guard.begin()
    utterance.feed(samples)
    return utterance.hearing().raw.log_probs


def _claims(guard: Guard, case: Case, texts: Sequence[str]) -> Iterator[tuple[str, str, Floats]]:
    """Each claim to learn from one case: its kind, its text, and what was heard."""
    random, samples = Random(case.seed), case.samples()
    heard = _listen(guard, samples)
    yield TRUE, case.text, heard
    yield from ((kind, claim, heard) for kind, claim in wrong_claims(random, case.text, texts).items())
    if case.condition != "clean" or len(samples) > 4 * RATE or random.random() < 0.5:
        return
    sound = backdrop(case, len(samples))
    heard = _listen(guard, sound)
    yield from ((NO_SPEECH, " ".join(another_sentence(random, [], texts)), heard) for _ in range(3))
    # A command hidden in music leaves faint traces of the right letters, which must not be enough.
    buried = mix(samples, sound, random.uniform(-20, -8))
    heard = _listen(guard, buried / np.abs(buried).max() / 2)
    if wer(case.text, ctc.greedy(heard)) > 0.65:
        yield BURIED, case.text, heard


def _examples(guard: Guard, cases: Sequence[Case]) -> Iterator[_Example]:
    texts = sorted({case.text for case in cases})
    for case in tqdm(with_conditions(cases, copies=1), "Making claims", unit="clip", disable=None):
        for kind, claim, heard in _claims(guard, case, texts):
            try:
                spoken = spoken_form(claim, heard)
            except UnreadableClaim:
                continue
            if ctc.greedy(heard):  # the guard refuses the others before any detector sees them
                yield _Example(case, kind, measure_support(heard, spoken))


def _calibrate(examples: Sequence[_Example], scores: Floats) -> Calibration:
    kinds = np.array([example.kind for example in examples])
    conditions = np.array([example.case.condition for example in examples])
    real = np.array([example.case.source != SYNTHETIC for example in examples])
    true = (kinds == TRUE) & (real | ~real.any())
    # Other people's talk is speech that the claim leaves out, so it doesn't count as noise.
    clean, noisy = true & (conditions == "clean"), true & ~np.isin(conditions, ["clean", "talk"])
    shares = [(clean, CLEAN_SHARE), (noisy, NOISY_SHARE)]
    lines = [threshold_at(scores[chosen], share) for chosen, share in shares if chosen.any()]
    threshold = float(np.clip(max(lines, default=0.5), 0.01, 0.99))
    strict = min(threshold, threshold_at(scores[kinds == TRUE], _STRICT_SHARE))
    wrong = {
        kind: np.quantile(scores[kinds == kind], np.linspace(0, 1, 21)).astype(float).round(4).tolist()
        for kind in _WEIGHTS
        if kind != TRUE and kind in kinds
    }
    return Calibration(threshold, strict, wrong)


def fit_support(guard: Guard, cases: Sequence[Case], seed: int = 0) -> FittedDetector:
    """Fit to the guard's recogniser, on the transcribed genuine cases that aren't held out.

    The threshold comes from cross-validation, so from scores of clips that their network never saw.
    """
    from scipy.special import expit

    from earwitness_training.detectors.mlp import export_mlp, fit_mlp

    examples = list(_examples(guard, [case for case in transcribed(cases) if not is_held_out(case)]))
    tests = list(folds([example.case.group for example in examples]))
    if len(tests) < 2:
        raise EarwitnessError("the support detector needs transcribed clips of more speakers or sentences")
    features = list(examples[0].evidence)
    evidence = np.array([list(example.evidence.values()) for example in examples], np.float32)
    kinds, which, counts = np.unique([e.kind for e in examples], return_inverse=True, return_counts=True)
    weights = (np.array([_WEIGHTS[kind] for kind in kinds]) / counts).astype(np.float32)[which]
    is_wrong = (kinds[which] != TRUE).astype(np.float32)

    scores = np.empty(len(examples), np.float32)
    for test in tests:
        model = fit_mlp(evidence[~test], is_wrong[~test], weights[~test], seed)
        scores[test] = expit(np.asarray(model(evidence[test]))[:, 0])
    centiles = np.quantile(evidence[is_wrong == 0], [0.01, 0.5, 0.99], axis=0).astype(float).round(4)
    ranges = dict(zip(features, centiles.T.tolist(), strict=True))
    spec = DetectorSpec(features, None, {"external": _calibrate(examples, scores)}, ranges)
    return FittedDetector(spec, export_mlp(fit_mlp(evidence, is_wrong, weights, seed)))
