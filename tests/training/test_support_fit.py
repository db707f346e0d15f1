import dataclasses
from random import Random

import pytest

import builders
from earwitness import EarwitnessError, Guard
from earwitness.bundle import SHIPPED
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.data.cases import Case
from earwitness_training.detectors.support import fit_support
from earwitness_training.detectors.support_claims import FALSIFIERS, wrong_claims


def test_every_kind_of_wrong_claim_differs_from_the_truth():
    truth = "do not turn on the two front lights"
    made = [wrong_claims(Random(seed), truth, ["play some quiet piano music"]) for seed in range(20)]
    assert {kind for claims in made for kind in claims} == set(FALSIFIERS) - {"similar single word"}
    assert wrong_claims(Random(0), "no", ["no", "go", "go on"])["similar single word"] == "go"
    assert all(claim != truth for claims in made for claim in claims.values())
    assert made[0]["switch flipped"] == "do not turn off the two front lights"
    assert made[0]["negation dropped"] == "do turn on the two front lights"


def test_a_fitted_detector_goes_into_a_bundle_and_tells_true_from_wrong(guard, genuine, tmp_path):
    cases = [
        Case(path, text, f"speaker {n}") for path, text in builders.examples("genuine") for n in range(5)
    ]
    shipped = read_bundle(SHIPPED)
    detectors = {**shipped.detectors, "support": fit_support(guard, cases)}
    refitted = Guard(model=write_bundle(tmp_path, dataclasses.replace(shipped, detectors=detectors)), seed=0)
    support = refitted.bundle.detector("support")
    true, wrong = (refitted.check(genuine.path, claim).evidence for claim in (genuine.text, "call my sister"))
    assert support.score(true) < 0.5 < support.score(wrong)


def test_too_little_data_is_named(guard):
    with pytest.raises(EarwitnessError, match="more speakers or sentences"):
        fit_support(guard, [])
