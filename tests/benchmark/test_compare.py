from earwitness.benchmark.measure import QUICK
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.speed import compare
from earwitness_training.recognisers.mozilla.export import export_weights
from earwitness_training.recognisers.mozilla.weights import random_weights


def test_every_rival_is_timed_against_our_loop(guard, tmp_path):
    (narrow := tmp_path / "narrow.tflite").write_bytes(export_weights(random_weights(32)))
    rivals, settings = compare.compare(guard.bundle, Data(), narrow, QUICK)
    times_ours = {name: times for name, _, times in rivals.rows}
    assert {compare.MOZILLA, compare.PAPER, compare.SPHINX} < times_ours.keys()
    assert (times_ours[compare.OURS], len(settings.rows)) == ("1.0", 3)
