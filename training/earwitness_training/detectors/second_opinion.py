"""Fitting what decides with the second opinion: "choice" for commands, and "agreement" for others' claims.

Neither needs an attack. To them, an attack is ordinary audio with a sentence that it doesn't say.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.claims.commands import flipped
from earwitness.detection.detectors import Calibration, DetectorSpec
from earwitness.detection.thresholds import threshold_at
from earwitness_training.bundling import FittedDetector
from earwitness_training.cache import CACHE, Cache, digest, file_state, source_of
from earwitness_training.data.cases import FAMILIAR, NON_NATIVE, SYNTHETIC, Case
from earwitness_training.data.conditions import NO_SPEECH
from earwitness_training.data.misquotes import Misquoter
from earwitness_training.data.splits import CALIBRATION, folds
from earwitness_training.detectors.calibration import HIGHEST
from earwitness_training.detectors.trials import LONG_WORDS, NEAR_MISS, TRUE, Trial, Trials, in_conditions

DECIDERS = ("choice", "agreement")
LEAST_CLIPS = 2000  # fewer would decide worse than the shipped detectors do with any recogniser
_NETWORKS, _WIDTH = 6, 48
_RANKED_EVERY = 4  # three weights need few clips
_FAR = ("a word or two shared", "another sentence", NO_SPEECH)
_NO_SPEECH_EVERY = 4

# The shares of real speakers' true sentences that may be refused, and that may be dismissed unheard.
_COMMANDS_REFUSED, _COMMANDS_DISMISSED, _CLEAN_CLAIMS_REFUSED = 0.03, 0.004, 0.008
_MISHEARINGS_ALARMING = 0.01
# What each kind of wrong sentence counts for, beside 30 for the right ones, however many there are of it.
_WEIGHTS = {
    # kind: (in "choice", in "agreement")
    TRUE: (3, 0),  # a command that was in the grammar, and lost to another
    NEAR_MISS: (10, 0),
    "sound changed": (4, 0.7),
    "similar sentence": (3, 0.7),
    "number changed": (3, 1.5),
    "opposite or unit": (4, 3),
    "word replaced": (2, 7),
    "words left out": (2, 1.5),
    "words added": (1, 1.5),
    "a word or two shared": (3, 1.5),
    "another sentence": (2, 2),
    NO_SPEECH: (4, 2),
}
_RIGHT, _FOOLED = 30, 2
_FLIPS_COUNT = 4  # times, as doing the opposite is the worst of errors
_LONG_COUNTS = 0.1  # speech is seldom one word from a long command without being that command

Tried = Sequence[tuple[Case, Trial]]


class _Rows(NamedTuple):
    """Trials as arrays."""

    features: list[str]
    evidence: Floats
    wrong: NDArray[np.bool_]
    weights: NDArray[np.float64]
    groups: NDArray[np.str_]
    sets_threshold: NDArray[np.bool_]


def _is_real(case: Case) -> bool:
    """Whether Deep Speech hears it as it will hear a user."""
    return case.source != SYNTHETIC and FAMILIAR not in case.source


def _voice_share(case: Case) -> float:
    """Of the training weight. No two kinds of voice have the same."""
    if case.source == SYNTHETIC:
        return 0.28
    return 0.47 if _is_real(case) else 0.17 if NON_NATIVE in case.source else 0.08


def _shared_out(weights: NDArray[np.float64], kinds: Sequence[Any], total: Callable[[Any], float]) -> None:
    """Scale the weights in place, so that each kind's add up to its `total`."""
    for kind in set(kinds):
        among = np.array([each == kind for each in kinds])
        weights[among] *= total(kind) / weights[among].sum()


def _rows(tried: Tried, column: int, sets_threshold: Callable[[Case, Trial], bool]) -> _Rows:
    weights = np.ones(len(tried))
    _shared_out(weights, [_voice_share(case) for case, _ in tried], float)
    kinds = [trial.kind if trial.wrong else None for _, trial in tried]
    _shared_out(weights, kinds, lambda kind: _WEIGHTS[kind][column] if kind else _RIGHT)
    for at, (_, trial) in enumerate(tried):
        if trial.wrong and flipped(trial.evidence):
            weights[at] *= _FLIPS_COUNT
        elif (
            column == 0
            and trial.kind not in (TRUE, "words left out", *_FAR)
            and len(trial.sentence.split()) > LONG_WORDS
        ):
            weights[at] *= _LONG_COUNTS
    return _Rows(
        list(tried[0][1].evidence),
        np.array([list(trial.evidence.values()) for _, trial in tried], np.float32),
        np.array([trial.wrong for _, trial in tried]),
        weights,
        np.array([case.group for case, _ in tried]),
        np.array([not trial.wrong and sets_threshold(case, trial) for case, trial in tried]),
    )


def _only_whisper_is_fooled(trial: Trial) -> bool:
    """Whether Deep Speech alone could tell that a claim is wrong."""
    return trial.kind in _FAR or (trial.kind == "opposite or unit" and trial.evidence["support_reversed"] > 1)


def _with_whisper_fooled(rows: _Rows, far: NDArray[np.bool_], seed: int) -> _Rows:
    """Add claims that Deep Speech doesn't hear, with the evidence of a Whisper that is sure of them."""
    whispers = np.array([name.startswith(("support_whisper", "support_rival")) for name in rows.features])
    sure = ~rows.wrong & (rows.evidence[:, rows.features.index("support_rival_places")] == 0)
    donors = np.random.default_rng(seed).choice(rows.evidence[sure], far.sum())
    added = (
        np.where(whispers, donors, rows.evidence[far]),
        rows.wrong[far],
        np.full(far.sum(), _FOOLED / max(1, far.sum())),
        rows.groups[far],
        rows.sets_threshold[far],
    )
    joined: list[Any] = [np.concatenate([old, new]) for old, new in zip(rows[1:], added, strict=True)]
    return _Rows(rows.features, *joined)


