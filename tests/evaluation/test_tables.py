import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earwitness.detection.thresholds import threshold_at
from earwitness_training.evaluation.tables import Count, Table


def test_counts_add_and_print():
    assert str(Count.of(np.arange(100) < 3) + Count(0, 100)) == "3/200 = 1.5% (0.5 to 4.3)"


def test_no_trials_claim_nothing():
    empty = Count.of([])
    assert (str(empty), empty.interval) == ("0/0", (0, 1))
    assert math.isnan(empty.share)


def test_more_hits_than_trials_are_refused():
    with pytest.raises(ValueError, match="3 out of 2"):
        Count(3, 2)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=200), st.integers(0, 99))
def test_threshold_is_the_lowest_within_the_allowance(scores, percent):
    within = [line for line in scores if 100 * sum(s > line for s in scores) <= percent * len(scores)]
    assert threshold_at(scores, percent / 100) == min(within)


def test_table_keeps_each_cell_in_its_place():
    table = Table("<i>", ["a", "b"], [["x|y\n<z>", "007"]], "Note.")
    assert " ".join(str(table).split()) == "## <i> | a | b | |----------|-----| | x\\|y <z> | 007 | Note."
    assert "<z>" not in table.html() and "<i>" not in table.html() and "&lt;z&gt;" in table.html()
