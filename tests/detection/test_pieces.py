"""A long claim is also judged in pieces."""

import numpy as np
import pytest

import builders
from earwitness.detection.pieces import pieces


def test_pieces_are_the_sentences_between_pauses_and_each_is_genuine(guard):
    paths, texts = zip(*builders.examples("genuine"), strict=True)
    utterance = guard.begin()
    utterance.feed(np.concatenate([np.pad(builders.samples_of(path), 2000) for path in paths]))
    parts = pieces(utterance.hearing(), " ".join(texts), guard.detector.spec.lag_steps)
    assert tuple(text for _, text in parts) == texts
    for part in parts:
        evidence = guard.detector.evidence(*part)
        assert guard.detector.score(evidence) < guard.threshold("transcript")
        assert evidence["doubt"] < -0.4  # the space between two sentences would raise it
    assert utterance.finish().accepted


@pytest.mark.parametrize("seed", range(4))
def test_the_pieces_of_any_claim_are_the_whole_of_it_and_fit_their_audio(guard, genuine, seed):
    random = np.random.default_rng(seed)
    claim = " ".join(random.choice(["a", "all", "unlock", "the", "door", "ooo"], random.integers(15, 40)))
    utterance = guard.begin()
    utterance.feed(
        np.concatenate([np.pad(genuine.samples, random.integers(16_000, size=2)) for _ in range(4)])
    )
    parts = pieces(utterance.hearing(), claim, guard.detector.spec.lag_steps)
    assert " ".join(text for _, text in parts) == claim
    assert np.isfinite([list(guard.detector.evidence(*part).values()) for part in parts]).all()


def test_the_attack_is_the_worst_piece_of_a_long_transcript(guard, genuine):
    attack = builders.samples_of(builders.examples("attack")[0][0])
    verdict = guard.check(np.concatenate([attack, np.tile(genuine.samples, 12)]))
    assert verdict.score == verdict.evidence["worst_piece"] > verdict.threshold
    assert "worst_piece" not in guard.check(attack).evidence