def _fit(rows: _Rows, kind: str, refused: float, settings: Mapping[str, float], seed: int) -> FittedDetector:
    """The threshold comes from cross-validation, so from scores of clips that their network never saw."""
    from scipy.special import expit

    from earwitness_training.detectors.mlp import averaged, export_mlp, fit_mlp

    def fitted(among: NDArray[np.bool_] | slice) -> Any:
        wrong = rows.wrong[among].astype(np.float32)
        seeds = range(seed * _NETWORKS, (seed + 1) * _NETWORKS)
        return averaged([fit_mlp(rows.evidence[among], wrong, rows.weights[among], s, _WIDTH) for s in seeds])

    scores = np.empty(len(rows.wrong))
    for tested in folds(list(rows.groups)):
        scores[tested] = expit(np.asarray(fitted(~tested)(rows.evidence[tested]))[:, 0])
    threshold = min(HIGHEST, threshold_at(scores[rows.sets_threshold], refused))
    centiles = np.quantile(rows.evidence[~rows.wrong], [0.01, 0.5, 0.99], axis=0).astype(float).round(4)
    ranges = dict(zip(rows.features, centiles.T.tolist(), strict=True))
    spec = DetectorSpec(
        rows.features, None, {kind: Calibration(threshold, threshold)}, ranges, settings=dict(settings)
    )
    return FittedDetector(spec, export_mlp(fitted(slice(None))))


def fit_ranking(claims: Sequence[Sequence[Trial]]) -> dict[str, float]:
    """The weights of `merits` under which each clip's true sentence, its first, best beats its misquotes."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    clips = [trials for trials in claims if len(trials) > 1 and not trials[0].wrong]
    names, most = list(clips[0][0].merits), max(map(len, clips))
    merits, absent = np.zeros((len(clips), most, len(names))), np.full((len(clips), most), -np.inf)
    for at, trials in enumerate(clips):
        merits[at, : len(trials)], absent[at, : len(trials)] = [list(t.merits.values()) for t in trials], 0
    best = minimize(
        lambda w: np.mean(logsumexp(merits @ w + absent, axis=1) - merits[:, 0] @ w), np.ones(len(names))
    )
    # In Whisper's own nats, so that a lead means the same whatever the clips.
    return dict(zip(names, (best.x / best.x[names.index("whisper")]).round(2).tolist(), strict=True))


def fit_choice(tried: Tried, ranking: Mapping[str, float], seed: int = 0) -> FittedDetector:
    """From trials of commands that were ranked with those weights."""
    proposed = [trial.distance for case, trial in tried if not trial.wrong and case.source != SYNTHETIC]
    settings = {**ranking, "most_misfit": round(threshold_at(proposed, _COMMANDS_DISMISSED), 2)}
    undecided = [(case, trial) for case, trial in tried if trial.evidence and not flipped(trial.evidence)]
    rows = _rows(undecided, 0, lambda case, _: _is_real(case))
    return _fit(rows, "command", _COMMANDS_REFUSED, settings, seed)


def fit_agreement(tried: Tried, seed: int = 0) -> FittedDetector:
    """From trials of claims."""
    near = [trial.distance for _, trial in tried if trial.kind not in _FAR]
    settings = {"most_invented": round(threshold_at(near, _MISHEARINGS_ALARMING), 2)}
    rows = _rows(
        tried,
        1,
        lambda case, trial: _is_real(case) and case.condition == "clean" and trial.sentence == case.text,
    )
    rows = _with_whisper_fooled(rows, np.array([_only_whisper_is_fooled(trial) for _, trial in tried]), seed)
    return _fit(rows, "external", _CLEAN_CLAIMS_REFUSED, settings, seed)


def _labelled(case: Case, trial: Trial) -> Trial:
    return trial._replace(kind=NO_SPEECH, wrong=True) if case.condition == NO_SPEECH else trial


def fit_second_opinion(
    guard: Guard, cases: Sequence[Case], cache: Path = CACHE, least_clips: int = LEAST_CLIPS
) -> dict[str, FittedDetector]:
    """Both detectors, from the transcribed cases outside the calibration fold, or neither if they are few."""
    genuine = [case for case in cases if case.family is None and case.text]
    if len(genuine) < least_clips:
        return {}
    texts = sorted({case.text for case in genuine})
    setting = guard.bundle.manifest.fitted_to, source_of(Trials.__module__), digest(texts)
    kept, misquoter = Cache(cache, "trials", *setting), Misquoter(texts)
    fitted_to = [case for case in genuine if case.fold != CALIBRATION]
    heard = in_conditions(fitted_to)

    def each(title: str, among: Sequence[Case], run: Callable[[Trials], Any], *key: object) -> Iterator[Any]:
        def tried(case: Case) -> Any:
            return kept.get(
                lambda: run(Trials(guard, case, misquoter)), title, file_state(case.path), case, *key
            )

        return map(tried, tqdm(among, title, unit="clip", disable=None))

    ranking = fit_ranking(list(each("Ranking", heard[::_RANKED_EVERY], Trials.claims)))
    heard += [dataclasses.replace(case, condition=NO_SPEECH) for case in fitted_to[::_NO_SPEECH_EVERY]]
    trials = list(each("Trials", heard, lambda clip: (clip.commands(ranking), clip.claims()), ranking))
    commands, claims = (
        [
            (case, _labelled(case, trial))
            for case, both in zip(heard, trials, strict=True)
            for trial in both[at]
        ]
        for at in (0, 1)
    )
    return dict(zip(DECIDERS, (fit_choice(commands, ranking), fit_agreement(claims)), strict=True))
