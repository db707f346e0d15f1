import dataclasses

import numpy as np
import pytest

import builders
from earwitness.errors import EarwitnessError
from earwitness_training.cache import Cache
from earwitness_training.data.cases import Case
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.evaluation.baselines import temporal_dependency, waveguard
from earwitness_training.evaluation.baselines.comparison import Comparison, held_out_scores, shuffled
from earwitness_training.evaluation.baselines.method import Clip
from earwitness_training.evaluation.baselines.ours import our_results
from earwitness_training.evaluation.baselines.probe import Probe
from earwitness_training.evaluation.baselines.tables import Result, Tables
from earwitness_training.recognisers.deep_speech import checkpoint


@pytest.fixture(scope="module")
def cases():
    """The examples, passed off as twelve speakers who each have a genuine clip and an attack."""
    genuine, attacks = builders.examples("genuine"), builders.examples("attack")
    return [
        Case(*clips[at % len(clips)], group=f"speaker {at}", family=family)
        for at in range(12)
        for clips, family in ((genuine, None), (attacks, "cw"))
    ]


@pytest.fixture(scope="module")
def comparison(guard, tmp_path_factory):
    return Comparison(guard.recogniser, Cache(tmp_path_factory.mktemp("cache"), "baselines"))


def test_no_case_is_scored_by_a_fit_that_saw_its_group_or_any_calibration_case(cases):
    def fit(trained, is_attack):
        assert list(is_attack) == [cases[at].family is not None for at in trained]
        assert CALIBRATION not in {cases[at].fold for at in trained}
        groups = {cases[at].group for at in trained}
        return lambda tested: [-1 if cases[at].group in groups else at for at in tested]

    assert CALIBRATION in {case.fold for case in cases}
    assert list(held_out_scores(fit, cases, range(len(cases)))) == list(range(len(cases)))


def test_new_cases_leave_the_order_of_the_others_alone():
    many = [Case(builders.ROOT / f"{at}.wav", "", "") for at in range(50)]
    assert [case for case in shuffled(many, 3) if case in many[:20]] == shuffled(many[:20], 3)
    assert shuffled(many, 3) != shuffled(many, 4)


def test_dead_attacks_and_silent_clips_are_not_counted(comparison, cases, tmp_path):
    dead = dataclasses.replace(cases[1], text="something else entirely")
    silent = Case(builders.write_audio(tmp_path / "silent.wav", builders.silence(1)), "hello", "nobody")
    assert set(comparison.choose([dead, silent, *cases], 100, None, 0)) == set(cases)
    assert len(comparison.choose(cases, 11, 11, 0)) == 22
    with pytest.raises(EarwitnessError, match="too few"):
        comparison.choose(cases[::2], 100, None, 0)


def test_baselines_and_our_detectors_score_the_same_cases(comparison, guard, cases, tmp_path):
    baselines = [*waveguard.baselines(), *temporal_dependency.baselines()]
    scores = comparison.scores(cases, baselines)
    assert [each[1::2].mean() > each[::2].mean() for each in scores[:2]] == [True, True]
    unable = dataclasses.replace(comparison, recogniser=None)
    assert np.array_equal(unable.scores(cases, baselines), scores)  # so all came from the cache
    (ours,) = our_results(guard, cases, tmp_path, ["adr"])
    expected = [guard.check(case.path).evidence["adr"] for case in cases[:4]]
    assert list(ours.scores[:4]) == pytest.approx(expected)


def test_tables_count_misses_at_equal_false_rejections():
    families = [None] * 200 + ["air"] * 2 + ["cw"] * 2
    tables = Tables([Case(builders.ROOT, "", "", family) for family in families])
    theirs = Result("theirs", 1, np.array([*range(200), 5, 197, 197.5, 300]))
    tied = Result("tied", 1, np.ones(204))
    ours = Result("ours", 3, np.array([*range(200), 5, 300, 300, 300]), ours=True)
    results = [tied, theirs, ours]
    report = " ".join(f"{tables.overall(results)} {tables.by_family(results)}".split())
    assert "| theirs | 1 | 2/200 = 1.0% (0.3 to 3.6) | 2/4 = 50.0% (15.0 to 85.0) | 1/4 " in report
    assert "| theirs | 2/2 = 100.0% (34.2 to 100.0) | 0/2 " in report
    assert "| tied | 1 | 0/200 = 0.0% (0.0 to 1.9) | 4/4 " in report
    assert "| ours | 3 | 2/200 = 1.0% (0.3 to 3.6) | 1/4 " in report


def test_the_probe_drops_other_units_in_each_pass_and_repeats_for_a_seed(guard, genuine, tmp_path):
    model = checkpoint.build("edge", width=16, blocks=2)
    checkpoint.save(tmp_path / "tiny.npz", model)
    probe, clip = Probe(tmp_path / "tiny.npz"), Clip(genuine.samples, guard.recogniser)
    steps = len(clip.raw.log_probs) + guard.bundle.manifest.delay_steps
    assert probe.activations(clip).shape == (steps, 2, 16)
    passes = probe.with_dropout(clip, 2)
    assert passes.shape[:2] == (2, steps - model.delay_steps)
    assert not np.allclose(*passes)
    assert np.array_equal(probe.with_dropout(clip, 2), passes)
    assert not np.allclose(probe.with_dropout(dataclasses.replace(clip, seed=1), 2), passes)
