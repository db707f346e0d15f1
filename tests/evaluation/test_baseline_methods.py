import itertools

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import jensenshannon
from scipy.special import rel_entr, softmax
from scipy.stats import entropy
from sklearn.metrics import roc_auc_score

import builders
from earwitness import ctc
from earwitness_training.evaluation.baselines import (
    cnn,
    distriblock,
    dropout_uncertainty,
    subset_scanning,
    temporal_dependency,
    waveguard,
)
from earwitness_training.evaluation.baselines.method import Clip, fit_best_column

TRANSFORMS = [waveguard.through_mel, waveguard.through_lpc]


def test_distriblock_scores_match_scipy():
    p = softmax(np.random.default_rng(0).normal(0, 4, (30, ctc.CLASSES)), axis=1)
    series = [
        entropy(p, axis=1),
        p.max(axis=1),
        np.log(p.min(axis=1)),
        np.log(np.median(p, axis=1)),
        jensenshannon(p[:-1], p[1:], axis=1) ** 2,
        entropy(p[:-1], p[1:], axis=1),
    ]
    expected = [over_time(each) for each in series for over_time in (np.mean, np.median, np.min, np.max)]
    assert distriblock.characteristics(np.log(p)) == pytest.approx(expected)


def test_distriblock_scores_stay_finite_when_the_recogniser_is_certain():
    assert np.isfinite(distriblock.characteristics(np.float32(2000) * (np.eye(ctc.CLASSES) - 1))).all()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_waveguard_keeps_the_words_and_level_but_not_the_waveform(transform, guard, genuine):
    clip = Clip(genuine.samples, guard.recogniser)
    remade = transform(clip.samples, np.random.default_rng(0))
    assert Levenshtein.distance(clip.transcribe(remade), clip.transcript) <= 4
    assert abs(20 * np.log10(remade.std() / clip.samples.std())) < 4
    assert abs(np.corrcoef(remade, clip.samples)[0, 1]) < 0.4


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("samples", [builders.silence(0.3), builders.tone(0.3), builders.noise(0.001)])
def test_waveguard_takes_any_audio(transform, samples):
    remade = transform(samples, np.random.default_rng(0))
    assert remade.shape == samples.shape
    assert np.abs(remade).max() <= 10 * np.abs(samples).max() + 1e-6


@pytest.mark.parametrize(
    ("whole", "half", "expected"),
    [
        ("open the garage door", "open the", [0, 0, 0]),
        ("open the garage door", "open tie", [1 / 2, 1 / 7, 2 / 7]),
        ("on", "in the end", [1, 1 / 2, 1]),
        ("yes", "", [0, 0, 0]),
    ],
)
def test_temporal_dependency_compares_only_the_shared_span(whole, half, expected):
    assert temporal_dependency.inconsistency(whole, half) == pytest.approx(expected)


def test_dropout_spread_is_measured_from_the_medoid():
    passes = np.stack(
        [20 * (np.eye(ctc.CLASSES)[ctc.encode(t)] - 1) for t in ("cod", "cat", "cat", "cot", "cat")]
    )
    edits = np.array([2, 0, 0, 1, 0])
    moments = [np.mean(edits**order) ** (1 / order) for order in (1, 2, 3, 4)]
    assert dropout_uncertainty.spread(passes)[:8] == pytest.approx([*moments, *np.divide(moments, 3)])
    assert dropout_uncertainty.spread(passes[1:3]) == pytest.approx(np.zeros(12))


def test_subset_scan_equals_a_search_over_all_subsets():
    p_values = np.array([0.0005, 0.02, 0.025, 0.15, 0.4, 0.9])
    levels = subset_scanning.LEVELS

    def best_subset(largest):
        subsets = (s for size in range(1, 7) for s in itertools.combinations(p_values, size))
        shares = ((len(s), np.mean(np.less(s, a)), a) for s in subsets for a in levels[levels <= largest])
        return max(size * rel_entr([q, 1 - q], [a, 1 - a]).sum() for size, q, a in shares if q > a)

    scan = subset_scanning.berk_jones(1 - p_values.reshape(2, 1, 3), 1 - levels[:, None, None])
    assert scan[:, 0] * len(p_values) == pytest.approx([best_subset(a) for a in levels])


@pytest.mark.parametrize(
    ("fit", "shape", "telling", "shift"),
    [
        (fit_best_column, (3,), np.s_[1], 5),
        (distriblock.fit_gaussian, (24,), np.s_[7], -6),
        (distriblock.fit_vote, (24,), np.s_[4:9], 4),
        (distriblock.fit_network, (24,), np.s_[4:12], 2),
        (dropout_uncertainty.fit_svm, (12,), np.s_[:6], 2),
        (subset_scanning.fit_scan, (10, 3, 16), np.s_[:, 2, :4], -3),
        (cnn.baselines(updates=15)[0].fit, (40, 40), np.s_[:, 20:], 2),
    ],
)
def test_each_fit_finds_a_planted_difference_in_new_clips(fit, shape, telling, shift):
    is_attack = np.arange(160) % 2 == 0
    clips = list(np.random.default_rng(0).standard_normal((160, *shape), np.float32))
    for clip in itertools.compress(clips, is_attack):
        clip[telling] += shift
    assert roc_auc_score(is_attack[100:], fit(clips[:100], is_attack[:100])(clips[100:])) > 0.97
