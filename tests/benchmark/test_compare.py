from earwitness.benchmark.measure import QUICK
from earwitness_training.evaluation.speed import compare
from earwitness_training.recognisers.mozilla.export import export_weights
from earwitness_training.recognisers.mozilla.weights import random_weights


def test_every_rival_runs_and_mozilla_gets_its_fastest_setting(tmp_path):
    (narrow := tmp_path / "narrow.tflite").write_bytes(export_weights(random_weights(32)))
    figures = compare.compare(narrow, QUICK)
    assert {compare.OURS, compare.MOZILLA, compare.PAPER, compare.SPHINX} <= figures["rtf"].keys()
    assert min(figures["rtf"].values()) > 0
    assert figures["mozilla_rtf"][figures["mozilla_setting"]] == min(figures["mozilla_rtf"].values())
