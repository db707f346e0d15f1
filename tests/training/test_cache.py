import shutil

import numpy as np
import pytest

from earwitness.errors import EarwitnessError
from earwitness_training import cache
from earwitness_training.cache import Cache, source_of


def test_a_result_is_reused_only_under_the_same_setting_and_key(tmp_path):
    audio = np.zeros(5000)
    changed = np.where(np.arange(5000) == 2500, 1e-9, audio)  # both print alike
    assert Cache(tmp_path, "sums", "model").get(lambda: None, audio) is None
    assert Cache(tmp_path, "sums", "model").get(lambda: 2, audio) is None
    assert Cache(tmp_path, "sums", "model").get(lambda: 3, changed) == 3
    assert Cache(tmp_path, "sums", "other model").get(lambda: 4, audio) == 4


def test_a_damaged_cache_is_named(tmp_path):
    Cache(tmp_path, "sums").get(lambda: 1)
    next(tmp_path.iterdir()).write_text("not a database" * 100)
    with pytest.raises(EarwitnessError, match=r"sums-.*can be deleted"):
        Cache(tmp_path, "sums")


@pytest.mark.parametrize(
    ("edited", "matters"), [("audio/resample.py", True), ("ctc/__init__.py", True), ("cli/check.py", False)]
)
def test_the_detectors_key_follows_all_the_code_that_they_run(tmp_path, monkeypatch, edited, matters):
    only_code = shutil.ignore_patterns("models", "examples", "__pycache__")
    shutil.copytree(cache._PACKAGES["earwitness"], tmp_path / "copy", ignore=only_code)
    monkeypatch.setitem(cache._PACKAGES, "earwitness", tmp_path / "copy")
    before = source_of("earwitness_training.detectors.fit")
    with (tmp_path / "copy" / edited).open("a") as file:
        file.write("EDITED = True\n")
    assert (source_of("earwitness_training.detectors.fit") != before) == matters
