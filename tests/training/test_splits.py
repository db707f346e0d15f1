import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import write_index
from earwitness_training.data.splits import CALIBRATION, fold_of, folds


def test_clips_are_grouped_by_speaker_or_else_by_sentence(tmp_path):
    (tmp_path / "benign").mkdir()
    rows = [
        *(["a.wav", "go", "ann", ""], ["b.wav", "stop", "ann", ""]),
        *(["c.wav", "go", "", ""], ["d.wav", "go", "a voice", "synthetic"]),
        *(["e.wav", "", "", ""], ["f.wav", "", "", ""]),
    ]
    write_index(tmp_path / "benign/index.csv", ["wav_filename", "transcript", "speaker", "source"], rows)
    groups = [case.group for case in load_cases([tmp_path])]
    assert [groups.index(group) for group in groups] == [0, 0, 2, 2, 4, 5]


@given(st.lists(st.text("abc", max_size=2), min_size=1))
def test_cross_validation_tests_each_item_once_and_divides_no_group(groups):
    tests, names = list(folds(groups)), np.array(groups)
    assert (np.sum(tests, axis=0) == 1).all()
    assert not any(set(names[test]) & set(names[~test]) for test in tests)


def test_three_groups_in_ten_are_kept_for_thresholds():
    assert 270 < sum(fold_of(f"speaker {at}") == CALIBRATION for at in range(1000)) < 330
